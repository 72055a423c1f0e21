#pragma once

#include "plan/tile/phases.hpp"

namespace separatrix::plan {

/// Which of a CPU tile's arrays holds each value. Arrays are reused as soon as they can be.
struct TileArrays {
  TileArrays(const Phases& phases, std::size_t fields);

  std::vector<ir::Type> types;
  std::map<std::size_t, std::size_t> of_inputs;
  /// By phase.
  std::vector<std::map<ir::Id, std::size_t>> read_in;
  std::vector<std::vector<std::size_t>> written_in;
};

}  // namespace separatrix::plan
