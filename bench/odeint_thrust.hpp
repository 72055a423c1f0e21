#pragma once

#include "baseline.hpp"

// Boost.odeint on Thrust's vectors. Each run takes `steps` more steps of 0.01.
namespace odeint_thrust {

bench::Baseline lorenz(const std::vector<double>& r, int steps);
bench::Baseline chain(const std::vector<double>& phases, const std::vector<double>& omega, int steps);
/// Its product is cuSPARSE's.
bench::Baseline lattice(const std::vector<double>& q, const bench::Csr& matrix, int steps);

}  // namespace odeint_thrust
