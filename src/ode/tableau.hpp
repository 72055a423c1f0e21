#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace separatrix::ode {

/// One weight for each stage. Missing ones are zero.
using Weights = std::vector<double>;

/// An explicit Runge-Kutta method, or a splitting method, which has only `drifts` and `kicks`.
struct Tableau {
  std::string_view name;
  int order;
  std::vector<double> c = {};
  /// A row for each stage, the first of them empty.
  std::vector<Weights> a = {};
  Weights b = {};
  /// Error estimates, whose squares are added. A fixed-step method has none. They and `dense` may weigh one
  /// more stage: the derivative at the step's end, which begins the next step.
  std::vector<Weights> errors = {};
  /// The first estimate shrinks as h to this power.
  int error_order = 0;
  /// The interpolant's weights for theta, theta^2 and so on.
  std::vector<Weights> dense = {};
  /// The fractions of a step by which the positions and the momenta advance, in turn.
  Weights drifts = {};
  Weights kicks = {};

  bool is_symplectic() const { return !kicks.empty(); }
  bool is_adaptive() const { return !errors.empty(); }
};

std::span<const Tableau> tableaus();

/// Throws InputError if there is none.
const Tableau& find_tableau(std::string_view name);

}  // namespace separatrix::ode
