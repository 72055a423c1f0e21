#pragma once

#include <cstdint>
#include <span>

#include "dynamics/edge_sums.hpp"

// How a kernel reads a network's edges. Targets are taken in slices of 16, and a slice holds the first edge
// of each of its targets, then the second of each, and so on. So a GPU's neighbouring lanes read one cache
// line, and a CPU finds there the next weight for each of the sums that it has in registers.
namespace separatrix::ode {

inline constexpr std::size_t slice_height = 16;
/// A sparse slice is padded to a multiple of this many edges for each target.
inline constexpr std::size_t slice_depth_multiple = 4;

inline std::size_t in_whole_slices(std::size_t targets) {
  return (targets + slice_height - 1) / slice_height * slice_height;
}

/// Whether a product is quicker with every entry of the matrix, and adds the same terms in the same order.
bool is_mostly_full(const EdgeList& edges);
/// Every entry of the matrix, in slices.
std::vector<double> dense_table(const EdgeList& edges, const std::vector<double>& weights);

/// The tensor cores take a matrix in fragments of so many targets and sources.
inline constexpr std::size_t fragment_height = 8, fragment_width = 4;
/// How many zeros fill up a target's fragments. They come before its weights, since adding a zero at the end
/// would turn a sum of -0 into +0.
inline std::size_t fragment_padding(std::size_t sources) { return -sources % fragment_width; }
/// The same slices for the tensor cores: the first four weights of each target, then the next four, and so
/// on. So a warp loads a fragment from consecutive entries.
std::vector<double> fragment_table(const EdgeList& edges, const std::vector<double>& weights);

/// The format SELL-C-sigma (Kreutzer et al., 2014): the targets take their places in falling order of degree,
/// which leaves little padding. The padding repeats a true edge, so it is safe to compute.
struct SparseTables {
  /// `indices` starts with these lists, each with an entry for every place in the slices.
  enum List : std::size_t { Target, Degree, FirstEdge, ListCount };

  /// After the lists come the edges' sources. FirstEdge counts from there.
  std::vector<std::int32_t> indices;
  /// For each 16 edges, their first numbers, then their second, and so on.
  std::vector<double> numbers;
};
SparseTables sparse_tables(const EdgeList& edges, std::span<const std::vector<double>* const> numbers);

}  // namespace separatrix::ode
