#pragma once

#include "ir/graph.hpp"
#include "plan/target.hpp"

// A scan works on tiles. Each is a tree: 8 groups of 16 runs of 16 elements. A node's total is its
// children's, combined in order, and what comes before a child is what comes before its parent, combined in
// order with its elder siblings. The tiles' totals are scanned likewise. So every schedule gives the same
// bits.
namespace separatrix::plan {

inline constexpr std::size_t scan_tile = 2048;

enum class ScanPass : std::uint8_t {
  Totals,    ///< One value for each tile.
  Prefixes,  ///< One for each element.
};

/// `monoid` takes n left values, n right values and any scalars, and gives n combined values and the
/// identity.
///
/// The kernel has n buffers each of results, elements, and what comes before each tile. Its inputs are the
/// count of elements, whether the scan is inclusive, where each buffer of elements starts, and the scalars. A
/// team takes a tile.
ir::Graph scan_kernel(const ir::Graph& monoid, ScanPass pass, const Target& target);

int scan_team(const Target& target);

}  // namespace separatrix::plan
