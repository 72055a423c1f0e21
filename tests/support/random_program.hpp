#pragma once

#include <cstdint>
#include <vector>

#include "exec/context.hpp"
#include "ir/graph.hpp"

namespace separatrix::test {

/// A kernel of random operations on every type, with nested loops, branches, gathers and masked stores.
/// `widest` is F32 or F64.
ir::Graph random_program(std::uint64_t seed, ir::Type widest);

/// Runs it on seeded data, and returns the contents of its buffers, with all NaNs made alike.
std::vector<ir::Bits> run_random_program(const ir::Graph& program, exec::Context& context,
                                         const device::Kernel& kernel);

}  // namespace separatrix::test
