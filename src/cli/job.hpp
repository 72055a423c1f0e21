#pragma once

#include <separatrix/method.hpp>

#include "cli/commands.hpp"
#include "cli/grid.hpp"

namespace separatrix::cli {

/// What `run` or `explain` was asked for: the model file's options, overridden by the flags, and checked.
struct Job {
  model::Model model;
  Grid grid;
  Method method = rk4;
  double from = 0;
  double to = 0;
  std::optional<double> dt = {};
  std::optional<double> max_dt = {};
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  std::optional<std::int64_t> max_steps = {};
  /// Empty if only each member's end is wanted.
  std::vector<double> save_at = {};
};

/// Tells the user of any warnings.
Job make_job(const RunFlags& flags);

}  // namespace separatrix::cli
