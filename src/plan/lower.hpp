#pragma once

#include <cstddef>

#include "ir/graph.hpp"
#include "plan/target.hpp"

namespace separatrix::plan {

/// OpenCL guarantees 1,024 bytes of arguments. A buffer or a scalar takes 8 at most, and so do the two ends
/// of the range.
inline constexpr std::size_t argument_slots = 1024 / 8 - 2;

/// Turns a kernel into primitives that any back end can run, without changing a bit of its results. A GPU
/// keeps the approximations too.
///
/// If the kernel has more inputs than there are slots, the result has fewer: it reads the remainder from one
/// more buffer, of u64, which comes last. A GPU's kernel may get more instead; see precompute.
ir::Graph lower(const ir::Graph& kernel, const Target& target = {});

}  // namespace separatrix::plan
