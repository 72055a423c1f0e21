#include "plan/tile/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace separatrix::plan {
namespace {

constexpr double cost_of_a_byte = 4;

}  // namespace

CostModel::CostModel(const StepMap& map, const Stencil& stencil, const Target& target)
    : stencil_(stencil), target_(target) {
  const Phases& phases = stencil.interior;
  for (const auto& [position, id] : phases.held_inputs)
    bytes_in_ += static_cast<double>(size_of(phases.function[id].type));
  for (const ir::Id id : map.graph.function.outputs)
    bytes_out_ += static_cast<double>(size_of(map.graph.function[id].type));
}

double CostModel::cost_by_stages() const {
  const auto shifts = [](const Phase& phase) {
    return std::ranges::any_of(phase.reads, [](const auto& read) { return read.second.move != Triple{}; });
  };
  const double stages =
      std::max(static_cast<double>(std::ranges::count_if(stencil_.interior.list, shifts)), 1.0);
  const double each_cell = stages * (bytes_in_ + 2 * bytes_out_) * cost_of_a_byte + stencil_.interior.work;
  return stages * launch() + each_cell * static_cast<double>(stencil_.grid.size) / target_.units;
}

std::vector<std::int64_t> CostModel::depths() const {
  const std::int64_t deepest = radius(0) + radius(1) + radius(2) == 0 ? 1024 : 64;
  std::vector<std::int64_t> all;
  for (std::int64_t depth = 1; depth <= deepest; depth += 1 + depth / 4) all.push_back(depth);
  return all;
}

std::int64_t CostModel::tiles_along(const Tiling& tiling, std::size_t axis) const {
  const std::int64_t useful = tiling.cells.at(axis) - tiling.depth * radius(axis);
  return useful < 1 ? 0 : (stencil_.grid.extents.at(axis) + useful - 1) / useful;
}

double CostModel::count_tiles(const Tiling& tiling) const {
  return static_cast<double>(tiles_along(tiling, 0) * tiles_along(tiling, 1) * tiles_along(tiling, 2));
}

double CostModel::traffic(const Tiling& tiling) const {
  const auto cells = static_cast<double>(volume(tiling.cells));
  const double stored = std::min(static_cast<double>(stencil_.grid.size) / count_tiles(tiling), cells);
  return (cells * bytes_in_ + stored * bytes_out_) * cost_of_a_byte;
}

void CostModel::add_best(const std::vector<Tiling>& candidates, std::vector<Tiling>& list) {
  const auto best = std::ranges::min_element(candidates, {}, &Tiling::cost);
  if (best != candidates.end() && std::isfinite(best->cost)) list.push_back(*best);
}

std::vector<Tiling> list_tilings(const StepMap& map, const Stencil& stencil, const Target& target,
                                 bool includes_slow) {
  constexpr std::size_t most_held = 48;
  if (target.kind == Target::Kind::Scalar || stencil.interior.held_inputs.size() > most_held ||
      stencil.interior.work > longest_tile_kernel)
    return {};
  std::vector<Tiling> list =
      (target.kind == Target::Kind::Gpu ? gpu_tilings : cpu_tilings)(map, stencil, target);
  std::ranges::stable_sort(list, {}, &Tiling::cost);
  const double by_stages = CostModel(map, stencil, target).cost_by_stages();
  if (!includes_slow) std::erase_if(list, [&](const Tiling& tiling) { return tiling.cost > by_stages; });
  return list;
}

}  // namespace separatrix::plan
