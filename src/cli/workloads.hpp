#pragma once

#include <algorithm>
#include <chrono>
#include <separatrix/separatrix.hpp>
#include <vector>

// The benchmark problems, written with the public interface alone. docs/performance.md defines them.
namespace separatrix::workloads {

inline auto lorenz_system(const Array<double>& r) {
  return [r](const auto& x, auto& dxdt, const auto& /*t*/) {
    dxdt[0] = 10 * (x[1] - x[0]);
    dxdt[1] = r * x[0] - x[1] - x[0] * x[2];
    dxdt[2] = x[0] * x[1] - 8.0 / 3 * x[2];
  };
}

/// Each returns a function that solves the problem once.
inline auto lorenz(const Device& device, std::size_t members, std::int64_t steps) {
  return
      [system = lorenz_system(linspace(device, 0.1, 50, members)), to = 0.01 * static_cast<double>(steps)] {
        return solve_ensemble(system, {10, 10, 10}, {.to = to, .method = rk4, .dt = 0.01});
      };
}

inline auto adaptive(const Device& device, std::size_t members, double tolerance = 1e-8) {
  return [system = lorenz_system(linspace(device, 0, 21, members)), tolerance] {
    return solve_ensemble(system, {1, 0, 0},
                          {.to = 1, .method = dopri5, .rtol = tolerance, .atol = tolerance});
  };
}

struct Timing {
  double first_call_seconds;
  /// The median of the later calls.
  double seconds;
};

/// Calls `work` once, and then three times, or more if it is quick.
template <class Work>
Timing measure(const Work& work) {
  const auto timed = [&] {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const double first = timed();
  std::vector<double> times;
  for (double total = 0; times.size() < 3 || (total < 0.5 && times.size() < 101); total += times.back()) {
    times.push_back(timed());
  }
  std::sort(times.begin(), times.end());
  return {first, times[times.size() / 2]};
}

inline double sum_of_squares(const std::vector<double>& values) {
  long double sum = 0;
  for (const double value : values) sum += value * value;
  return static_cast<double>(sum);
}

}  // namespace separatrix::workloads
