#pragma once

#include <separatrix/method.hpp>

#include "cli/commands.hpp"
#include "cli/grid.hpp"
#include "cli/observables.hpp"

namespace separatrix::cli {

/// What `run` or `explain` was asked for: the model file's options, overridden by the flags, and checked.
struct Job {
  model::Model model;
  Grid grid;
  Method method = rk4;
  double from = 0;
  double to = 0;
  std::optional<double> dt = {};
  std::optional<double> max_dt = {};
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  std::optional<std::int64_t> max_steps = {};
  /// Empty if only each member's end is wanted.
  std::vector<double> save_at = {};
  /// Or else the rows are the first upward crossings of a section.
  std::optional<model::Definition> section = {};
  std::size_t crossings = 0;
  std::vector<double> stop_at = {};
  std::optional<double> transient = {};
  std::vector<Observed> observed = {};
  std::size_t lyapunov = 0;
  std::vector<Setting> sensitivities = {};
  std::uint64_t seed = 0;
};

/// Tells the user of any warnings.
Job make_job(const RunFlags& flags);

}  // namespace separatrix::cli
