#include "batch/block_product.hpp"

#include <algorithm>
#include <array>

#include "dynamics/edge_tables.hpp"
#include "ir/notation.hpp"

namespace separatrix::ode {
namespace {

/// A warp's lanes take the targets of one slice, for so many members.
constexpr std::size_t members_across_lanes = 2;

/// Runs `write_task` for each number below `count`, on the block's warps.
void share_among_warps(const Scratch& scratch, std::size_t count,
                       const std::function<void(Value)>& write_task) {
  ir::Builder& builder = scratch.builder();
  const std::size_t warps = scratch.members_in_block();
  // A small matrix has fewer tasks than the block has warps. Blocks give them to different warps, since each
  // of a multiprocessor's schedulers has its own.
  const Value block = cast(builder.index() / (warps * scratch.lanes()), scratch.row_type());
  const Value first_task = (scratch.place_in_block() + block * count) & (warps - 1);
  builder.barrier();
  builder.loop(
      {first_task}, [&](const Values& task) { return task[0] < count; },
      [&](const Values& task) {
        write_task(task[0]);
        return Values{task[0] + warps};
      });
  builder.barrier();
}

/// One slice of the targets for all the members, on the tensor cores. The rows of their matrices are targets,
/// the columns are members, and the inner index is the source.
void write_slice_on_tensor_cores(const EdgeRoutine& routine, Value slice) {
  constexpr std::size_t fragments_in_slice = slice_height / fragment_height;
  const KeptSum& sum = routine.sum;
  const Scratch& scratch = routine.frame.scratch;
  ir::Builder& builder = scratch.builder();
  const Value row = scratch.lane() / fragment_width;
  const Value inner = scratch.lane() & (fragment_width - 1);
  // The columns past the block's members repeat those, and are not stored.
  const Scratch member = scratch.of_member(row & (scratch.members_in_block() - 1));
  const Value vector = routine.frame.arguments[0];
  const std::size_t padding = fragment_padding(sum.sources);
  const std::size_t columns = padding + sum.sources;
  const Value first_entry = cast(slice, ir::Type::I64) * (slice_height * columns) +
                            cast(scratch.lane(), ir::Type::I64) + in_whole_slices(sum.targets) * sum.sources;

  // Adds `count` columns of the padded matrix, from the column `first` on.
  const auto add_columns = [&](Value first, std::size_t count, Values sums) {
    const Value entry = first_entry + cast(first, ir::Type::I64) * slice_height;
    const Value source = first + inner - padding;
    for (std::size_t k = 0; k < count; k += fragment_width) {
      const bool is_padded = padding > 0 && k == 0;
      const Value element = is_padded ? select(source < 0, 0, member.load(vector + at_least(source, 0)))
                                      : member.load(vector + source + k);
      for (std::size_t part = 0; part < fragments_in_slice; ++part) {
        const std::size_t offset = k * slice_height + part * fragment_height * fragment_width;
        const Value weight = routine.leaves.at(sum.numbers_leaf, entry + offset);
        const Value factors = builder.apply(ir::Op::TensorFactors, {weight, element});
        const std::array operands = {factors, sums[2 * part], sums[2 * part + 1]};
        sums[2 * part] = builder.apply(ir::Op::TensorFmaEven, operands);
        sums[2 * part + 1] = builder.apply(ir::Op::TensorFmaOdd, operands);
      }
    }
    return sums;
  };
  // The products of a sum wait for each other, so many loads are issued ahead of them.
  constexpr std::size_t unrolled = 20 * fragment_width;
  Values sums(2 * fragments_in_slice, builder.constant(ir::Type::F64, 0));
  sums = builder.repeat(like(slice, columns / unrolled), sums, [&](Value trip, const Values& so_far) {
    builder.mark_hot();
    return add_columns(trip * unrolled, unrolled, so_far);
  });
  sums = add_columns(like(slice, columns - columns % unrolled), columns % unrolled, sums);

  for (std::size_t k = 0; k < sums.size(); ++k) {
    const Value target = slice * slice_height + row + k / 2 * fragment_height;
    const Value place = 2 * inner + k % 2;
    builder.when((target < sum.targets) & (place < scratch.members_in_block()),
                 [&] { scratch.of_member(place).store(routine.frame.arguments[2] + target, sums[k]); });
  }
}

/// A task is what one warp sums at a time: some slices of the targets, for some of the members.
class BlockProduct {
 public:
  explicit BlockProduct(const EdgeRoutine& routine)
      : routine_(routine),
        sum_(routine.sum),
        scratch_(routine.frame.scratch),
        builder_(scratch_.builder()),
        slices_(in_whole_slices(sum_.targets) / slice_height) {
    ensure(scratch_.lanes() == members_across_lanes * slice_height, "a warp does not match the slices");
    // More sums on a lane need fewer loads, but at least half the warps must work, or all wait on latency.
    constexpr std::size_t most_slices = 5;
    const std::size_t warps = scratch_.members_in_block();
    members_on_lane_ = std::min<std::size_t>(warps / members_across_lanes, 2);
    const std::size_t member_groups = warps / (members_across_lanes * members_on_lane_);
    const std::size_t wanted = std::max((slices_ + most_slices - 1) / most_slices, warps / 2 / member_groups);
    slices_in_task_ = (slices_ + wanted - 1) / wanted;
    slice_groups_ = (slices_ + slices_in_task_ - 1) / slices_in_task_;
  }

  void write() const {
    const std::size_t warps = scratch_.members_in_block();
    const std::size_t members_in_task = members_across_lanes * members_on_lane_;
    const std::size_t member_groups = warps / members_in_task;
    share_among_warps(scratch_, slice_groups_ * member_groups, [&](Value task) {
      write_task(task / member_groups * slices_in_task_, (task & (member_groups - 1)) * members_in_task);
    });
  }

 private:
  // The last task may overlap the one before it, and stores only what is its own.
  void write_task(Value first_own_slice, Value first_member) const {
    const Value first_slice = at_most(first_own_slice, slices_ - slices_in_task_);
    const Value within_slice = scratch_.lane() / members_across_lanes;
    const Value own_member = first_member + (scratch_.lane() & (members_across_lanes - 1));
    std::vector<Scratch> members;
    while (members.size() < members_on_lane_)
      members.push_back(scratch_.of_member(own_member + members_across_lanes * members.size()));
    const std::size_t slice_size = slice_height * sum_.sources;
    const Value first_entry =
        cast(first_slice, ir::Type::I64) * slice_size + cast(within_slice, ir::Type::I64);

    const auto add_sources = [&](Value source, std::size_t count, Values sums) {
      const Value entry = first_entry + cast(source, ir::Type::I64) * slice_height;
      for (std::size_t k = 0; k < count; ++k) {
        Values elements;
        for (const Scratch& member : members)
          elements.push_back(member.load(routine_.frame.arguments[0] + source + k));
        for (std::size_t slice = 0; slice < slices_in_task_; ++slice) {
          const Value weight =
              routine_.leaves.at(sum_.numbers_leaf, entry + (slice * slice_size + k * slice_height));
          for (std::size_t m = 0; m < members.size(); ++m) {
            Value& sum = sums[slice * members.size() + m];
            sum = fma(weight, elements[m], sum);
          }
        }
      }
      return sums;
    };
    constexpr std::size_t unrolled = 4;
    const std::size_t rest = sum_.sources % unrolled;
    Values sums(slices_in_task_ * members.size(), builder_.constant(sum_.accumulate.inputs.back(), 0));
    sums = builder_.repeat(like(first_slice, sum_.sources / unrolled), sums,
                           [&](Value trip, const Values& so_far) {
                             builder_.mark_hot();
                             return add_sources(trip * unrolled, unrolled, so_far);
                           });
    sums = add_sources(like(first_slice, sum_.sources - rest), rest, sums);

    for (std::size_t slice = 0; slice < slices_in_task_; ++slice) {
      const Value target = (first_slice + slice) * slice_height + within_slice;
      builder_.when((first_slice + slice >= first_own_slice) & (target < sum_.targets), [&] {
        for (std::size_t m = 0; m < members.size(); ++m)
          members[m].store(routine_.frame.arguments[2] + target, sums[slice * members.size() + m]);
      });
    }
  }

  const EdgeRoutine& routine_;
  const KeptSum& sum_;
  const Scratch& scratch_;
  ir::Builder& builder_;
  std::size_t slices_;
  std::size_t slice_groups_ = 0, slices_in_task_ = 0, members_on_lane_ = 0;
};

}  // namespace

void write_block_product(const EdgeRoutine& routine) {
  const Scratch& scratch = routine.frame.scratch;
  if (!scratch.has_ordered_tensor_fma() || routine.sum.accumulate.inputs.back() != ir::Type::F64)
    return BlockProduct(routine).write();
  share_among_warps(scratch, in_whole_slices(routine.sum.targets) / slice_height,
                    [&](Value slice) { write_slice_on_tensor_cores(routine, slice); });
}

}  // namespace separatrix::ode
