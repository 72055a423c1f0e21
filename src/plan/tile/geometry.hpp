#pragma once

#include <functional>

#include "plan/tile/tiling.hpp"

namespace separatrix::plan {

/// A Triple that is computed on the device, such as a cell's coordinates in its tile.
using Coordinates = std::array<ir::Value, 3>;

Coordinates displaced(Coordinates cell, const Triple& offset);

/// What all the schedules for tiles share. It declares the kernel's parameters, finds where the team's tile
/// lies in the grid, and loads and stores the tile's cells. A tile that passes an end of the grid wraps round
/// it.
class TileGeometry {
 public:
  /// `integer` is the type of all the index arithmetic. If `least_width` is given, the last tile of a row
  /// overlaps the one before it as far as it must to own so many cells.
  TileGeometry(KernelParameters& parameters, const StepMap& map, const Stencil& stencil, const Tiling& tiling,
               ir::Type integer, const std::optional<Subdomain>& subdomain, std::int64_t least_width = 0);

  ir::Builder& kernel() const { return parameters_.kernel(); }
  const StepMap& map() const { return map_; }

  /// Passes a number to the kernel as an argument, so that other sizes of grid need no other kernel.
  ir::Value argument(std::int64_t value);
  const std::vector<ir::Bits>& arguments() const { return arguments_; }

  std::int64_t tile_count() const { return tile_count_; }
  /// The first so many tiles cover a Subdomain's boundaries.
  std::int64_t boundary_tiles() const { return boundary_tiles_; }

  /// How many steps this launch takes.
  ir::Value steps() const { return steps_; }
  /// The tile's extents, with its halo.
  const Coordinates& cells() const { return cells_; }
  /// The grid's extents, and the coordinates in it of the tile's first cell, before wrapping.
  const Coordinates& extents() const { return extents_; }
  const Coordinates& origin() const { return origin_; }
  /// The cells that the tile owns, and stores, start at `halo` and have the extents `owned`.
  const Coordinates& halo() const { return halo_; }
  const Coordinates& owned() const { return owned_; }

  /// Calls `write` for each of the stencil's variants, under the condition that this tile needs that one.
  void for_each_variant(const Stencil& stencil, const std::function<void(const Phases&)>& write) const;

  /// A row of the tile. Its cell x is at position `base + wrapped(start + x, period)` of the grid.
  struct Row {
    ir::Value base, start, period;
    /// The coordinates in the grid of its first cell.
    Coordinates coordinates;
  };
  Row row(ir::Value plane, ir::Value row) const;
  /// The row that lies `offset` from another, along the outer axes. The grid must not be reshaped.
  Row moved(Row row, const Triple& offset) const;
  bool is_reshaped() const { return stencil_.grid.is_reshaped; }
  /// What Row::period will be.
  std::int64_t row_period() const {
    return stencil_.grid.is_reshaped ? stencil_.grid.size : stencil_.grid.extents[last_axis];
  }
  /// The position in the grid of a cell that the tile owns, and that of its neighbour.
  ir::Value position_of(const Coordinates& cell) const;
  ir::Value neighbour_position(const Coordinates& owned_cell, const Triple& offset) const;
  /// The cells along an outer axis, starting from `cell`. The k-th is at `base + (start + k * stride) %
  /// period`.
  struct Column {
    ir::Value base, start, stride, period;
  };
  Column column(const Coordinates& cell, std::size_t axis) const;
  /// `place` modulo `period`.
  ir::Value wrapped(ir::Value place, ir::Value period) const;

  // `input` numbers the inputs of `phases.function`; see Stencil.

  bool is_coordinate(std::size_t input) const;
  /// A coordinate or the position, which are computed and not loaded.
  bool is_place(std::size_t input) const;
  ir::Value load(const Phases& phases, std::size_t input, const Coordinates& cell) const;
  ir::Value load_neighbour(const Phases& phases, std::size_t input, const Coordinates& owned_cell,
                           const Triple& offset) const;
  /// For the cell at position `row.base + along`.
  ir::Value load(const Phases& phases, std::size_t input, const Row& row, ir::Value along) const;
  /// For the cell at a position of the grid. The input must not be a coordinate.
  ir::Value load_at(const Phases& phases, std::size_t input, ir::Value position) const;
  void prefetch(const Phases& phases, std::size_t input, ir::Value position) const;
  /// An input that is the same for every cell. `step` counts from the start of the launch.
  ir::Value uniform_input(const Phases& phases, std::size_t input, ir::Value step) const;

  /// Stores a cell's outputs. The tile must own the cell.
  void store(const Coordinates& cell, const ir::Values& outputs) const;
  void store_at(ir::Value position, std::size_t output, ir::Value value) const;
  /// Whether a cell within the tile's owned extents exists. The last row of a reshaped grid may be
  /// incomplete.
  ir::Value is_stored(const Coordinates& cell) const;
  void store_if_owned(const Coordinates& cell, const ir::Values& outputs) const;
  /// How many cells of a row the tile owns. `first` is the first of them.
  ir::Value owned_in_row(const Coordinates& first) const;

 private:
  /// An offset from an owned cell, or the way back across the grid if the offset would leave it.
  ir::Value wrapped_offset(const Coordinates& owned_cell, std::size_t axis, std::int64_t offset) const;
  ir::Value quotient_of(ir::Value team, ir::Value tiles, std::int64_t count);
  void place_on_axis(std::size_t axis, ir::Value number, ir::Value tiles, std::int64_t useful);
  void place_in_subdomain(const Subdomain& subdomain, ir::Value number, std::int64_t count,
                          std::int64_t useful);
  ir::Value passes_an_edge() const;
  void take_piece(std::size_t axis, ir::Value piece, ir::Value pieces);
  ir::Value within_end(std::size_t axis, ir::Value first, ir::Value end) const;
  ir::Value in_buffer(std::size_t input, ir::Value position) const;

  KernelParameters& parameters_;
  const StepMap& map_;
  const Stencil& stencil_;
  ir::Type integer_;
  std::int64_t least_width_;
  std::vector<ir::Bits> arguments_;
  std::int64_t tile_count_ = 1;
  std::int64_t boundary_tiles_ = 0;
  /// If set, a GPU's tile may wrap round the grid more than once.
  bool is_larger_than_grid_ = false;
  /// Unset if every team has cells to compute.
  std::optional<ir::Value> has_cells_;
  ir::Value steps_, first_step_;
  /// The grid's count of cells, and the position at which storing stops.
  ir::Value size_, stored_end_;
  Coordinates extents_, origin_;
  Coordinates cells_, halo_, owned_;
};

}  // namespace separatrix::plan
