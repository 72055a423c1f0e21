// The cost model. Its unit is the time of one addition on one of the device's units.
#include "plan/tile/tiling.hpp"

#include <algorithm>
#include <cmath>

namespace separatrix::plan {
namespace {

struct Rates {
  double byte;
  double launch;
  /// For one cell to take part in a phase, and for a team to wait between two.
  double cell_phase;
  double phase;
};
constexpr Rates gpu_rates = {5, 5e5, 4, 8e3};
constexpr Rates cpu_rates = {3, 1e5, 12, 500};

struct Layout {
  Triple cells;
  Triple block;
};

// By how many axes a tile needs. Each has a power of two in threads.
const std::array<std::vector<Layout>, 3> gpu_layouts = {{
    {{{1, 1, 1024}, {1, 1, 8}},
     {{1, 1, 512}, {1, 1, 8}},
     {{1, 1, 1024}, {1, 1, 4}},
     {{1, 1, 512}, {1, 1, 4}},
     {{1, 1, 512}, {1, 1, 2}},
     {{1, 1, 256}, {1, 1, 1}}},
    {{{1, 64, 64}, {1, 4, 2}},
     {{1, 64, 64}, {1, 8, 1}},
     {{1, 64, 64}, {1, 4, 4}},
     {{1, 64, 64}, {1, 8, 2}},
     {{1, 32, 64}, {1, 4, 2}},
     {{1, 32, 64}, {1, 4, 1}},
     {{1, 32, 32}, {1, 2, 2}},
     {{1, 32, 32}, {1, 2, 1}}},
    {{{16, 16, 16}, {4, 2, 1}}, {{16, 16, 16}, {4, 2, 2}}, {{8, 16, 16}, {4, 1, 1}}},
}};

constexpr std::int64_t longest_kernel = 20'000;
constexpr std::int64_t registers_in_unit = 65536;

class Model {
 public:
  Model(const StepMap& map, const Stencil& stencil, const Target& target)
      : stencil_(stencil), target_(target), rates_(target.kind == Target::Kind::Gpu ? gpu_rates : cpu_rates) {
    const Phases& phases = stencil.interior;
    for (const auto& [position, id] : phases.held_inputs)
      bytes_in_ += static_cast<double>(size_of(phases.function[id].type));
    for (const ir::Id id : map.graph.function.outputs)
      bytes_out_ += static_cast<double>(size_of(map.graph.function[id].type));
  }

  int axes() const { return radius(0) > 0 ? 3 : radius(1) > 0 ? 2 : 1; }

  double cost_by_stages() const {
    const auto stages = static_cast<double>(
        std::count_if(stencil_.interior.list.begin(), stencil_.interior.list.end(), [](const Phase& phase) {
          return std::any_of(phase.reads.begin(), phase.reads.end(),
                             [](const auto& read) { return read.second.move != Triple{}; });
        }));
    const double traffic = std::max(stages, 1.0) * (bytes_in_ + 2 * bytes_out_) * rates_.byte;
    return std::max(stages, 1.0) * rates_.launch +
           (traffic + stencil_.interior.work) * static_cast<double>(stencil_.grid.size) / target_.units;
  }

  /// Adds the tile at its best depth, if any fits.
  void consider(Tiling tiling, std::vector<Tiling>& list) const {
    const std::int64_t deepest = radius(0) + radius(1) + radius(2) == 0 ? 1024 : 64;
    std::optional<Tiling> best;
    for (; tiling.depth <= deepest; tiling.depth += 1 + tiling.depth / 4) {
      tiling.cost = cost_of(tiling);
      if (std::isfinite(tiling.cost) && (!best || tiling.cost < best->cost)) best = tiling;
    }
    if (best) list.push_back(*best);
  }

 private:
  std::int64_t radius(std::size_t axis) const { return stencil_.before.at(axis) + stencil_.after.at(axis); }

  double cost_of(const Tiling& tiling) const {
    double tiles = 1;
    for (std::size_t axis = 0; axis <= last_axis; ++axis) {
      const std::int64_t useful = tiling.cells.at(axis) - tiling.depth * radius(axis);
      if (useful < 1) return HUGE_VAL;
      tiles *= std::ceil(static_cast<double>(stencil_.grid.extents.at(axis)) / static_cast<double>(useful));
    }
    const auto cells = static_cast<double>(volume(tiling.cells));
    const auto depth = static_cast<double>(tiling.depth);
    const auto phases = static_cast<double>(stencil_.interior.list.size());
    const double stored = std::min(static_cast<double>(stencil_.grid.size) / tiles, cells);
    const double each = (cells * bytes_in_ + stored * bytes_out_) * rates_.byte +
                        depth * cells * (stencil_.interior.work + phases * cell_phase(tiling));
    // The last round is seldom full, and a unit with one tile has nothing to do while that waits.
    const double rounds =
        tiles > target_.units ? tiles / target_.units + (target_.kind == Target::Kind::Gpu ? 2 : 0.5) : 1;
    return (rates_.launch + rounds * each + depth * phases * rates_.phase) / depth;
  }

  double cell_phase(const Tiling& tiling) const {
    if (target_.kind != Target::Kind::Gpu) {
      constexpr std::size_t first_cache = 40 << 10;
      return static_cast<std::size_t>(volume(tiling.cells)) * stencil_.interior.held_bytes > first_cache
                 ? rates_.cell_phase
                 : rates_.cell_phase / 2;
    }
    double crossing = 0;
    for (std::size_t axis = 0; axis <= last_axis; ++axis)
      crossing += radius(axis) > 0 ? 1 / static_cast<double>(tiling.block.at(axis)) : 0;
    return 2 * rates_.cell_phase * crossing;
  }

  const Stencil& stencil_;
  Target target_;
  Rates rates_;
  double bytes_in_ = 0;
  double bytes_out_ = 0;
};

std::int64_t registers_needed(const Phases& phases, const Tiling& tiling) {
  constexpr std::int64_t for_arithmetic = 16;
  return volume(tiling.block) * static_cast<std::int64_t>(phases.held_bytes) / 4 + for_arithmetic;
}

bool fits_gpu(const Phases& phases, const Tiling& tiling, const Target& target) {
  constexpr std::int64_t most_for_a_thread = 180;
  const std::int64_t threads = team_of(tiling);
  return threads <= target.largest_team && registers_needed(phases, tiling) <= std::min(registers_in_unit / threads, most_for_a_thread) &&
         exchange_bytes(phases, tiling) <= target.local_bytes && volume(tiling.block) * phases.work <= longest_kernel;
}

void consider_cpu_tiles(const Model& model, const Stencil& stencil, std::int64_t team,
                        std::vector<Tiling>& list) {
  const std::int64_t capacity = cpu_tile_capacity(stencil);
  const auto next = [](std::int64_t count) { return count + 1 + count / 6; };
  for (std::int64_t planes = 1; planes <= (model.axes() > 2 ? 64 : 1); planes = next(planes)) {
    for (std::int64_t rows = 1; rows <= (model.axes() > 1 ? 256 : 1); rows = next(rows)) {
      for (std::int64_t runs = 1; planes * rows * runs * team <= capacity; runs = next(runs))
        model.consider({{planes, rows, runs * team}}, list);
    }
  }
}

}  // namespace

std::int64_t cpu_tile_capacity(const Stencil& stencil) {
  constexpr std::size_t second_cache = 512 << 10;
  return static_cast<std::int64_t>(second_cache / (stencil.interior.held_bytes + 8));
}

int cpu_team(const StepMap& map, const Target& target) {
  const int vectors = target.vector_bytes == 64 ? 4 : 2;
  return vectors * target.vector_bytes / (map.graph.function.uses(ir::Type::F64) ? 8 : 4);
}

std::vector<Tiling> list_tilings(const StepMap& map, const Stencil& stencil, const Target& target,
                                 bool includes_slow) {
  constexpr std::size_t most_held = 48;
  std::vector<Tiling> list;
  if (stencil.interior.held_inputs.size() > most_held || stencil.interior.work > longest_kernel) return list;
  const Model model(map, stencil, target);
  if (target.kind == Target::Kind::Vector) consider_cpu_tiles(model, stencil, cpu_team(map, target), list);
  for (const Layout& layout : gpu_layouts.at(static_cast<std::size_t>(model.axes() - 1))) {
    Tiling tiling = {layout.cells, layout.block};
    // One team loads while another computes.
    tiling.resident_teams = registers_needed(stencil.interior, tiling) * team_of(tiling) * 2 <= registers_in_unit ? 2 : 1;
    if (target.kind == Target::Kind::Gpu && fits_gpu(stencil.interior, tiling, target) &&
        (!stencil.at_edges || exchange_bytes(*stencil.at_edges, tiling) <= target.local_bytes))
      model.consider(tiling, list);
  }
  std::stable_sort(list.begin(), list.end(),
                   [](const Tiling& a, const Tiling& b) { return a.cost < b.cost; });
  if (!includes_slow && !list.empty() && list[0].cost > model.cost_by_stages()) list.clear();
  return list;
}

}  // namespace separatrix::plan
