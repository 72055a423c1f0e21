#pragma once

#include "ode/runge_kutta.hpp"

namespace separatrix::ode {

/// One step of a splitting method. `is_position` holds 1 or 0 for each state.
Vector symplectic_step(const Tableau& tableau, const Derivative& derivative, Vector x, Value h,
                       const TimeAt& time_at, const Vector& is_position);

/// One step of a Runge-Kutta or a splitting method, with no estimate of its error.
Vector fixed_step(const Tableau& tableau, const Derivative& derivative, const Vector& x, Value h,
                  const TimeAt& time_at, const Vector& is_position);

/// Throws unless each half's rates depend only on the other half. The function's first inputs are the states
/// and the time, and its first outputs their rates.
void require_separable(const ir::Graph& function, std::size_t states, std::string_view method);

}  // namespace separatrix::ode
