#include "plan/tile/grid.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace separatrix::plan {
namespace {

constexpr std::int64_t longest_wound_move = 2;

std::int64_t nearest_multiple(std::int64_t distance, std::int64_t unit) {
  return (distance + (distance < 0 ? -unit : unit) / 2) / unit;
}

std::int64_t reach(const Grid& grid, std::int64_t distance) {
  const Triple move = grid.unwind(distance);
  return std::max({std::abs(move[0]), std::abs(move[1]), std::abs(move[2])});
}

// Zero if every distance is a short move.
std::int64_t shortest_unexplained(const Grid& grid, std::span<const std::int64_t> distances) {
  std::int64_t shortest = 0;
  for (const std::int64_t distance : distances) {
    const bool is_short = std::abs(distance) <= short_move || reach(grid, distance) <= longest_wound_move;
    if (!is_short && (shortest == 0 || std::abs(distance) < shortest)) shortest = std::abs(distance);
  }
  return shortest;
}

std::int64_t groups(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

}  // namespace

Triple Grid::unwind(std::int64_t distance) const {
  Triple move = {};
  for (std::size_t axis = 0; axis < last_axis; ++axis) {
    move.at(axis) = extents.at(axis) > 1 ? nearest_multiple(distance, stride(axis)) : 0;
    distance -= move.at(axis) * stride(axis);
  }
  move[last_axis] = distance;
  return move;
}

Grid grid_of(const Shape& shape) {
  Grid grid = {{1, 1, 1}, static_cast<std::int64_t>(shape.size())};
  for (int axis = 0; axis < shape.rank(); ++axis)
    grid.extents.at(tile_axis(shape, axis)) = static_cast<std::int64_t>(shape[axis]);
  return grid;
}

// The shortest long distance is about a row, and the shortest that rows do not explain is about a plane.
std::optional<Grid> wound_grid(std::int64_t size, std::span<const std::int64_t> distances) {
  std::vector<Grid> candidates;
  const std::int64_t about_a_row = shortest_unexplained({{1, 1, size}, size}, distances);
  for (std::int64_t row = about_a_row; row <= about_a_row + longest_wound_move && row < size; ++row) {
    candidates.push_back({{1, groups(size, row), row}, size, true});
    const std::int64_t about_a_plane =
        nearest_multiple(shortest_unexplained(candidates.back(), distances), row);
    for (std::int64_t rows = about_a_plane;
         rows > 1 && rows <= about_a_plane + longest_wound_move && rows * row < size; ++rows)
      candidates.push_back({{groups(size, rows * row), rows, row}, size, true});
  }
  std::optional<Grid> best;
  std::int64_t least = INT64_MAX;
  for (const Grid& grid : candidates) {
    std::int64_t total = 0;
    for (const std::int64_t distance : distances) total += reach(grid, distance);
    // A tile's positions must fit in 32 bits.
    if (grid.stride(grid.extents[0] > 1 ? 0 : 1) > 1 << 23) continue;
    if (shortest_unexplained(grid, distances) == 0 && total < least) best = grid, least = total;
  }
  return best;
}

}  // namespace separatrix::plan
