#pragma once

#include <functional>

#include "ir/builder.hpp"
#include "ode/tableau.hpp"

namespace separatrix::ode {

using ir::Value;
using ir::Values;

/// Appends one evaluation of the system to the graph.
using Derivative = std::function<Values(const Values& x, Value t)>;

/// One step of an explicit method, written into the graph that its arguments belong to.
class RungeKuttaStep {
 public:
  /// `slope` is the derivative at `x`, and `time_at` gives the time a fraction of the way through the step.
  RungeKuttaStep(const Tableau& tableau, const Derivative& derivative, Values x, Values slope, Value h,
                 const std::function<Value(double)>& time_at);

  const Values& end() const { return end_; }
  /// Unless something uses it, it is dead code and costs nothing.
  const Values& end_slope() const { return slopes_.back(); }

  /// For each of the tableau's estimates, the error of each state.
  std::vector<Values> errors() const;

  /// The state a fraction of the way through the step.
  Values interpolate(Value theta) const;

 private:
  /// A weighted sum of slopes, as scale * sum. Dividing by the first weight saves a multiplication for each
  /// state.
  struct Combination {
    Value scale;
    Values sum;
  };
  Combination combine(const Weights& weights) const;
  Values advance(const Weights& weights) const;

  const Tableau& tableau_;
  Values start_;
  Value h_;
  std::vector<Values> slopes_;
  Values end_;
};

}  // namespace separatrix::ode
