#pragma once

#include <functional>

#include "ode/problem.hpp"

namespace separatrix::ode {

/// The memory and the kernel of one solve.
class EnsembleRun {
 public:
  explicit EnsembleRun(const Problem& problem);

  /// Runs every member to its end, in launches of bounded duration, unless `progress` cancels.
  void run(const std::function<bool(double)>& progress);

  /// One launch over the members [first, end), which starts them or resumes them. Returns the fraction of its
  /// interval that the slowest has covered, or nothing if all have ended.
  std::optional<double> launch(std::int64_t first, std::int64_t end, bool starts, std::int64_t budget);

  template <class T>
  EnsembleResult<T> result() const;

 private:
  const Problem& problem_;
  exec::Context& context_;
  array::Storage reals_;
  array::Storage counts_;
  array::Storage statuses_;
  array::Storage saved_;
  array::Storage slowest_;
  exec::Arguments arguments_;
  /// What a launch moves, apart from saves.
  std::size_t bytes_per_member_ = 0;
  std::shared_ptr<const device::Kernel> kernel_;
};

}  // namespace separatrix::ode
