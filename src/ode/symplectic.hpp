#pragma once

#include "ode/runge_kutta.hpp"

namespace separatrix::ode {

/// One step of a splitting method. The first half of `x` is the positions, and the second the momenta.
Values symplectic_step(const Tableau& tableau, const Derivative& derivative, Values x, Value h,
                       const std::function<Value(double)>& time_at);

/// One step of any method that takes fixed steps.
Values fixed_step(const Tableau& tableau, const Derivative& derivative, const Values& x, Value h,
                  const std::function<Value(double)>& time_at);

/// Throws unless each half's rates depend only on the other half. The function's first inputs are the states,
/// and its first outputs their rates.
void require_separable(const ir::Graph& function, std::size_t states, std::string_view method);

}  // namespace separatrix::ode
