#include "dynamics/edge_tables.hpp"

#include <algorithm>
#include <numeric>

namespace separatrix::ode {

// A sparse product takes three loads for each edge, and a dense one little more than one for each entry.
bool is_mostly_full(const EdgeList& edges) {
  if (3 * edges.size() < edges.sources * edges.targets()) return false;
  for (std::size_t target = 0; target < edges.targets(); ++target) {
    const auto row = std::span(edges.source_of).subspan(edges.starts[target], edges.degree(target));
    if (std::ranges::adjacent_find(row, std::greater_equal()) != row.end()) return false;
  }
  return true;
}

std::vector<double> dense_table(const EdgeList& edges, const std::vector<double>& weights) {
  std::vector<double> table(in_whole_slices(edges.targets()) * edges.sources);
  for (std::size_t target = 0; target < edges.targets(); ++target) {
    const std::size_t within = target % slice_height;
    const std::size_t first = (target - within) * edges.sources + within;
    for (std::size_t edge = edges.starts[target]; edge < edges.starts[target + 1]; ++edge)
      table[first + edges.source_of[edge] * slice_height] = weights[edge];
  }
  return table;
}

std::vector<double> fragment_table(const EdgeList& edges, const std::vector<double>& weights) {
  const std::size_t padding = fragment_padding(edges.sources);
  const std::size_t columns = padding + edges.sources;
  std::vector<double> table(in_whole_slices(edges.targets()) * columns);
  for (std::size_t target = 0; target < edges.targets(); ++target) {
    const std::size_t within = target % slice_height;
    const std::size_t first = (target - within) * columns + within * fragment_width;
    for (std::size_t edge = edges.starts[target]; edge < edges.starts[target + 1]; ++edge) {
      const std::size_t column = padding + edges.source_of[edge];
      const std::size_t inner = column % fragment_width;
      table[first + (column - inner) * slice_height + inner] = weights[edge];
    }
  }
  return table;
}

SparseTables sparse_tables(const EdgeList& edges, std::span<const std::vector<double>* const> numbers) {
  std::vector<std::size_t> order(edges.targets());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t target) { return edges.degree(target); });

  const std::size_t places = in_whole_slices(edges.targets());
  const std::size_t first_source = SparseTables::ListCount * places;
  SparseTables tables = {std::vector<std::int32_t>(first_source), {}};
  const auto set = [&](std::size_t position, std::size_t value) {
    tables.indices[position] = static_cast<std::int32_t>(value);
  };
  for (std::size_t slice = 0; slice < places; slice += slice_height) {
    const std::size_t first_edge = tables.indices.size() - first_source;
    const std::size_t deepest = edges.degree(order[slice]);
    const std::size_t depth =
        (deepest + slice_depth_multiple - 1) / slice_depth_multiple * slice_depth_multiple;
    tables.indices.resize(tables.indices.size() + depth * slice_height);
    tables.numbers.resize(tables.numbers.size() + depth * slice_height * numbers.size());
    for (std::size_t within = 0; within < slice_height; ++within) {
      const std::size_t place = slice + within;
      const std::size_t target = place < order.size() ? order[place] : 0;
      const std::size_t degree = place < order.size() ? edges.degree(target) : 0;
      set(SparseTables::Target * places + place, target);
      set(SparseTables::Degree * places + place, degree);
      set(SparseTables::FirstEdge * places + place, first_edge + within);
      for (std::size_t k = 0; k < depth; ++k) {
        const std::size_t edge = k < degree ? edges.starts[target] + k : edges.starts[order[slice]];
        const std::size_t line = first_edge + k * slice_height;
        set(first_source + line + within, edges.source_of[edge]);
        for (std::size_t column = 0; column < numbers.size(); ++column)
          tables.numbers[line * numbers.size() + column * slice_height + within] = (*numbers[column])[edge];
      }
    }
  }
  return tables;
}

}  // namespace separatrix::ode
