#pragma once

#include <vector>

#include "ode/runge_kutta.hpp"

namespace separatrix::ode {

/// Chooses step sizes. A step size need only be right to a few percent, so the divisions and powers here are
/// integer operations on the bits of floats: the same on every device, and far cheaper than the real thing.
class Controller {
 public:
  /// One tolerance of each kind for each state. Every `atol` must be a normal, positive number.
  Controller(Values rtol, Values atol, int error_order);

  /// The mean square of the errors, relative to the tolerances. At most 1 is acceptable; NaN is not.
  Value squared_error(const Values& start, const Values& end, const std::vector<Values>& errors) const;

  /// What to multiply the step by: from 0.2 to 10, and the least for NaN.
  Value step_factor(Value squared_error, Value may_grow) const;

  /// From how fast the state changes, so it has no unit of time built in.
  Value first_step(const Values& x, const Values& slope, Value span) const;

 private:
  Value inverse_tolerance(std::size_t state, Value magnitude) const;

  Values rtol_;
  Values atol_;
  int error_order_;
};

}  // namespace separatrix::ode
