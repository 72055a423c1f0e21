#include "ode/ensemble/run.hpp"

#include <algorithm>
#include <separatrix/expr.hpp>

#include "array/evaluate.hpp"
#include "array/leaves.hpp"
#include "base/stopwatch.hpp"
#include "exec/pacer.hpp"
#include "ode/ensemble/drivers.hpp"

namespace separatrix::ode {

using array::allocate;
using ir::Type;

EnsembleRun::EnsembleRun(Problem problem, Progress progress)
    : problem_(std::move(problem)),
      progress_(std::move(progress)),
      context_(*problem_.extent.context),
      kernel_(context_.kernel(problem_.key(), [&] { return ensemble_kernel(problem_, context_.target()); })),
      reals_(
          allocate(context_, problem_.type, {kernel_->notes[layout::RealRowCount], problem_.extent.size()})),
      counts_(allocate(context_, Type::I64, {kernel_->notes[layout::CountRowCount], problem_.extent.size()})),
      statuses_(allocate(context_, Type::I32, *problem_.extent.shape)),
      saved_(allocate(context_, problem_.type,
                      {problem_.saved_size(), problem_.save_at.size(), problem_.extent.size()})),
      logs_(allocate(context_, problem_.type,
                     {layout::first_log_row(problem_, problem_.watches.size()), problem_.extent.size()})),
      report_(allocate(context_, Type::I32, std::size_t{layout::ReportSize})) {
  for (const array::Storage* storage : {&saved_, &logs_})
    array::fill_bytes(*storage, 0xff);  // A NaN in either precision.
  prepare_arguments();
}

void EnsembleRun::prepare_arguments() {
  arguments_.buffers.assign(layout::BufferCount, context_.allocate(0, 1));
  arguments_.buffers[layout::SaveTimes] = problem_.save_at.allocation;
  arguments_.buffers[layout::StopTimes] = problem_.stop_at.allocation;
  arguments_.buffers[layout::Report] = report_.allocation;
  std::vector<ir::Bits>& inputs = arguments_.inputs;
  inputs.resize(layout::InputCount);
  inputs[layout::Members] = problem_.extent.size();
  inputs[layout::MaxSteps] = ir::to_bits(problem_.max_steps);
  inputs[layout::SaveCount] = problem_.save_at.size();
  inputs[layout::SaveTimesRise] = ir::to_bits(problem_.save_times_rise);
  inputs[layout::StopCount] = problem_.stop_at.size();
  inputs[layout::Seed] = problem_.seed;
  inputs[layout::FirstMember] = problem_.first_member;
  const std::size_t bytes =
      pass_leaves(arguments_, problem_.trace) +
      2 * (array::bytes_of(reals_) + array::bytes_of(counts_) + array::bytes_of(statuses_));
  bytes_per_member_ = bytes / std::max<std::size_t>(problem_.extent.size(), 1);

  const std::vector<ir::Bits>& notes = kernel_->notes;
  if (notes[layout::ScratchRowCount] == 0) return;
  std::vector<ir::Bits> table = {notes[layout::ScratchRowCount], notes[layout::WordRowCount]};
  table.insert(table.end(), inputs.begin() + layout::InputCount, inputs.end());
  table.insert(table.end(), notes.begin() + layout::TableNotes, notes.end());
  inputs.resize(layout::InputCount);
  arguments_.buffers[layout::Table] =
      upload(detail::Access::device(context_), detail::ElementType::UInt64, table.data(), table.size())
          .allocation;
}

void EnsembleRun::make_room(std::int64_t lanes) {
  if (lanes <= room_) return;
  room_ = lanes;
  const std::size_t padded = (static_cast<std::size_t>(lanes) + Scratch::lane_multiple - 1) /
                             Scratch::lane_multiple * Scratch::lane_multiple;
  const auto renew = [&](layout::Buffer buffer, std::size_t rows, Type type) {
    arguments_.buffers[buffer].reset();
    arguments_.buffers[buffer] = context_.allocate(rows * padded, size_of(type));
    // A CPU computes on idle lanes too, and stray denormals there would slow it.
    if (rows > 1 && !context_.info().is_gpu)
      context_.backend().fill(arguments_.buffers[buffer]->at(), 0, rows * padded * size_of(type));
  };
  renew(layout::Listed, 1, Type::I32);
  renew(layout::Remaining, 1, Type::I32);
  renew(layout::Scratch, kernel_->notes[layout::ScratchRowCount], problem_.type);
  renew(layout::Words, kernel_->notes[layout::WordRowCount], Type::U64);
}

EnsembleRun::Report EnsembleRun::launch(layout::Launch kind, std::int64_t first, std::int64_t count,
                                        std::int64_t budget) {
  make_room(count);
  std::swap(arguments_.buffers[layout::Listed], arguments_.buffers[layout::Remaining]);
  exec::Arguments arguments = arguments_;
  arguments.buffers[layout::Reals] = reals_.allocation;
  arguments.buffers[layout::Counts] = counts_.allocation;
  arguments.buffers[layout::Statuses] = statuses_.allocation;
  arguments.buffers[layout::Saved] = saved_.allocation;
  arguments.buffers[layout::Logs] = logs_.allocation;
  arguments.inputs[layout::Kind] = static_cast<ir::Bits>(kind);
  arguments.inputs[layout::First] = ir::to_bits(first);
  arguments.inputs[layout::Budget] = ir::to_bits(std::min(budget, longest_launch.value_or(budget)));
  // With no more members than lanes, there is nothing to give an idle one.
  arguments.inputs[layout::MayYield] =
      ir::to_bits(count > context_.target().units * (context_.info().is_gpu ? 128 : 32));
  array::fill_bytes(report_, 0);
  context_.launch(*kernel_, arguments, 0, count, bytes_per_member_ * static_cast<std::size_t>(count));
  std::array<std::int32_t, layout::ReportSize> report{};
  download(report_, report.data());
  return {report[layout::RemainingCount],
          1 + static_cast<double>(report[layout::Slowest]) / layout::progress_scale};
}

bool EnsembleRun::run(bool takes_steps) {
  for (array::Storage* storage : memory()) array::make_exclusive(*storage);
  const std::vector<ir::Bits>& notes = kernel_->notes;
  plan::Cost cost = kernel_->cost;
  const int work = static_cast<int>(std::min<ir::Bits>(notes[layout::Work], 1 << 30));
  if (work > 2 * cost.work) cost = {work, work};
  exec::Pacer pacer(cost, context_.backend().speed(problem_.type));
  const std::size_t scratch_bytes = std::min<std::size_t>(context_.info().largest_array_bytes / 8,
                                                          context_.info().is_gpu ? 8UL << 30 : 256 << 20);
  const auto most_lanes = static_cast<std::int64_t>(std::max<std::size_t>(
      scratch_bytes / (8 * (1 + notes[layout::ScratchRowCount] + notes[layout::WordRowCount])), 64));
  const auto members = static_cast<std::int64_t>(problem_.extent.size());
  // A long step must not leave too few members in a launch to fill the device.
  const std::int64_t fewest_lanes = context_.target().units * (context_.info().is_gpu ? 512 : 64);
  bool goes_on = true;
  for (std::int64_t first = 0, slice = 0; first < members; first += slice) {
    slice = std::min({std::max(pacer.members(members - first), fewest_lanes), members - first, most_lanes});
    const layout::Launch kind = first < started_ ? layout::Launch::Continue : layout::Launch::Start;
    if (first < started_) slice = std::min(slice, started_ - first);
    started_ = std::max(started_, first + slice);
    // Those that will never run still need a state and a status.
    if (!goes_on || !takes_steps) {
      if (kind == layout::Launch::Start) launch(kind, first, slice, 0);
      continue;
    }
    Report report = {slice, 0};
    for (layout::Launch next = kind; goes_on && report.remaining > 0; next = layout::Launch::Listed) {
      const Stopwatch stopwatch;
      report = launch(next, first, report.remaining, pacer.steps(report.remaining));
      pacer.observe(stopwatch.seconds());
      const double done =
          static_cast<double>(first + slice) - (1 - report.slowest) * static_cast<double>(report.remaining);
      goes_on = !progress_ || progress_(done / static_cast<double>(members));
    }
  }
  return goes_on;
}

void EnsembleRun::solve() {
  if (run(true)) return;
  const Expr<int> status(read(statuses_));
  statuses_ = array::evaluate(
      select(status == static_cast<int>(Status::Running), static_cast<int>(Status::Cancelled), status)
          .term());
}

void EnsembleRun::start() { run(false); }

void EnsembleRun::advance(double time) {
  arguments_.inputs[layout::PauseTime] = encode(problem_.type, time);
  if (run(true)) arguments_.inputs[layout::IsChanged] = 0;
}

void EnsembleRun::set(std::size_t element, const detail::Term& value) {
  if (!problem_.sensitivities.empty())
    refuse(
        "EnsembleSolver::set: the sensitivities of a value set by hand are unknown; change it in an event or "
        "at a stop");
  const Expr<bool> is_running = Expr<int>(read(statuses_)) == static_cast<int>(Status::Running);
  const array::Storage values =
      array::evaluate(detail::apply<"select">(is_running.term(), value, read(reals(element))));
  array::make_exclusive(reals_);
  array::copy_elements(reals(element), values);
  arguments_.inputs[layout::IsChanged] = 1;
}

array::Storage EnsembleRun::saved(std::size_t element) const {
  return array::row_of(saved_, element, problem_.save_at.size() * problem_.extent.size());
}

array::Storage EnsembleRun::log(std::size_t watch, std::size_t column) const {
  const std::size_t length = problem_.watches[watch].log_length;
  const std::size_t members = problem_.extent.size();
  return {logs_.type, logs_.allocation, (layout::first_log_row(problem_, watch) + column * length) * members,
          length * members};
}

}  // namespace separatrix::ode
