#include "ode/runge_kutta.hpp"

#include "ir/notation.hpp"

namespace separatrix::ode {

RungeKuttaStep::RungeKuttaStep(const Tableau& tableau, const Derivative& derivative, Values x, Values slope,
                               Value h, const std::function<Value(double)>& time_at)
    : tableau_(tableau), start_(std::move(x)), h_(h), slopes_{std::move(slope)} {
  for (std::size_t stage = 1; stage < tableau.a.size(); ++stage) {
    const Values state = advance(tableau.a[stage]);
    slopes_.push_back(derivative(state, time_at(tableau.c[stage])));
  }
  end_ = advance(tableau.b);
  slopes_.push_back(derivative(end_, time_at(1)));
}

RungeKuttaStep::Combination RungeKuttaStep::combine(const Weights& weights) const {
  std::size_t first = 0;
  while (weights.at(first) == 0) ++first;
  Values sum = slopes_[first];
  for (std::size_t stage = first + 1; stage < weights.size(); ++stage) {
    if (weights[stage] == 0) continue;
    for (std::size_t i = 0; i < sum.size(); ++i) {
      sum[i] = fma(weights[stage] / weights[first], slopes_[stage][i], sum[i]);
    }
  }
  return {h_ * weights[first], sum};
}

Values RungeKuttaStep::advance(const Weights& weights) const {
  auto [scale, state] = combine(weights);
  for (std::size_t i = 0; i < state.size(); ++i) state[i] = fma(scale, state[i], start_[i]);
  return state;
}

std::vector<Values> RungeKuttaStep::errors() const {
  std::vector<Values> estimates;
  for (const Weights& weights : tableau_.errors) {
    auto [scale, errors] = combine(weights);
    for (Value& error : errors) error = scale * error;
    estimates.push_back(errors);
  }
  return estimates;
}

Values RungeKuttaStep::interpolate(Value theta) const {
  Values state = start_;
  for (std::size_t stage = 0; stage < tableau_.dense[0].size(); ++stage) {
    Value weight = like(theta, tableau_.dense.back()[stage]);
    for (std::size_t power = tableau_.dense.size() - 1; power-- > 0;) {
      weight = fma(weight, theta, tableau_.dense[power][stage]);
    }
    weight = weight * (theta * h_);
    for (std::size_t i = 0; i < state.size(); ++i) state[i] = fma(weight, slopes_[stage][i], state[i]);
  }
  return state;
}

}  // namespace separatrix::ode
