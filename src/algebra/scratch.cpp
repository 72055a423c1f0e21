#include "algebra/scratch.hpp"

#include <algorithm>
#include <bit>

#include "base/scoped_value.hpp"
#include "ir/notation.hpp"

namespace separatrix::ode {
namespace {

// CUDA has a barrier for one warp, and OpenCL has not. Of the two, only CUDA gives shared memory on request.
std::size_t fewest_lanes_with_a_barrier(const plan::Target& target) {
  return target.requestable_shared_bytes > 0 ? static_cast<std::size_t>(target.warp_width) : SIZE_MAX;
}

}  // namespace

// First fit.
std::shared_ptr<const std::size_t> RowAllocator::allocate(std::size_t count) {
  std::erase_if(allocations_, [](const auto& entry) { return entry.second.owner.expired(); });
  std::size_t first = 0;
  for (const auto& [start, allocation] : allocations_) {
    if (first + count <= start) break;
    first = start + allocation.count;
  }
  auto owner = std::make_shared<const std::size_t>(first);
  if (count > 0) allocations_.emplace(first, Allocation{count, owner});
  row_count_ = std::max(row_count_, first + count);
  return owner;
}

Scratch::Scratch(ir::Builder& builder, ir::BufferId buffer, Value rows, const plan::Target& target,
                 std::size_t team, std::size_t members_in_block)
    : builder_(builder),
      buffer_(buffer),
      is_on_chip_(builder.graph().buffers.at(buffer).is_local()),
      lanes_(std::max<std::size_t>(team, 1)),
      narrow_lanes_(std::min(lanes_, fewest_lanes_with_a_barrier(target))),
      members_in_block_(members_in_block),
      is_on_gpu_(target.kind == plan::Target::Kind::Gpu),
      has_ordered_tensor_fma_(target.has_ordered_tensor_fma),
      lane_(builder.constant(row_type(), 0)),
      width_(like(rows, 1)) {
  if (team > 0) {
    if (team > 1) lane_ = cast(builder.index() & (team - 1), row_type());
    first_ = (builder.index() >> std::countr_zero(team)) * rows;
    if (members_in_block == 1) return;
    const std::size_t local_size = builder.graph().buffers.at(buffer).local_size;
    stride_ = is_on_chip_ ? like(lane_, local_size / members_in_block) : rows;
    first_ = place_in_block() * stride_;
    return;
  }
  const Value first_lane = builder.index(ir::Position::FirstInLockstep);
  if (target.kind == plan::Target::Kind::Vector) {
    width_ = builder.index(ir::Position::LastInLockstep) - first_lane + 1;
  } else if (target.kind == plan::Target::Kind::Gpu) {
    width_ = like(rows, target.warp_width);
  }
  const Value lanes_in_earlier_tiles = first_lane & -width_;
  first_ = builder.index() + lanes_in_earlier_tiles * (rows - 1);
}

Value Scratch::position(Value row) const {
  // An unsigned position spares a GPU the instructions that would extend its sign.
  if (is_on_chip_) return cast(members_in_block_ > 1 ? first_ + cast(row, row_type()) : row, ir::Type::U32);
  // A vector's first row plus an offset is multiplied out, so that the accesses to one vector share its
  // address.
  if (row.op() == ir::Op::Add && row.type() == ir::Type::I64 && row.operand(0).op() == ir::Op::Cast)
    return position(row.operand(0)) + row.operand(1) * width_;
  return first_ + cast(row, ir::Type::I64) * width_;
}

void Scratch::store(Value row, Value value) const {
  write([&] { builder_.store(buffer_, position(row), value); });
}

Value Scratch::place_in_block() const {
  return cast((builder_.index() >> std::countr_zero(lanes_)) & (members_in_block_ - 1), row_type());
}

Scratch Scratch::of_member(Value place) const {
  Scratch other = for_one_lane();
  other.first_ = place * stride_;
  return other;
}

Scratch Scratch::for_one_lane() const {
  Scratch alone = *this;
  alone.lanes_ = 1;
  alone.narrow_lanes_ = 1;
  alone.lane_ = like(lane_, 0);
  return alone;
}

void Scratch::narrow(const std::function<void(const Scratch&)>& body) const {
  if (narrow_lanes_ == lanes_) return body(*this);
  Scratch warp = *this;
  warp.lanes_ = narrow_lanes_;
  warp.barrier_scope_ = ir::Scope::Warp;
  spread_once([&] { builder_.when(lane_ < narrow_lanes_, [&] { body(warp); }); });
}

void Scratch::barrier() const {
  if (lanes_ > 1) builder_.barrier(barrier_scope_);
}

// The first barrier lets every lane finish reading what is about to be overwritten.
void Scratch::spread_once(const std::function<void()>& body) const {
  if (lanes_ == 1) return body();
  ensure(!is_spread_, "work is spread over a team twice");
  const ScopedValue spreading(is_spread_, true);
  barrier();
  body();
  barrier();
}

void Scratch::spread(Value count, const std::function<void(Value)>& body) const {
  if (lanes_ == 1) return builder_.for_each(count, body);
  const Value first = cast(lane_, count.type());
  spread_once([&] {
    if (count.constant() && *count.constant() <= lanes_)
      return builder_.when(first < count, [&] { body(first); });
    const auto visit = [&](const Values& k) {
      body(k[0]);
      return Values{k[0] + lanes_};
    };
    builder_.loop(
        {first}, [&](const Values& k) { return k[0] < count; }, visit);
  });
}

void Scratch::write(const std::function<void()>& store) const {
  if (lanes_ == 1 || is_spread_) return store();
  spread_once([&] { builder_.when(lane_ == 0, store); });
}

}  // namespace separatrix::ode
