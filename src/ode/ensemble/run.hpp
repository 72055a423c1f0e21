#pragma once

#include <functional>
#include <optional>

#include "ode/ensemble/layout.hpp"

namespace separatrix::ode {

/// The memory and the kernel of one solve.
class EnsembleRun {
 public:
  using Progress = std::function<bool(double)>;

  explicit EnsembleRun(Problem problem, Progress progress = {});

  const Problem& problem() const { return problem_; }

  /// If set, no launch takes more steps than this. For tests.
  std::optional<std::int64_t> longest_launch;

  /// Runs every member to its end, in launches of bounded duration, unless the progress function cancels.
  void solve();

  /// While the progress function runs: all that is needed to go on from here, on any device.
  std::string snapshot();
  /// Before solve(). Returns false, and changes nothing, if the snapshot is of another kernel.
  bool restore(std::string_view snapshot);

  /// For a problem that can pause. It takes one step if `time` is NaN.
  void start();
  void advance(double time);
  /// Sets one element of the vector of each running member.
  void set(std::size_t element, const detail::Term& value);

  /// They share the run's memory, which is copied before it is written again.
  array::Storage reals(std::size_t row) const { return array::row_of(reals_, row, *problem_.extent.shape); }
  array::Storage counts(std::size_t row) const { return array::row_of(counts_, row, *problem_.extent.shape); }
  const array::Storage& statuses() const { return statuses_; }
  array::Storage saved(std::size_t element) const;
  /// One of a watch's logs.
  array::Storage log(std::size_t watch, std::size_t column) const;

 private:
  struct Report {
    std::int64_t remaining;
    /// The fraction of its interval that the slowest of them has covered.
    double slowest;
  };

  void prepare_arguments();
  /// Returns false if it was cancelled.
  bool run(bool takes_steps);
  Report launch(layout::Launch kind, std::int64_t first, std::int64_t count, std::int64_t budget);
  void make_room(std::int64_t lanes);
  std::array<array::Storage*, 5> memory() { return {&reals_, &counts_, &statuses_, &saved_, &logs_}; }
  const std::string& snapshot_tag();

  Problem problem_;
  Progress progress_;
  exec::Context& context_;
  std::shared_ptr<const device::Kernel> kernel_;
  array::Storage reals_, counts_, statuses_, saved_, logs_, report_;
  exec::Arguments arguments_;
  /// How many members have a state.
  std::int64_t started_ = 0;
  std::string snapshot_tag_;
  /// How many lanes the lists and the scratch memory have room for.
  std::int64_t room_ = 0;
  /// What a launch moves, apart from saves.
  std::size_t bytes_per_member_ = 0;
};

template <class T>
EnsembleResult<T> result_of(const EnsembleRun& run);

}  // namespace separatrix::ode
