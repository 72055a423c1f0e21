#include "exec/partition/views.hpp"

#include "base/shape.hpp"
#include "plan/reduction.hpp"

namespace separatrix::exec {

namespace {

using ViewKind = plan::View::Kind;

std::int64_t blocks_in(std::int64_t elements) {
  constexpr auto block = static_cast<std::int64_t>(plan::reduction_block);
  return (elements + block - 1) / block;
}

}  // namespace

PlacedView::PlacedView(const Group& group, const plan::View& view, const Shape& shape,
                       std::span<const Operand> slots)
    : kind_(view.kind),
      edge_(view.edge),
      shape_(shape),
      stride_(static_cast<std::int64_t>(stride_of(shape, 0))),
      distance_(view.distance_slot ? ir::from_bits<std::int64_t>(slots[*view.distance_slot].value)
                                   : view.distance),
      rows_(is_replicated() ? Spans(group.size(), Span::of(0, shape[0])) : group.rows(shape[0])) {
  for (const Span& rows : rows_) {
    const Span own = rows.scaled(stride_);
    const Span blocks = {blocks_in(own.first), blocks_in(own.end)};
    switch (kind_) {
      case ViewKind::Whole:
      case ViewKind::Own: spans_.push_back(own); break;
      case ViewKind::Blocks:
        spans_.push_back(Span::of(0, shape.size()).overlap(blocks.scaled(plan::reduction_block)));
        break;
      case ViewKind::Partials:
      case ViewKind::AllPartials: spans_.push_back(blocks.scaled(plan::reduction_lanes)); break;
      case ViewKind::Halo: spans_.push_back(leaving(rows, rows).scaled(stride_)); break;
    }
  }
}

Span PlacedView::leaving(Span own, Span rows) const {
  return own.overlap(distance_ > 0 ? Span{rows.end - distance_, own.end}
                                   : Span{own.first, rows.first - distance_});
}

std::size_t PlacedView::whole_size() const {
  const bool has_partials = kind_ == ViewKind::Partials || kind_ == ViewKind::AllPartials;
  return has_partials ? spans_.back().start() + spans_.back().size() : shape_.size();
}

std::vector<Span> PlacedView::contents(std::size_t partition) const {
  if (kind_ != ViewKind::Halo) return {spans_[partition]};
  const Span rows = leaving(rows_[partition], rows_[partition]).moved(distance_);
  // What lies past a constant edge is never read.
  if (edge_ == ir::EdgeRule::Periodic || edge_ == ir::EdgeRule::Constant) return {rows.scaled(stride_)};
  const auto last = static_cast<std::int64_t>(shape_[0]) - 1;
  std::vector<Span> spans;
  for (std::int64_t row = rows.first; row < rows.end;) {
    const std::int64_t nearest = std::clamp<std::int64_t>(row, 0, last);
    const std::int64_t first = edge_ == ir::EdgeRule::Mirrored ? 2 * nearest - row : nearest;
    const std::int64_t count = row == nearest ? std::min(rows.end, last + 1) - row : 1;
    spans.push_back(Span{first, first + count}.scaled(stride_));
    row += count;
  }
  return spans;
}

Shape PlacedView::shape(std::size_t partition) const {
  if (kind_ > ViewKind::Own) return spans_[partition].size();
  std::vector<std::size_t> extents = extents_of(shape_);
  extents[0] = rows_[partition].size();
  return shape_from(extents);
}

std::int64_t PlacedView::measure(plan::LocalInput::Kind input, std::size_t partition) const {
  using enum plan::LocalInput::Kind;
  const Span own = rows_[partition];
  if (input == FirstElement) return spans_[partition].first;
  if (input == FirstRow) return own.first;
  const bool is_halo = input == HaloStart || input == HaloSize;
  const Span readers = leaving(own, is_halo ? own : Span::of(0, shape_[0])).moved(-own.first).scaled(stride_);
  return input == HaloStart || input == BeyondStart ? readers.first : readers.end - readers.first;
}

bool has_whole_blocks(const Group& group, const Shape& shape) {
  return std::ranges::all_of(group.elements(shape), [&](const Span& span) {
    return span.start() % plan::reduction_block == 0 || span.start() == shape.size();
  });
}

}  // namespace separatrix::exec
