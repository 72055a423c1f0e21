#pragma once

#include <functional>
#include <vector>

// CUDA kernels written by hand for one problem each: the speed to match.
namespace hand_fused {

struct Run {
  /// Solves the problem from its start, and returns the kernel's time by the card's own clock.
  std::function<double()> solve;
  std::function<std::vector<double>()> x;
};

Run lorenz(int members, int steps);
Run adaptive(int members);

}  // namespace hand_fused
