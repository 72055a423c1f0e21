#include "ode/symplectic.hpp"

#include "ir/notation.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::ode {

// Time moves with the positions. The half of each derivative that is not used is dead code.
Values symplectic_step(const Tableau& tableau, const Derivative& derivative, Values x, Value h,
                       const std::function<Value(double)>& time_at) {
  const std::size_t half = x.size() / 2;
  const auto advance = [&](std::size_t first, double weight, double fraction) {
    if (weight == 0) return;
    const Values rates = derivative(x, time_at(fraction));
    for (std::size_t i = first; i < first + half; ++i) x[i] = fma(h * weight, rates[i], x[i]);
  };
  double drifted = 0;
  for (std::size_t stage = 0; stage < tableau.drifts.size(); ++stage) {
    advance(0, tableau.drifts[stage], drifted);
    drifted += tableau.drifts[stage];
    if (stage < tableau.kicks.size()) advance(half, tableau.kicks[stage], drifted);
  }
  return x;
}

Values fixed_step(const Tableau& tableau, const Derivative& derivative, const Values& x, Value h,
                  const std::function<Value(double)>& time_at) {
  if (tableau.is_symplectic()) return symplectic_step(tableau, derivative, x, h, time_at);
  return RungeKuttaStep(tableau, derivative, x, derivative(x, time_at(0)), h, time_at).end();
}

void require_separable(const ir::Graph& function, std::size_t states, std::string_view method) {
  if (states % 2 != 0)
    refuse("{} needs positions and then as many momenta, and the system has {} states", method, states);
  const std::size_t half = states / 2;
  for (std::size_t state = 0; state < states; ++state) {
    const std::vector<bool> reads = inputs_read(function, std::span(function.outputs).subspan(state, 1));
    const std::size_t first = state < half ? 0 : half;
    for (std::size_t other = first; other < first + half; ++other) {
      if (reads[other])
        refuse(
            "{} needs a separable system, with the positions first, but the rate of state {} depends on "
            "state {}",
            method, state, other);
    }
    if (reads[states] && state < half)
      refuse("{} lets only the forces depend on time, but the rate of state {} does", method, state);
  }
}

}  // namespace separatrix::ode
