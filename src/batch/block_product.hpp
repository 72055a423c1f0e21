#pragma once

#include "batch/edge_loops.hpp"

namespace separatrix::ode {

/// A dense sum for all the members of a block at once, as a matrix product. Every warp of the block must run
/// the routine, on the same rows.
///
/// For one member, each weight that is loaded serves one FMA, and the cache delivers a quarter of what the
/// arithmetic could use. Here a lane sums a few targets of a few members in registers, or the tensor cores
/// take all the members at once. Each sum still takes its sources in order.
void write_block_product(const EdgeRoutine& routine);

}  // namespace separatrix::ode
