#include <algorithm>
#include <cmath>
#include <map>

#include "plan/tile/cost_model.hpp"
#include "plan/tile/register_tile.hpp"
#include "plan/tile/streamed_tile.hpp"

namespace separatrix::plan {
namespace {

/// A candidate for Tiling::cells and Tiling::block. Every team is a multiple of 64 threads, and so of any
/// warp.
struct TileShape {
  Triple cells;
  Triple block;
};

std::vector<TileShape> register_tile_shapes(int axes, const Grid& grid) {
  // Short rows that do not read each other, such as a batch of rings, share a tile.
  constexpr std::int64_t short_row = 128;
  if (axes == 1 && grid.extents[1] > 1 && grid.extents[last_axis] <= short_row) {
    return {{{1, 16, 64}, {1, 1, 4}}, {{1, 16, 64}, {1, 1, 8}}, {{1, 8, 128}, {1, 1, 8}},
            {{1, 8, 128}, {1, 1, 4}}, {{1, 4, 256}, {1, 1, 8}}, {{1, 1, 256}, {1, 1, 1}}};
  }
  if (axes == 1) {
    return {{{1, 1, 1024}, {1, 1, 4}}, {{1, 1, 2048}, {1, 1, 8}}, {{1, 1, 2048}, {1, 1, 4}},
            {{1, 1, 1024}, {1, 1, 8}}, {{1, 1, 512}, {1, 1, 4}},  {{1, 1, 512}, {1, 1, 2}},
            {{1, 1, 256}, {1, 1, 1}}};
  }
  if (axes == 2) {
    return {{{1, 64, 64}, {1, 4, 2}}, {{1, 64, 64}, {1, 8, 2}}, {{1, 32, 64}, {1, 4, 2}},
            {{1, 32, 32}, {1, 2, 2}}, {{1, 32, 32}, {1, 2, 1}}, {{1, 16, 32}, {1, 2, 1}}};
  }
  return {};
}

/// These are cross-sections. The height along the streamed axis is chosen later.
std::vector<TileShape> streamed_tile_shapes(int axes) {
  if (axes == 2) {
    return {{{1, 1, 256}, {1, 1, 2}}, {{1, 1, 384}, {1, 1, 1}}, {{1, 1, 256}, {1, 1, 1}},
            {{1, 1, 192}, {1, 1, 1}}, {{1, 1, 512}, {1, 1, 1}}, {{1, 1, 512}, {1, 1, 2}},
            {{1, 1, 128}, {1, 1, 1}}};
  }
  if (axes == 3) {
    return {{{1, 32, 32}, {1, 2, 1}}, {{1, 32, 32}, {1, 4, 1}}, {{1, 32, 32}, {1, 2, 2}},
            {{1, 32, 64}, {1, 2, 2}}, {{1, 16, 32}, {1, 2, 1}}, {{1, 16, 16}, {1, 1, 1}}};
  }
  return {};
}

class GpuModel : CostModel {
 public:
  GpuModel(const StepMap& map, const Stencil& stencil, const Target& target)
      : CostModel(map, stencil, target), costs_(*target.gpu_costs), fields_(map.fields) {}

  std::vector<Tiling> tilings() {
    std::vector<Tiling> list;
    for (const TileShape& shape : register_tile_shapes(axes(), stencil().grid))
      add_register_tile(shape, list);
    for (const TileShape& shape : streamed_tile_shapes(axes())) add_streamed_tiles(shape, list);
    for (Tiling& tiling : list)
      tiling.is_one_wave = count_teams(tiling) <= target().units * tiling.resident_teams;
    return list;
  }

 private:
  /// Adds the shape at its best depth.
  void add_register_tile(const TileShape& shape, std::vector<Tiling>& list) {
    Tiling tiling = {.cells = shape.cells, .block = shape.block};
    if (!fits(tiling)) return;
    tiling.resident_teams = resident_teams(tiling);
    std::vector<Tiling> candidates;
    for (const std::int64_t depth : depths()) {
      tiling.depth = depth;
      tiling.cost = cost_of(tiling);
      candidates.push_back(tiling);
    }
    add_best(candidates, list);
  }

  /// Adds the cross-section at each depth that fits, with the best height for that depth.
  void add_streamed_tiles(const TileShape& shape, std::vector<Tiling>& list) {
    const bool streams_rows = axes() == 2;
    // In three dimensions a second step would need too wide a halo.
    const std::int64_t deepest = streams_rows && map().is_repeated ? 4 : 1;
    Tiling tiling = {.cells = shape.cells,
                     .block = shape.block,
                     .streamed_axis = streams_rows ? 1 : 0,
                     .unroll_factor = streams_rows && !has_long_phases(stencil().interior) ? 3 : 1};
    for (tiling.depth = 1; tiling.depth <= deepest && fits(tiling); ++tiling.depth) {
      tiling.resident_teams = resident_teams(tiling);
      if (code_size(tiling) > costs_.cached_code) tiling.unroll_factor = 1;
      add_best(at_each_height(tiling), list);
    }
  }

  std::vector<Tiling> at_each_height(Tiling tiling) const {
    const std::size_t axis = *tiling.streamed_axis;
    const std::int64_t most_layers = axis == 0 ? 32 : 128;
    const std::int64_t most_pieces = stencil().at_edges ? 3 : 1;
    std::vector<Tiling> all;
    for (std::int64_t layers = 1; layers <= most_layers; ++layers) {
      const std::int64_t height =
          divide_up(stencil().grid.extents.at(axis), layers) + tiling.depth * stencil().halo_per_step(axis);
      tiling.cells.at(axis) = height;
      tiling.block.at(axis) = height;
      for (tiling.pieces_at_edges = 1; tiling.pieces_at_edges <= most_pieces; ++tiling.pieces_at_edges) {
        tiling.cost = cost_of(tiling);
        all.push_back(tiling);
        // A team that has its unit to itself may as well have all the registers.
        if (count_teams(tiling) <= target().units) all.back().resident_teams = 1;
      }
    }
    return all;
  }

  double count_inner_tiles(const Tiling& tiling) const {
    double count = 1;
    for (std::size_t axis = 0; axis <= last_axis; ++axis) {
      const std::int64_t at_edges = stencil().at_edges && stencil().has_edges.at(axis) ? 2 : 0;
      count *= static_cast<double>(std::max<std::int64_t>(tiles_along(tiling, axis) - at_edges, 0));
    }
    return count;
  }

  /// Those that have cells to compute.
  double count_teams(const Tiling& tiling) const {
    const double inner = count_inner_tiles(tiling);
    return inner + (count_tiles(tiling) - inner) * static_cast<double>(tiling.pieces_at_edges);
  }

  /// An estimate for one thread.
  std::int64_t registers_of(const Tiling& tiling) const {
    // A streamed cell also has the plane that is being loaded, and its position in the grid.
    constexpr std::size_t bytes_in_flight = 16;
    constexpr std::int64_t register_bytes = 4;
    const Phases& phases = stencil().interior;
    const std::size_t cell_bytes =
        tiling.streamed_axis ? streamed_cell_bytes(phases, tiling) + bytes_in_flight : phases.held_bytes;
    // The cells of a large block do not all hold their most at once.
    const bool has_slack = !tiling.streamed_axis && volume(tiling.block) > 2;
    return volume(tiling.block) * static_cast<std::int64_t>(cell_bytes) / register_bytes +
           costs_.working_registers + (has_slack ? 0 : registers_for_phases_);
  }

  /// What a thread needs for the values within a phase, and for loading many fields. The compiler overlaps
  /// the work of about two cells or phases.
  std::int64_t count_registers_for_phases() const {
    std::size_t most_bytes = 0;
    for (const Phase& phase : stencil().interior.list)
      most_bytes = std::max(most_bytes, stencil().interior.working_bytes(phase));
    const auto registers =
        static_cast<std::int64_t>((2 * static_cast<double>(most_bytes) + bytes_loaded()) / 4);
    return std::max<std::int64_t>(registers - costs_.covered_registers, 0);
  }

  bool fits(const Tiling& tiling) {
    const std::int64_t threads = team_of(tiling);
    if (threads > target().largest_team) return false;
    if (has_long_phases(stencil().interior) && (volume(tiling.block) > 2 || tiling.depth > 1)) return false;
    const std::int64_t registers = registers_of(tiling);
    if (registers > target().registers_per_thread || registers > target().registers_per_unit / threads)
      return false;
    if (volume(tiling.block) * tiling.depth * stencil().interior.work > longest_tile_kernel) return false;
    const std::size_t shared_bytes = tiling.streamed_axis
                                         ? streamed_tile_shared_bytes(composed(tiling.depth), tiling)
                                         : register_tile_shared_bytes(stencil(), tiling);
    return shared_bytes <= target().shared_bytes;
  }

  // With two teams on a unit, one can compute while the other loads. Small teams are too few threads even in
  // pairs.
  int resident_teams(const Tiling& tiling) const {
    const std::int64_t registers = registers_of(tiling);
    const auto have_room = [&](int teams, std::int64_t registers_each) {
      return teams * team_of(tiling) * registers_each <= target().registers_per_unit;
    };
    if (!tiling.streamed_axis &&
        have_room(4, std::max<std::int64_t>(registers, costs_.least_registers_for_four_teams)))
      return 4;
    return have_room(2, registers) ? 2 : 1;
  }

  const Stencil& composed(std::int64_t steps) {
    if (!composed_.contains(steps)) composed_.emplace(steps, compose_steps(stencil(), fields_, steps));
    return composed_.at(steps);
  }

  /// The work that is written out in the kernel's main loop.
  double code_size(const Tiling& tiling) const {
    const std::int64_t steps = tiling.streamed_axis ? tiling.depth * tiling.unroll_factor : 1;
    return static_cast<double>(volume(cross_section(tiling).block) * steps * stencil().interior.work);
  }

  /// For one cell and one step. A loop that is too long for the instruction cache runs at down to half speed.
  double arithmetic_cost(const Tiling& tiling, const Phases& phases) const {
    const double caches =
        std::max(code_size(tiling) / costs_.cached_code, stencil().interior.work / costs_.cached_step);
    const double fetching = std::clamp(caches, 1.0, 2.0);
    return phases.work * addition_cost() * fetching;
  }

  double tile_cost(const Tiling& tiling, const Phases& phases) const {
    const double each_cell = arithmetic_cost(tiling, phases) + phase_count() * exchange_cost(tiling);
    return memory_cost(tiling) + static_cast<double>(tiling.depth * volume(tiling.cells)) * each_cell;
  }

  /// Streamed tiles are few and all start at once, so the slowest sets the pace.
  double slowest_streamed_tile(const Tiling& tiling) const {
    const std::size_t axis = tiling.streamed_axis.value();
    const std::int64_t halo = tiling.depth * stencil().halo_per_step(axis);
    Tiling piece = tiling;
    piece.cells.at(axis) = divide_up(tiling.cells.at(axis) - halo, tiling.pieces_at_edges) + halo;
    const double inner = count_inner_tiles(tiling) > 0 ? tile_cost(tiling, stencil().interior) : 0;
    return std::max(inner, tile_cost(piece, stencil().general_variant()));
  }

  double cost_of(const Tiling& tiling) const {
    const double tiles = count_teams(tiling);
    if (tiles == 0) return HUGE_VAL;
    const double units = target().units;
    const auto depth = static_cast<double>(tiling.depth);
    if (tiling.streamed_axis) {
      const double computing = std::ceil(tiles / units) * slowest_streamed_tile(tiling);
      return (costs_.launch +
              (axes() == 3 ? costs_.plane_stream_factor * computing : with_row_latency(tiling, computing))) /
             depth;
    }
    const double each_tile = tile_cost(tiling, stencil().interior);
    const double tiles_per_unit = tiles > units ? tiles / units + costs_.tail_in_tiles : costs_.lone_tile;
    return (costs_.launch + tiles_per_unit * each_tile + depth * phase_count() * costs_.phase_latency) /
           depth;
  }

  /// A row is so little work that a launch which streams rows may be limited by latency, and not by
  /// throughput.
  double with_row_latency(const Tiling& tiling, double computing) const {
    const double teams =
        std::min<double>(tiling.resident_teams, std::ceil(count_teams(tiling) / target().units));
    double threads = teams * static_cast<double>(team_of(tiling));
    const bool awaits_loads = stencil().interior.work < costs_.work_that_hides_loads;
    if (awaits_loads && threads == costs_.early_loading_threads) threads = costs_.early_loading_worth;
    const double factor = teams > 1 ? costs_.stream_factor_for_two_teams : costs_.stream_factor;
    const double throughput_bound = (factor + costs_.stall_threads / threads) * computing;

    const double waves = std::ceil(count_teams(tiling) / (target().units * tiling.resident_teams));
    const auto iterations = static_cast<double>(tiling.cells.at(*tiling.streamed_axis));
    const double each_iteration = costs_.iteration_latency + costs_.streamed_phase_latency *
                                                                 static_cast<double>(tiling.depth) *
                                                                 phase_count();
    return std::max(throughput_bound, waves * iterations * each_iteration);
  }

  /// The time that one cell spends on exchanges and stalls in one phase.
  double exchange_cost(const Tiling& tiling) const {
    double faces_per_cell = 0;
    for (std::size_t axis = 0; axis <= last_axis; ++axis) {
      if (stencil().halo_per_step(axis) > 0) faces_per_cell += 1 / static_cast<double>(tiling.block.at(axis));
    }
    const bool has_high_occupancy =
        tiling.resident_teams > 2 && count_tiles(tiling) >= target().units * tiling.resident_teams;
    const double stalls =
        static_cast<double>(volume(cross_section(tiling).block)) /
        (has_high_occupancy ? costs_.cells_per_stall_at_high_occupancy : costs_.cells_per_stall);
    return costs_.shared_access * (2 * faces_per_cell + stalls);
  }

  double phase_count() const { return static_cast<double>(stencil().interior.list.size()); }

  const GpuCosts& costs_;
  std::size_t fields_;
  std::int64_t registers_for_phases_ = count_registers_for_phases();
  /// The stencil's compositions with itself, by their counts of steps.
  std::map<std::int64_t, Stencil> composed_;
};

}  // namespace

std::vector<Tiling> gpu_tilings(const StepMap& map, const Stencil& stencil, const Target& target) {
  std::vector<Tiling> list = GpuModel(map, stencil, target).tilings();
  const std::vector<Tiling> columns = column_tilings(map, stencil, target);
  list.insert(list.end(), columns.begin(), columns.end());
  return list;
}

}  // namespace separatrix::plan
