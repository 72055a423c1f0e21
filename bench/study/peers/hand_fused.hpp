#pragma once

#include "study/worker.hpp"

// CUDA kernels written by hand for one problem each: the speed to match.
namespace hand_fused {

study::Solver lorenz(int members);
study::Solver adaptive(int members);

/// Their counts of steps are multiples of 4, and the lattice is at least 64 wide.
study::Solver chain(int size);
study::Solver lattice(int size);

}  // namespace hand_fused
