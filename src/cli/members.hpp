#pragma once

#include "cli/commands.hpp"
#include "model/model.hpp"
#include "results/layout.hpp"

namespace separatrix::cli {

struct Members {
  /// With its dimensions and coordinates alone.
  results::Layout layout;
  /// What each coordinate sets.
  std::vector<const model::Symbol*> varied;
};

/// Writes each --set into the model. The members are every combination of a row of --table, a sample, and a
/// value of each --sweep.
Members choose_members(model::Model& model, const RunFlags& flags, std::uint64_t seed,
                       const model::FileReader& files);

/// A setting's name in the results.
std::string heading_of(const model::Model& model, const model::Symbol& setting);

}  // namespace separatrix::cli
