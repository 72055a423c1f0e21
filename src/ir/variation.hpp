#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.hpp"

namespace separatrix::ir {

/// How a value of a kernel differs between lanes that run in lockstep.
enum class Variation : std::uint8_t {
  Uniform,
  Consecutive,  ///< The index plus or minus something uniform.
  Varying,
};

/// One entry for each node.
std::vector<Variation> find_variation(const Graph& kernel);

}  // namespace separatrix::ir
