#pragma once

#include <span>

#include "exec/partition/pieces.hpp"
#include "plan/partition.hpp"

namespace separatrix::exec {

/// What a plan's view comes to, for one shape and one group.
class PlacedView {
 public:
  PlacedView(const Group& group, const plan::View& view, const Shape& shape, std::span<const Operand> slots);

  bool is_replicated() const {
    return kind_ == plan::View::Kind::Whole || kind_ == plan::View::Kind::AllPartials;
  }
  /// Of the array that it is a view of.
  std::size_t whole_size() const;
  /// For a halo, those of the elements that read it.
  const Spans& spans() const { return spans_; }
  /// The elements that it holds, in order.
  std::vector<Span> contents(std::size_t partition) const;
  Shape shape(std::size_t partition) const;
  /// Any kind of input but a scalar or an array.
  std::int64_t measure(plan::LocalInput::Kind input, std::size_t partition) const;

 private:
  /// The rows whose shift lands outside `rows`, among those of a partition.
  Span leaving(Span own, Span rows) const;

  plan::View::Kind kind_;
  ir::EdgeRule edge_;
  Shape shape_;
  std::int64_t stride_;
  std::int64_t distance_;
  Spans rows_, spans_;
};

/// Whether a reduction of such an array can read it where it is.
bool has_whole_blocks(const Group& group, const Shape& shape);

}  // namespace separatrix::exec
