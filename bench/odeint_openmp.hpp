#pragma once

#include <vector>

#include "baseline.hpp"

// Boost.odeint as its users run an ensemble: a std::array for each member, and OpenMP over the members.
// Each returns every member's x.
namespace odeint_openmp {

std::vector<double> lorenz(int members, int steps);
std::vector<double> adaptive(int members, double tolerance);

/// With odeint's OpenMP algebra and a parallel loop. Each run takes `steps` more steps.
bench::Baseline chain(const std::vector<double>& phases, const std::vector<double>& omega, int steps);
bench::Baseline lattice(const std::vector<double>& q, const bench::Csr& matrix, int steps);

}  // namespace odeint_openmp
