#pragma once

#include <cstddef>

#include "ir/graph.hpp"

namespace separatrix::plan {

/// Makes up to `most` more inputs of the floats that a kernel's loops use and that follow from its inputs
/// alone. The result's `prologue` computes them.
///
/// A GPU keeps what its threads compute in their own registers, and an FMA of three such doubles takes half
/// as long again as one with an argument among them.
ir::Graph precompute(ir::Graph kernel, std::size_t most);

}  // namespace separatrix::plan
