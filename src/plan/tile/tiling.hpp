#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/span.hpp"
#include "plan/parameters.hpp"
#include "plan/target.hpp"
#include "plan/tile/stencil.hpp"

// Temporal blocking with overlapped tiles. With a kernel for each stage, a time step of a stencil reads and
// writes the whole grid several times, and is limited by memory. Here a team instead loads one tile of the
// grid, takes it through several steps on the chip, and stores it once. Each step spoils the cells next to
// the tile's edge, which lack their neighbours. So the tiles overlap by a halo that grows with the count of
// steps, and only the cells inside the halo are stored. The halo is redundant work, and the cost model weighs
// that against the traffic saved.
//
//   stencil.hpp        recognises a step that can be tiled
//   phases.hpp         cuts the step where cells need their neighbours' results
//   passes.hpp         cuts a step whose halo would be too wide into several kernels
//   cost_model.hpp     ranks the shapes and depths of tiles
//   contenders.hpp     picks those that are worth timing
//   register_tile.hpp  on a GPU, holds a whole tile in registers
//   streamed_tile.hpp  on a GPU, streams a tall tile through registers plane by plane (2.5-D blocking)
//   column_kernel.hpp  on a GPU, runs one phase with no halo
//   cached_tile.hpp    on a CPU, streams a tile through the cache
namespace separatrix::plan {

struct Tiling {
  /// The extents of a tile, with its halo.
  Triple cells;
  /// On a GPU, the extents of the block of cells that each thread keeps in registers. Zero on a CPU.
  Triple block = {};
  /// The most steps in one launch.
  std::int64_t depth = 1;
  /// If set, a GPU streams the tile along this axis, which each block spans. Such a kernel takes exactly
  /// `depth` steps.
  std::optional<std::size_t> streamed_axis = {};
  /// How many iterations of a streamed tile's loop are written out in a row.
  int unroll_factor = 1;
  /// A streamed tile at an edge is slower than the rest, which would all wait for it. So it is cut along the
  /// stream into this many, each with a team of its own.
  std::int64_t pieces_at_edges = 1;
  /// How many teams a GPU's unit should have registers for.
  int resident_teams = 0;
  /// The tile is the whole of a one-dimensional array, and stays in one CPU core's cache. It needs no halo,
  /// since its ends are copied to ghost cells before each phase.
  bool is_resident = false;
  /// The predicted time of one step, in the unit of plan/tile/costs.hpp.
  double cost = 0;
  /// All the tiles are resident on the GPU at once, so a few of them take as long as all.
  bool is_one_wave = false;
  /// If a CPU's slices are rows, each phase takes so many at a time, which the next then finds in the nearest
  /// cache.
  std::int64_t rows_per_iteration = 1;
  /// If not zero, a GPU's team has these extents, and each of its threads walks one column of the tile along
  /// the streamed axis. Without that axis a column is one cell. The halo is read, and not computed.
  Triple threads = {};
  /// If the step is cut into passes: where each ends, as split_into_passes() takes it, and how each is tiled.
  /// Of the other members only the cost then has a meaning.
  std::vector<std::size_t> pass_ends = {};
  std::vector<Tiling> passes = {};

  bool walks_columns() const { return threads != Triple{}; }
  bool is_streamed_with_halo() const { return streamed_axis && !walks_columns(); }
};

inline std::int64_t team_of(const Tiling& on_gpu) {
  return on_gpu.walks_columns() ? volume(on_gpu.threads) : volume(on_gpu.cells) / volume(on_gpu.block);
}

/// One plane or row of a streamed tile. Any other tiling is returned as it is.
inline Tiling cross_section(Tiling tiling) {
  if (const auto axis = tiling.streamed_axis) {
    tiling.cells.at(*axis) = 1;
    tiling.block.at(*axis) = 1;
  }
  return tiling;
}

/// Every tiling that fits the device, in the order of their predicted times.
std::vector<Tiling> list_tilings(const StepMap& map, const Stencil& stencil, const Target& target);

/// How to launch a tile kernel. Its buffers are the map's outputs and then those in `bindings`. Its inputs
/// are the count of steps, the number of the first step, `geometry`, and then those in `bindings`.
struct TileLaunch {
  /// Identifies the kernel in a cache.
  std::string fingerprint;
  Bindings bindings;
  /// The extents of the grid and of its tiles. They are arguments, so that one kernel serves many sizes.
  std::vector<ir::Bits> geometry;
  /// How many indices to launch it on.
  std::int64_t indices;
  /// The first so many indices compute a Subdomain's boundaries, which can then be sent while the rest run.
  std::int64_t boundary_indices;
  /// For each output, the size of an element, and the input that it repeats if the kernel does not store it.
  std::vector<std::size_t> output_bytes = {};
  std::vector<std::optional<Slot>> unchanged_inputs = {};
  /// What it loads and stores for each cell, for the profiler.
  std::size_t bytes_per_cell = 0;
};

struct TileKernel {
  ir::Graph kernel;
  TileLaunch launch;
};

/// The part of a grid that one partition computes.
struct Subdomain {
  /// The outermost axis, along which the grid is partitioned.
  std::size_t axis;
  /// They start at a whole coordinate of that axis.
  Span elements;
  /// How many of the first elements, and of the last, the neighbouring partitions need for their halos.
  std::int64_t leading_boundary, trailing_boundary;
};

/// The tiling must have no passes. Each of those is a map with a kernel of its own.
TileKernel tile_kernel(const StepMap& map, const Stencil& stencil, const Tiling& tiling, const Target& target,
                       const std::optional<Subdomain>& subdomain = {});

}  // namespace separatrix::plan
