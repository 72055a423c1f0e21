#pragma once

#include <cstdint>

#include "baseline.hpp"

// CUDA kernels as a careful user would first write them: a thread for each point.
namespace plain_kernels {

/// Escape times over the square of side 2.6 from -2.05 - 1.3i.
bench::Baseline mandelbrot(int side, int limit);

/// One generation on a torus.
bench::Baseline life(int side, const std::vector<std::uint8_t>& alive);

/// On a cubic grid with unit spacing. `atoms` has a row each of x, y, z, charge and radius.
bench::Baseline debye_hueckel(int side, const std::vector<double>& atoms, double kappa);

}  // namespace plain_kernels
