#pragma once

#include <cstdint>
#include <string_view>

namespace separatrix {

/// How a member of an ensemble ended.
enum class Status : std::int32_t {
  Ok,
  /// The state or its derivative was infinite or NaN, and no smaller step avoided that.
  NonFinite,
  /// The tolerances needed a step that the precision of t cannot hold, as near a singularity.
  StepTooSmall,
  /// It reached `max_steps`.
  TooManySteps,
  /// Its own `from`, `to`, `dt` or `max_dt` was not a usable number.
  BadInterval,
  /// `progress` returned false before it finished.
  Cancelled,
};

/// "ok", "non_finite", "step_too_small", "too_many_steps", "bad_interval" or "cancelled".
std::string_view to_string(Status status);

}  // namespace separatrix
