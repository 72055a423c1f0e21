#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <separatrix/device.hpp>
#include <separatrix/expr.hpp>
#include <separatrix/method.hpp>
#include <utility>
#include <vector>

namespace separatrix {

/// One number for all states, or one for each.
class Tolerance {
 public:
  Tolerance(double all) : values_{all} {}
  Tolerance(std::initializer_list<double> each) : values_(each) {}
  Tolerance(std::vector<double> each) : values_(std::move(each)) {}

  const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
};

/// Each Expr may be a number, or an array or expression with a value for each member.
template <class T = double>
struct EnsembleOptions {
  Expr<T> from = 0;
  /// Required. It may lie before `from`.
  Expr<T> to = {};
  Method method = dopri5;
  /// A fixed-step method's step, which it requires, or an adaptive method's first step. Its sign is ignored.
  Expr<T> dt = {};
  Expr<T> max_dt = {};
  /// A step is accepted if the root mean square of error / (atol + rtol |x|) is at most about 1.
  Tolerance rtol = sizeof(T) == 4 ? 1e-4 : 1e-6;
  Tolerance atol = sizeof(T) == 4 ? 1e-6 : 1e-9;
  /// For each member, with rejected steps counted. Unset, it is ten million if adaptive, and there is none if
  /// fixed.
  std::optional<std::int64_t> max_steps = {};
  /// Times at which to keep the state, rising or falling.
  std::vector<double> save_at = {};
  /// Unset, it is where the arrays are, or Device::best() if there are none.
  std::optional<Device> device = {};
  /// Called on this thread, about ten times a second, with the fraction done. Returning false cancels.
  std::function<bool(double)> progress = {};
};

}  // namespace separatrix
