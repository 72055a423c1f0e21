#include "plan/tile/geometry.hpp"

#include "ir/notation.hpp"
#include "plan/invariant_divisor.hpp"

namespace separatrix::plan {

using namespace ir;

Coordinates displaced(Coordinates cell, const Triple& offset) {
  for (std::size_t axis = 0; axis <= last_axis; ++axis) cell.at(axis) = cell.at(axis) + offset.at(axis);
  return cell;
}

TileGeometry::TileGeometry(KernelParameters& parameters, const StepMap& map, const Stencil& stencil,
                           const Tiling& tiling, Type integer, const std::optional<Subdomain>& subdomain,
                           std::int64_t least_width)
    : parameters_(parameters), map_(map), stencil_(stencil), integer_(integer), least_width_(least_width) {
  const Grid& grid = stencil.grid;
  for (const Id output : map.graph.function.outputs)
    kernel().buffer(stored_type(map.graph.function[output].type), true);
  for (const StepMap::Table& table : map.tables)
    parameters.buffer(table.input, {map.graph.function.inputs[table.input], false});
  steps_ = kernel().input(Type::I32);
  first_step_ = kernel().input(Type::I64);
  size_ = argument(grid.size);
  stored_end_ = subdomain ? argument(subdomain->elements.end) : size_;

  // The team's number is split into the tile's number along each axis, from the last axis to the first.
  Value rest = cast(kernel().index(Position::Team), Type::U32);
  // Where tiles at an edge are cut into pieces, the number of the piece varies fastest.
  const bool has_pieces = tiling.is_streamed_with_halo() && stencil.at_edges;
  Value pieces;
  Value piece;
  if (has_pieces) {
    pieces = argument(tiling.pieces_at_edges);
    const Value tile = quotient_of(rest, cast(pieces, Type::U32), tiling.pieces_at_edges);
    piece = cast(rest, integer) - cast(tile, integer) * pieces;
    rest = tile;
    tile_count_ = tiling.pieces_at_edges;
  }
  std::int64_t span_in_memory = 0;
  for (std::size_t axis = last_axis + 1; axis-- > 0;) {
    const std::int64_t extent = grid.extents.at(axis);
    const std::int64_t cells = tiling.cells.at(axis);
    const std::int64_t useful = cells - tiling.depth * stencil.halo_per_step(axis);
    const bool is_partitioned = subdomain && subdomain->axis == axis;
    const std::int64_t covered =
        is_partitioned ? (subdomain->elements.end - subdomain->elements.first - 1) / grid.stride(axis) + 1
                       : extent;
    const std::int64_t count = divide_up(covered, useful);
    tile_count_ *= count;

    const bool is_absent = extent == 1 && cells == 1;
    if (!is_absent) span_in_memory += cells * grid.stride(axis);
    const std::int64_t reach = tiling.walks_columns() ? cells - useful : cells;
    if (grid.is_reshaped ? span_in_memory > grid.size : reach > extent) is_larger_than_grid_ = true;
    if (is_absent) {
      extents_.at(axis) = cells_.at(axis) = owned_.at(axis) = kernel().constant(integer, 1);
      halo_.at(axis) = origin_.at(axis) = kernel().constant(integer, 0);
      continue;
    }

    // Where a GPU's threads divide an axis among them, its extent is part of the kernel.
    const bool is_constant = volume(tiling.block) > 0 && tiling.streamed_axis != axis;
    extents_.at(axis) = argument(extent);
    cells_.at(axis) = is_constant ? kernel().constant(integer, cells) : argument(cells);
    halo_.at(axis) = argument(tiling.depth * stencil.before.at(axis));
    const Value tiles = cast(argument(count), Type::U32);
    const bool is_outermost = axis == 0 || grid.stride(axis - 1) == volume(grid.extents);
    const Value quotient = is_outermost ? like(rest, 0) : quotient_of(rest, tiles, count);
    const Value number = rest - quotient * tiles;
    rest = quotient;
    if (is_partitioned) {
      place_in_subdomain(*subdomain, cast(number, integer), count, useful);
    } else {
      place_on_axis(axis, number, tiles, useful);
    }
  }
  if (has_pieces) take_piece(tiling.streamed_axis.value(), piece, pieces);
}

// Every tile has a team for each piece. If it is clear of the edges, the first takes it whole.
void TileGeometry::take_piece(std::size_t axis, Value piece, Value pieces) {
  const Value whole = owned_.at(axis);
  const Value height = select(passes_an_edge(), (whole + pieces - 1) / pieces, whole);
  const Value skipped = piece * height;
  origin_.at(axis) = origin_.at(axis) + skipped;
  owned_.at(axis) = at_most(whole - skipped, height);
  cells_.at(axis) = cells_.at(axis) - (whole - owned_.at(axis));
  has_cells_ = skipped < whole;
}

// A GPU takes some thirty instructions to divide integers, which matters to a thread that has only one cell.
Value TileGeometry::quotient_of(Value team, Value tiles, std::int64_t count) {
  if (integer_ == Type::I64) return team / tiles;
  const InvariantDivisor divisor(static_cast<Bits>(count));
  const Value multiplier = bits_of(argument(static_cast<std::int32_t>(divisor.multiplier)));
  const Value shift = argument(static_cast<std::int64_t>(divisor.shift));
  return cast(cast(team, Type::U64) * cast(multiplier, Type::U64) >> cast(shift, Type::U64), Type::U32);
}

// The tiles at the two ends may run the slower variant, so they start first: number 0 is the last, and 1 the
// first.
void TileGeometry::place_on_axis(std::size_t axis, Value number, Value tiles, std::int64_t useful) {
  const Value width = argument(useful);
  const Value first =
      within_end(axis, cast(select(number == 0, tiles, number) - 1, integer_) * width, extents_.at(axis));
  origin_.at(axis) = first - halo_.at(axis);
  owned_.at(axis) = at_most(extents_.at(axis) - first, width);
}

// A slab is the tiles that have one number along the partitioned axis. The numbers are rotated, so that the
// slabs of the trailing boundary come first, then those of the leading boundary, and then the rest.
void TileGeometry::place_in_subdomain(const Subdomain& subdomain, Value number, std::int64_t count,
                                      std::int64_t useful) {
  const std::size_t axis = subdomain.axis;
  const std::int64_t stride = stencil_.grid.stride(axis);
  const std::int64_t slab = useful * stride;
  const Span own = subdomain.elements;
  const std::int64_t leading_slabs = divide_up(subdomain.leading_boundary, slab);
  const std::int64_t before_trailing =
      std::max<std::int64_t>(own.end - own.first - subdomain.trailing_boundary, 0);
  const std::int64_t trailing_slabs = subdomain.trailing_boundary == 0 ? 0 : count - before_trailing / slab;
  boundary_tiles_ = tile_count_ / count * std::min(leading_slabs + trailing_slabs, count);

  const Value width = argument(useful);
  const Value rotated = number - argument(trailing_slabs);
  const Value slab_number = select(rotated < 0, rotated + argument(count), rotated);
  const Value start = argument(own.first / stride);
  const Value end = argument(divide_up(own.end, stride));
  const Value first = within_end(axis, start + slab_number * width, end);
  origin_.at(axis) = first - halo_.at(axis);
  owned_.at(axis) = at_most(end - first, width);
}

// Both of two overlapping tiles store the same bits.
Value TileGeometry::within_end(std::size_t axis, Value first, Value end) const {
  return axis == last_axis && least_width_ > 0 ? at_most(first, end - least_width_) : first;
}

Value TileGeometry::argument(std::int64_t value) {
  arguments_.push_back(encode(integer_, value));
  return kernel().input(integer_);
}

Value TileGeometry::passes_an_edge() const {
  Value passes = kernel().constant(Type::Bool, false);
  for (std::size_t axis = 0; axis <= last_axis; ++axis) {
    if (stencil_.has_edges.at(axis))
      passes = passes | (origin_.at(axis) < 0) | (origin_.at(axis) + cells_.at(axis) > extents_.at(axis));
  }
  return passes;
}

void TileGeometry::for_each_variant(const Stencil& stencil,
                                    const std::function<void(const Phases&)>& write) const {
  if (!stencil.at_edges) return write(stencil.interior);
  const Value is_at_edge = passes_an_edge();
  const Value has_cells = has_cells_.value_or(kernel().constant(Type::Bool, true));
  kernel().when(has_cells & !is_at_edge, [&] { write(stencil.interior); });
  kernel().when(has_cells & is_at_edge, [&] { write(*stencil.at_edges); });
}

Value TileGeometry::wrapped(Value place, Value period) const {
  const auto remainder = [&] { return Values{place - place / period * period}; };
  if (integer_ == Type::I64) {
    // A branch costs a CPU little, and lets one kernel serve grids that are smaller than a tile.
    place = kernel().branch((place < -period) | (place - period >= period), {place}, remainder)[0];
  } else if (is_larger_than_grid_) {
    place = remainder()[0];
  }
  return select(place < 0, place + period, select(place >= period, place - period, place));
}

TileGeometry::Row TileGeometry::row(Value plane, Value row) const {
  const Coordinates at = {origin_[0] + plane, origin_[1] + row, origin_[last_axis]};
  if (stencil_.grid.is_reshaped)
    return {like(row, 0), wrapped((at[0] * extents_[1] + at[1]) * extents_[2] + at[2], size_), size_, at};
  const Coordinates real = {wrapped(at[0], extents_[0]), wrapped(at[1], extents_[1]),
                            wrapped(at[2], extents_[2])};
  return {(real[0] * extents_[1] + real[1]) * extents_[2], real[2], extents_[2], real};
}

TileGeometry::Row TileGeometry::moved(Row row, const Triple& offset) const {
  for (std::size_t axis = 0; axis < last_axis; ++axis) {
    if (offset.at(axis) == 0) continue;
    const Value extent = extents_.at(axis);
    const Value remainder = offset.at(axis) - offset.at(axis) / extent * extent;
    const Value place = row.coordinates.at(axis) + select(remainder < 0, remainder + extent, remainder);
    row.coordinates.at(axis) = select(place >= extent, place - extent, place);
  }
  row.base = row.coordinates[0] * (extents_[1] * extents_[2]) + row.coordinates[1] * extents_[2];
  return row;
}

Value TileGeometry::load(const Phases& phases, std::size_t input, const Row& row, Value along) const {
  if (!is_coordinate(input))
    return load_at(phases, input, row.base + (along.type() == integer_ ? along : cast(along, integer_)));
  const std::size_t axis = input - map_.graph.sources.size();
  return cast(axis == last_axis ? along : row.coordinates.at(axis), Type::I32);
}

Value TileGeometry::load_at(const Phases& phases, std::size_t input, Value position) const {
  position = in_buffer(input, position);
  if (map_.graph.sources[input].kind == Source::Kind::Index) return position;
  return parameters_.load(static_cast<Slot>(input), phases.function.inputs[input], position);
}

Value TileGeometry::in_buffer(std::size_t input, Value position) const {
  const Source& source = map_.graph.sources[input];
  if (integer_ != Type::I64) position = cast(position, Type::I64);
  const bool has_start = source.kind != Source::Kind::Index && source.detail != 0;
  return has_start ? parameters_.start(static_cast<Slot>(input)) + position : position;
}

bool TileGeometry::is_coordinate(std::size_t input) const { return input >= map_.graph.sources.size(); }

bool TileGeometry::is_place(std::size_t input) const {
  return is_coordinate(input) || map_.graph.sources[input].kind == Source::Kind::Index;
}

TileGeometry::Column TileGeometry::column(const Coordinates& cell, std::size_t axis) const {
  const Row line = row(cell[0], cell[1]);
  const Value position = line.base + wrapped(line.start + cell[2], line.period);
  const Value stride = axis == 0 ? extents_[1] * extents_[2] : extents_[2];
  if (stencil_.grid.is_reshaped) return {like(position, 0), position, stride, size_};
  const Value period = stride * extents_.at(axis);
  const Value base = axis == 0 ? like(position, 0) : line.coordinates[0] * period;
  return {base, position - base, stride, period};
}

void TileGeometry::prefetch(const Phases& phases, std::size_t input, Value position) const {
  if (map_.graph.sources[input].kind != Source::Kind::Index)
    parameters_.prefetch(static_cast<Slot>(input), phases.function.inputs[input], in_buffer(input, position));
}

Value TileGeometry::load(const Phases& phases, std::size_t input, const Coordinates& cell) const {
  const Row line = row(cell[0], cell[1]);
  return load(phases, input, line, wrapped(line.start + cell[2], line.period));
}

Value TileGeometry::uniform_input(const Phases& phases, std::size_t input, Value step) const {
  const std::size_t step_number = map_.fields;
  const std::size_t first_extent = map_.graph.sources.size() + extents_.size();
  if (input == step_number) return first_step_ + cast(step, Type::I64);
  if (input >= first_extent) return cast(extents_.at(input - first_extent), Type::I32);
  return parameters_.input({Binding::Kind::Value, static_cast<Slot>(input)}, phases.function.inputs[input]);
}

Value TileGeometry::position_of(const Coordinates& cell) const {
  return ((origin_[0] + cell[0]) * extents_[1] + origin_[1] + cell[1]) * extents_[2] + origin_[2] + cell[2];
}

Value TileGeometry::wrapped_offset(const Coordinates& owned_cell, std::size_t axis,
                                   std::int64_t offset) const {
  const Value place = origin_.at(axis) + owned_cell.at(axis);
  const Value extent = extents_.at(axis);
  if (offset == 0) return like(place, 0);
  if (is_larger_than_grid_) return wrapped(place + offset, extent) - place;
  return offset > 0 ? select(place >= extent - offset, offset - extent, offset)
                    : select(place < -offset, offset + extent, offset);
}

Value TileGeometry::neighbour_position(const Coordinates& owned_cell, const Triple& offset) const {
  if (stencil_.grid.is_reshaped) return wrapped(position_of(displaced(owned_cell, offset)), size_);
  const Coordinates strides = {extents_[1] * extents_[2], extents_[2], like(size_, 1)};
  Value position = position_of(owned_cell);
  for (std::size_t axis = 0; axis <= last_axis; ++axis) {
    if (offset.at(axis) != 0)
      position = position + wrapped_offset(owned_cell, axis, offset.at(axis)) * strides.at(axis);
  }
  return position;
}

Value TileGeometry::load_neighbour(const Phases& phases, std::size_t input, const Coordinates& owned_cell,
                                   const Triple& offset) const {
  if (!is_coordinate(input)) return load_at(phases, input, neighbour_position(owned_cell, offset));
  if (stencil_.grid.is_reshaped) return load(phases, input, displaced(owned_cell, offset));
  const std::size_t axis = input - map_.graph.sources.size();
  return cast(origin_.at(axis) + owned_cell.at(axis) + wrapped_offset(owned_cell, axis, offset.at(axis)),
              Type::I32);
}

Value TileGeometry::is_stored(const Coordinates& cell) const {
  return stencil_.grid.is_reshaped ? position_of(cell) < stored_end_ : kernel().constant(Type::Bool, true);
}

Value TileGeometry::owned_in_row(const Coordinates& first) const {
  return stencil_.grid.is_reshaped ? at_most(owned_[2], stored_end_ - position_of(first)) : owned_[2];
}

void TileGeometry::store_if_owned(const Coordinates& cell, const Values& outputs) const {
  // As unsigned numbers, negative differences are large, so one comparison tests both ends.
  const auto is_owned_along = [&](std::size_t axis) {
    return bits_of(cell.at(axis) - halo_.at(axis)) < bits_of(owned_.at(axis));
  };
  Value is_owned = is_owned_along(0) & is_owned_along(1) & is_owned_along(2);
  if (stencil_.grid.is_reshaped) is_owned = is_owned & is_stored(cell);
  kernel().when(is_owned, [&] { store(cell, outputs); });
}

void TileGeometry::store(const Coordinates& cell, const Values& outputs) const {
  for (std::size_t output = 0; output < outputs.size(); ++output)
    store_at(position_of(cell), output, outputs[output]);
}

void TileGeometry::store_at(Value position, std::size_t output, Value value) const {
  if (integer_ != Type::I64) position = cast(position, Type::I64);
  kernel().store(static_cast<BufferId>(output), position, converted(value, stored_type(value.type())));
}

}  // namespace separatrix::plan
