#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ir/builder.hpp"
#include "plan/target.hpp"

namespace separatrix::ode {

using ir::Value;
using ir::Values;

/// Hands out the rows of a member's memory, while its kernel is written.
class RowAllocator {
 public:
  /// The first of `count` rows, which are reused once the pointer is gone.
  std::shared_ptr<const std::size_t> allocate(std::size_t count);
  std::size_t row_count() const { return row_count_; }

 private:
  struct Allocation {
    std::size_t count;
    std::weak_ptr<const std::size_t> owner;
  };
  /// By their first rows.
  std::map<std::size_t, Allocation> allocations_;
  std::size_t row_count_ = 0;
};

/// The memory of one member, addressed by row, and the lanes that work on it. There are two arrangements.
///
/// - A lane for each member. The lanes that run in lockstep share a tile in which each row is contiguous, so
///   that a GPU's accesses coalesce and a CPU loads whole vectors.
/// - A team of lanes for each member, whose rows are consecutive. Every lane runs the member's scalar code
///   and gets the same values, so the team takes each branch together. Only spread() and spread_once() give
///   the lanes different work.
class Scratch {
 public:
  /// A buffer for a lane for each member must have room for a multiple of this many lanes.
  static constexpr std::size_t lane_multiple = plan::Target::most_in_lockstep;

  /// `rows` is how far apart members are in the buffer. `team` is a power of two, or zero for a lane for each
  /// member. If the kernel has several members in each block, `team` is a warp.
  Scratch(ir::Builder& builder, ir::BufferId buffer, Value rows, const plan::Target& target,
          std::size_t team = 0, std::size_t members_in_block = 1);

  ir::Builder& builder() const { return builder_; }
  /// How many lanes work on the member.
  std::size_t lanes() const { return lanes_; }
  /// Which of them this is, as a row_type().
  Value lane() const { return lane_; }
  /// Rows may be given as i64 or in this type, which is the quickest for the buffer.
  ir::Type row_type() const { return is_on_chip_ ? ir::Type::I32 : ir::Type::I64; }

  Value load(Value row) const { return builder_.load(buffer_, position(row)); }
  void store(Value row, Value value) const;

  /// Runs `body` on every lane, each of which may write what no other reads or writes there. The writes are
  /// ordered with all that comes before and after.
  void spread_once(const std::function<void()>& body) const;
  /// Runs `body` likewise for each number below `count`, in any order and on any lane.
  void spread(Value count, const std::function<void(Value)>& body) const;
  /// Makes a write to any buffer. Outside the two functions above, only one lane of a team does.
  void write(const std::function<void()>& store) const;
  /// Within spread_once(): orders the team's accesses.
  void barrier() const;

  /// How many members have a warp each in this block, with their rows in its shared memory.
  std::size_t members_in_block() const { return members_in_block_; }
  /// Which of those this is, as a row_type().
  Value place_in_block() const;
  /// The memory of the member at a place in the block, as one lane sees it.
  Scratch of_member(Value place) const;

  /// The same memory, for code that write() gives to one lane.
  Scratch for_one_lane() const;
  /// Runs `body` on a team's first warp, whose barriers are the quicker, while the rest wait. It is given the
  /// memory as a team of narrow_lanes().
  void narrow(const std::function<void(const Scratch&)>& body) const;
  std::size_t narrow_lanes() const { return narrow_lanes_; }

  std::shared_ptr<const std::size_t> allocate(std::size_t count) { return rows_.allocate(count); }
  std::size_t row_count() const { return rows_.row_count(); }

  bool is_on_gpu() const { return is_on_gpu_; }
  bool has_ordered_tensor_fma() const { return has_ordered_tensor_fma_; }
  /// How many elements a loop should load before it stores any.
  std::size_t unroll_factor() const { return is_on_gpu_ ? 4 : 1; }

 private:
  Value position(Value row) const;

  ir::Builder& builder_;
  ir::BufferId buffer_;
  bool is_on_chip_;
  std::size_t lanes_, narrow_lanes_;
  std::size_t members_in_block_;
  ir::Scope barrier_scope_ = ir::Scope::Member;
  bool is_on_gpu_, has_ordered_tensor_fma_;
  Value lane_;
  /// How far apart a member's rows are, and where its row 0 is.
  Value width_;
  Value first_;
  /// How far apart the members of a block are.
  Value stride_;
  /// Whether the code that is being written differs between the lanes of a team.
  mutable bool is_spread_ = false;
  RowAllocator rows_;
};

}  // namespace separatrix::ode
