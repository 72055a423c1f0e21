#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <numbers>
#include <separatrix/separatrix.hpp>
#include <vector>

// The benchmark problems, written with the public interface alone. docs/performance.md defines them.
namespace separatrix::workloads {

template <class T>
auto lorenz_system(const Array<T>& r) {
  return [r](const auto& x, auto& dxdt, const auto& /*t*/) {
    dxdt[0] = 10 * (x[1] - x[0]);
    dxdt[1] = r * x[0] - x[1] - x[0] * x[2];
    dxdt[2] = x[0] * x[1] - 8.0 / 3 * x[2];
  };
}

// lorenz, adaptive, chain and lattice each return a function that solves the problem once.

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

/// The i-th output of SplitMix64 from the seed 0, in [0, 1).
inline double split_mix(std::uint64_t i) {
  std::uint64_t z = (i + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((z ^ z >> 31) >> 11) * 0x1p-53;
}

/// A chain of phase oscillators, each coupled to its neighbours.
struct Chain {
  static double phase(std::size_t i) { return 2 * std::numbers::pi * split_mix(i); }
  auto omega() const {
    return
        [n = static_cast<double>(size)](std::size_t i) { return 6 * (n - static_cast<double>(i)) / (n * n); };
  }

  template <class T = double>
  auto system(const Device& device) const {
    return [omega = tabulate<T>(device, size, omega())](const auto& x, auto& dxdt, const auto& /*t*/) {
      dxdt = omega + sin(shift(x, 1) - x) + sin(x - shift(x, -1));
    };
  }

  std::size_t size;
};

/// A disordered square lattice of quartic oscillators, with periodic edges.
struct Lattice {
  static double position(std::size_t i) { return split_mix(i) - 0.5; }
  std::size_t size() const { return side * side; }

  std::vector<Triplet> entries(std::int64_t first_row, std::int64_t end_row) const {
    std::vector<Triplet> triplets;
    triplets.reserve(static_cast<std::size_t>(5 * (end_row - first_row)));
    for (std::int64_t row = first_row; row < end_row; ++row) {
      const auto i = static_cast<std::size_t>(row);
      triplets.push_back({row, row, -split_mix(size() + i) - 0.4});
      for (const std::size_t step : {std::size_t{1}, side, size() - side, size() - 1})
        triplets.push_back({row, static_cast<std::int64_t>((i + step) % size()), 0.1});
    }
    return triplets;
  }

  template <class T = double>
  SparseMatrix<T> matrix(const Device& device) const {
    return SparseMatrix<T>::from_row_blocks(device, {size(), size()},
                                            std::bind_front(&Lattice::entries, this));
  }
  template <class T>
  static auto force(const SparseMatrix<T>& a) {
    return [a](const auto& q, auto& dp) { dp = a * q - 0.01 * q * q * q; };
  }

  std::size_t side;
};

/// Its function gives the phases.
inline auto chain(const Device& device, std::size_t size, std::int64_t steps) {
  return [system = Chain{size}.system(device), start = tabulate(device, size, Chain::phase), steps] {
    return solve(system, start, {.to = 0.01 * static_cast<double>(steps), .method = rk4, .dt = 0.01}).x;
  };
}

/// Its function gives the positions.
inline auto lattice(const Device& device, const SparseMatrix<double>& a, std::int64_t steps) {
  return [force = Lattice::force(a), q = tabulate(device, a.shape()[0], Lattice::position),
          p = full(device, a.shape()[0], 0), steps] {
    return solve_hamiltonian(force, q, p,
                             {.to = 0.01 * static_cast<double>(steps), .method = sb3a, .dt = 0.01})
        .q;
  };
}

struct Timing {
  double first_call_seconds;
  /// The median of the later calls.
  double seconds;
};

/// Calls `work` once, and then three times, or more if it is quick. `agreed` turns each rank's time into
/// one that all share, so that they repeat equally often.
template <class Work>
Timing measure(const Work& work, const std::function<double(double)>& agreed = std::identity()) {
  const auto timed = [&] {
    const auto start = std::chrono::steady_clock::now();
    work();
    return agreed(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  };
  const double first = timed();
  std::vector<double> times;
  double total = 0;
  while (times.size() < 3 || (total < 0.5 && times.size() < 101)) {
    times.push_back(timed());
    total += times.back();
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
