#include "ode/ensemble_run.hpp"

#include "array/leaves.hpp"
#include "base/stopwatch.hpp"
#include "exec/pacer.hpp"
#include "ode/drivers.hpp"
#include "ode/layout.hpp"

namespace separatrix::ode {

using array::allocate;
using ir::Type;

EnsembleRun::EnsembleRun(const Problem& problem)
    : problem_(problem),
      context_(*problem.extent.context),
      reals_(
          allocate(context_, problem.type, {problem.states + layout::RealRowCount, problem.extent.size()})),
      counts_(allocate(context_, Type::I64, {std::size_t{layout::CountRowCount}, problem.extent.size()})),
      statuses_(allocate(context_, Type::I32, *problem.extent.shape)),
      saved_(
          allocate(context_, problem.type, {problem.states, problem.save_at.size(), problem.extent.size()})),
      slowest_(allocate(context_, Type::I32, 1)),
      kernel_(context_.kernel(problem.key(), [&] { return ensemble_kernel(problem); })) {
  array::fill_bytes(saved_, 0xff);  // A NaN in either precision.
  arguments_.buffers = {reals_.allocation,          counts_.allocation, statuses_.allocation,
                        problem.save_at.allocation, saved_.allocation,  slowest_.allocation};
  arguments_.inputs.resize(layout::InputCount);
  arguments_.inputs[layout::Members] = problem.extent.size();
  arguments_.inputs[layout::MaxSteps] = ir::to_bits(problem.max_steps);
  arguments_.inputs[layout::SaveCount] = problem.save_at.size();
  arguments_.inputs[layout::SaveTimesRise] = ir::to_bits(problem.save_times_rise);
  const std::size_t bytes =
      pass_leaves(arguments_, problem.trace) +
      2 * (array::bytes_of(reals_) + array::bytes_of(counts_) + array::bytes_of(statuses_));
  bytes_per_member_ = bytes / std::max<std::size_t>(problem.extent.size(), 1);
}

std::optional<double> EnsembleRun::launch(std::int64_t first, std::int64_t end, bool starts,
                                          std::int64_t budget) {
  arguments_.inputs[layout::IsFirstLaunch] = ir::to_bits(starts);
  arguments_.inputs[layout::Budget] = ir::to_bits(budget);
  array::fill_bytes(slowest_, 0x7f);  // More than any progress.
  context_.launch(*kernel_, arguments_, first, end,
                  bytes_per_member_ * static_cast<std::size_t>(end - first));
  std::int32_t slowest = 0;
  download(slowest_, &slowest);
  if (slowest > layout::progress_scale) return std::nullopt;
  return static_cast<double>(slowest) / layout::progress_scale;
}

void EnsembleRun::run(const std::function<bool(double)>& progress) {
  const auto members = static_cast<std::int64_t>(problem_.extent.size());
  exec::Pacer pacer(kernel_->cost, context_.backend().speed(problem_.type));
  for (std::int64_t first = 0, end = 0; first < members; first = end) {
    end = first + pacer.members(members - first);
    std::optional<double> slowest;
    do {
      const Stopwatch stopwatch;
      slowest = launch(first, end, !slowest, pacer.steps(end - first));
      pacer.observe(stopwatch.seconds());
      const double done = static_cast<double>(first) + slowest.value_or(1) * static_cast<double>(end - first);
      if (progress && !progress(done / static_cast<double>(members))) {
        launch(end, members, true, 0);  // Those that never ran still need a state and a status.
        return;
      }
    } while (slowest);
  }
}

template <class T>
EnsembleResult<T> EnsembleRun::result() const {
  const Shape& members = *problem_.extent.shape;
  EnsembleResult<T> result{
      .x = {},
      .t = Array<T>(array::row_of(reals_, problem_.states + layout::Time, members)),
      .status = Array<Status>(statuses_),
      .steps = Array<std::int64_t>(array::row_of(counts_, layout::Steps, members)),
      .rejected_steps = Array<std::int64_t>(array::row_of(counts_, layout::RejectedSteps, members)),
      .saved = {}};
  for (std::size_t i = 0; i < problem_.states; ++i) {
    result.x.emplace_back(array::row_of(reals_, i, members));
    result.saved.emplace_back(array::row_of(saved_, i, problem_.save_at.size() * members.size()));
  }
  return result;
}

template EnsembleResult<float> EnsembleRun::result() const;
template EnsembleResult<double> EnsembleRun::result() const;

}  // namespace separatrix::ode
