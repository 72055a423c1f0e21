#pragma once

#include <functional>
#include <vector>

#include "baseline.hpp"

// CUDA kernels written by hand for one problem each: the speed to match.
namespace hand_fused {

struct Run {
  /// Solves the problem from its start, and returns the kernel's time by the card's own clock.
  std::function<double()> solve;
  std::function<std::vector<double>()> x;
};

Run lorenz(int members, int steps);
Run adaptive(int members);

/// Each run takes `steps` more steps, a multiple of 4.
bench::Baseline chain(const std::vector<double>& phases, const std::vector<double>& omega, int steps);
bench::Baseline lattice(const std::vector<double>& q, const std::vector<double>& diagonal, int side,
                        int steps);

}  // namespace hand_fused
