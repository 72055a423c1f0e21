// The cost model. Its unit is the time of one addition on one of the device's units.
#include "plan/tile/tiling.hpp"

#include <algorithm>
#include <cmath>

#include "plan/tile/exchange.hpp"

namespace separatrix::plan {
namespace {

struct Rates {
  double byte;
  double launch;
  /// For memory to start delivering a row.
  double row;
  /// For one cell to take part in a phase, and for a team to wait between two.
  double cell_phase;
  double phase;
};
constexpr Rates gpu_rates = {4, 5e5, 0, 1.5, 8e3};
constexpr double gpu_latency = 9e4;
constexpr Rates cpu_rates = {4, 1e5, 8e3, 12, 500};

struct Layout {
  Triple cells;
  Triple block;
};

// Tiles that are held whole, by how many axes they need.
const std::array<std::vector<Layout>, 2> held_layouts = {{
    {{{1, 1, 1024}, {1, 1, 4}},
     {{1, 1, 2048}, {1, 1, 8}},
     {{1, 1, 2048}, {1, 1, 4}},
     {{1, 1, 1024}, {1, 1, 8}},
     {{1, 1, 512}, {1, 1, 4}},
     {{1, 1, 512}, {1, 1, 2}},
     {{1, 1, 256}, {1, 1, 1}}},
    {{{1, 64, 64}, {1, 4, 2}},
     {{1, 64, 64}, {1, 8, 2}},
     {{1, 32, 64}, {1, 4, 2}},
     {{1, 32, 32}, {1, 2, 2}},
     {{1, 32, 32}, {1, 2, 1}},
     {{1, 16, 32}, {1, 2, 1}}},
}};

// The cross-sections of streamed tiles, in two and three dimensions.
const std::array<std::vector<Layout>, 2> streamed_layouts = {{
    {{{1, 1, 256}, {1, 1, 2}},
     {{1, 1, 384}, {1, 1, 1}},
     {{1, 1, 256}, {1, 1, 1}},
     {{1, 1, 192}, {1, 1, 1}},
     {{1, 1, 512}, {1, 1, 1}},
     {{1, 1, 512}, {1, 1, 2}},
     {{1, 1, 128}, {1, 1, 1}}},
    {{{1, 32, 32}, {1, 2, 1}},
     {{1, 32, 32}, {1, 4, 1}},
     {{1, 32, 32}, {1, 2, 2}},
     {{1, 16, 32}, {1, 2, 1}},
     {{1, 16, 16}, {1, 1, 1}}},
}};

constexpr std::int64_t longest_kernel = 20'000;

bool is_quicker(const Tiling& a, const Tiling& b) { return a.cost < b.cost; }

class Model {
 public:
  Model(const StepMap& map, const Stencil& stencil, const Target& target)
      : stencil_(stencil),
        target_(target),
        team_(cpu_team(map, target)),
        rates_(target.kind == Target::Kind::Gpu ? gpu_rates : cpu_rates) {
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
    const std::int64_t deepest = tiling.streamed_axis                     ? tiling.depth
                                 : radius(0) + radius(1) + radius(2) == 0 ? 1024
                                                                          : 64;
    std::optional<Tiling> best;
    for (; tiling.depth <= deepest; tiling.depth += 1 + tiling.depth / 4) {
      Tiling tried = target_.kind == Target::Kind::Gpu ? tiling : trimmed(tiling);
      tried.cost = cost_of(tried);
      if (std::isfinite(tried.cost) && (!best || tried.cost < best->cost)) best = tried;
    }
    if (best) list.push_back(*best);
  }

  void consider_ring(std::int64_t capacity, std::vector<Tiling>& list) const {
    const Grid& grid = stencil_.grid;
    const std::int64_t reach = runs_reached(stencil_, team_) * team_;
    const std::int64_t cells = (grid.size + team_ - 1) / team_ * team_;
    const bool is_one_axis = grid.is_wound || grid.extents[last_axis] == grid.size;
    if (!is_one_axis || reach == 0 || reach > grid.size || cells + 2 * reach > capacity) return;
    const Phases& form = *stencil_.forms().back();
    const double each_phase = rates_.phase + rates_.cell_phase * static_cast<double>(cells + reach);
    list.push_back({.cells = {1, 1, cells},
                    .depth = 256,
                    .is_ring = true,
                    .cost = static_cast<double>(cells * form.work) +
                            static_cast<double>(form.list.size()) * each_phase});
  }

 private:
  std::int64_t radius(std::size_t axis) const { return stencil_.before.at(axis) + stencil_.after.at(axis); }

  /// The smallest tile of which as many cover the grid.
  Tiling trimmed(Tiling tiling) const {
    for (std::size_t axis = 0; axis <= last_axis; ++axis) {
      const std::int64_t halo = tiling.depth * radius(axis);
      const std::int64_t useful = tiling.cells.at(axis) - halo;
      if (useful < 1) break;
      const std::int64_t extent = stencil_.grid.extents.at(axis);
      const std::int64_t count = (extent + useful - 1) / useful;
      const std::int64_t unit = axis == last_axis ? team_ : 1;
      tiling.cells.at(axis) = ((extent + count - 1) / count + halo + unit - 1) / unit * unit;
    }
    return tiling;
  }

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
    const double each =
        (cells * bytes_in_ + stored * bytes_out_) * rates_.byte +
        cells / static_cast<double>(tiling.cells[last_axis]) * rates_.row +
        depth * cells * computed_share(tiling) * (stencil_.interior.work + phases * cell_phase(tiling));
    if (tiling.streamed_axis) {
      // A turn lasts at least until its loads arrive.
      const double waiting = std::ceil(tiles / (target_.units * tiling.resident_teams)) *
                             static_cast<double>(tiling.cells.at(*tiling.streamed_axis)) * gpu_latency;
      return (rates_.launch + std::max(std::ceil(tiles / target_.units) * each, axes() == 2 ? waiting : 0)) /
             depth;
    }
    // The last round is seldom full, and a unit with one tile has nothing to do while that waits.
    const double rounds = target_.kind != Target::Kind::Gpu ? std::ceil(tiles / target_.units) + 0.1
                          : tiles > target_.units           ? tiles / target_.units + 2
                                                            : 1;
    return (rates_.launch + rounds * each + depth * phases * rates_.phase) / depth;
  }

  // A CPU narrows the halo of its outermost axis from phase to phase.
  double computed_share(const Tiling& tiling) const {
    if (target_.kind == Target::Kind::Gpu) return 1;
    const auto axis = static_cast<std::size_t>(3 - axes());
    return 1 -
           static_cast<double>(tiling.depth * radius(axis)) / static_cast<double>(2 * tiling.cells.at(axis));
  }

  double cell_phase(const Tiling& tiling) const {
    if (target_.kind != Target::Kind::Gpu) {
      constexpr std::size_t first_cache = 40 << 10;
      constexpr std::size_t second_cache = 512 << 10;

      const std::int64_t band = std::max<std::int64_t>(
          (longest_move_[0] * tiling.cells[1] + longest_move_[1]) * tiling.cells[2], shortest_band);
      const std::size_t busy = std::min(static_cast<std::size_t>(band) * (stencil_.interior.list.size() + 2),
                                        static_cast<std::size_t>(volume(tiling.cells))) *
                               stencil_.interior.held_bytes;
      return rates_.cell_phase * (busy > second_cache ? 2 : busy > first_cache ? 0.75 : 0.5);
    }
    double crossing = 0;
    for (std::size_t axis = 0; axis <= last_axis; ++axis)
      crossing += radius(axis) > 0 ? 1 / static_cast<double>(tiling.block.at(axis)) : 0;
    // A thread with many cells has few others to hide its waits.
    return rates_.cell_phase * (2 * crossing + static_cast<double>(volume(cross_section(tiling).block)) / 8);
  }

  const Stencil& stencil_;
  Target target_;
  std::int64_t team_;
  Rates rates_;
  Triple longest_move_ = stencil_.interior.longest_move();
  double bytes_in_ = 0;
  double bytes_out_ = 0;
};

// Returns whether the tiling fits, and says how many teams should share a unit.
bool fit_to_gpu(Tiling& tiling, const Stencil& stencil, const Target& target) {
  constexpr std::int64_t for_arithmetic = 16;
  constexpr std::int64_t most_for_a_thread = 208;
  const std::int64_t threads = team_of(tiling);
  const std::int64_t cells = volume(tiling.block);
  const std::size_t bytes =
      tiling.streamed_axis ? stream_bytes(stencil.interior, tiling) + 16 : stencil.interior.held_bytes;
  const std::int64_t registers = cells * static_cast<std::int64_t>(bytes) / 4 + for_arithmetic;
  // One team loads while another computes.
  tiling.resident_teams = 2 * registers * threads <= Target::registers_in_unit ? 2 : 1;
  return threads <= target.largest_team &&
         registers <= std::min(Target::registers_in_unit / threads, most_for_a_thread) &&
         cells * tiling.depth * stencil.interior.work <= longest_kernel &&
         (tiling.streamed_axis ? stream_traffic : block_traffic)(stencil, tiling).bytes(tiling) <=
             target.local_bytes;
}

// Adds the stream at its best height.
void consider_stream(const Model& model, const Stencil& stencil, Tiling tiling, std::vector<Tiling>& list) {
  const std::size_t axis = tiling.streamed_axis.value();
  const std::int64_t most_cuts = axis == 0 ? 32 : 128;
  std::vector<Tiling> heights;
  for (std::int64_t cuts = 1; cuts <= most_cuts; ++cuts) {
    tiling.cells.at(axis) = tiling.block.at(axis) =
        (stencil.grid.extents.at(axis) + cuts - 1) / cuts +
        tiling.depth * (stencil.before.at(axis) + stencil.after.at(axis));
    model.consider(tiling, heights);
  }
  if (!heights.empty()) list.push_back(*std::min_element(heights.begin(), heights.end(), is_quicker));
}

void consider_gpu_tiles(const Model& model, const Stencil& stencil, const Target& target,
                        std::vector<Tiling>& list) {
  const auto axes = static_cast<std::size_t>(model.axes());
  for (const Layout& layout : axes < 3 ? held_layouts.at(axes - 1) : std::vector<Layout>()) {
    Tiling tiling = {layout.cells, layout.block};
    if (fit_to_gpu(tiling, stencil, target)) model.consider(tiling, list);
  }
  // In three dimensions a second step would need too wide a halo.
  const std::int64_t deepest = axes == 2 ? 4 : 1;
  for (const Layout& layout : axes > 1 ? streamed_layouts.at(axes - 2) : std::vector<Layout>()) {
    for (Tiling tiling = {layout.cells, layout.block, 1, 3 - axes, axes == 2 ? 2 : 1};
         tiling.depth <= deepest && fit_to_gpu(tiling, stencil, target); ++tiling.depth)
      consider_stream(model, stencil, tiling, list);
  }
}

void consider_cpu_tiles(const Model& model, std::int64_t team, std::int64_t capacity,
                        std::vector<Tiling>& list) {
  model.consider_ring(capacity, list);
  const auto next = [](std::int64_t count) { return count + 1 + count / 6; };
  for (std::int64_t planes = 1; planes <= (model.axes() > 2 ? 64 : 1); planes = next(planes)) {
    for (std::int64_t rows = 1; rows <= (model.axes() > 1 ? 512 : 1); rows = next(rows)) {
      for (std::int64_t runs = 1; planes * rows * runs * team <= capacity; runs = next(runs))
        model.consider({{planes, rows, runs * team}}, list);
    }
  }
}

}  // namespace

std::int64_t cpu_tile_capacity(const Stencil& stencil, const Target& target) {
  return static_cast<std::int64_t>(target.tile_bytes / (stencil.interior.held_bytes + 8));
}

std::int64_t runs_reached(const Stencil& stencil, std::int64_t team) {
  std::int64_t furthest = 0;
  for (const Phases* phases : stencil.forms()) {
    const Triple move = phases->longest_move();
    furthest =
        std::max(furthest, move[0] * stencil.grid.stride(0) + move[1] * stencil.grid.stride(1) + move[2]);
  }
  return (furthest + team - 1) / team;
}

int cpu_team(const StepMap& map, const Target& target) {
  // An elementary function is a long chain of operations that needs few registers.
  const bool has_long_chains = std::ranges::any_of(map.graph.function.nodes, [](const ir::Node& node) {
    return describe(node.op).cost > describe(ir::Op::Sqrt).cost;
  });
  const int vectors = target.vector_bytes == 64 || has_long_chains ? 4 : 2;
  return vectors * target.vector_bytes / (map.graph.function.uses(ir::Type::F64) ? 8 : 4);
}

std::vector<Tiling> list_tilings(const StepMap& map, const Stencil& stencil, const Target& target,
                                 bool includes_slow) {
  constexpr std::size_t most_held = 48;
  std::vector<Tiling> list;
  if (stencil.interior.held_inputs.size() > most_held || stencil.interior.work > longest_kernel) return list;
  const Model model(map, stencil, target);
  if (target.kind == Target::Kind::Vector)
    consider_cpu_tiles(model, cpu_team(map, target), cpu_tile_capacity(stencil, target), list);
  if (target.kind == Target::Kind::Gpu) consider_gpu_tiles(model, stencil, target, list);
  std::stable_sort(list.begin(), list.end(), is_quicker);
  const double by_stages = model.cost_by_stages();
  if (!includes_slow) std::erase_if(list, [&](const Tiling& tiling) { return tiling.cost > by_stages; });
  return list;
}

}  // namespace separatrix::plan
