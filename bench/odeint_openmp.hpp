#pragma once

#include <vector>

// Boost.odeint as its users run an ensemble: a std::array for each member, and OpenMP over the members.
// Each returns every member's x.
namespace odeint_openmp {

std::vector<double> lorenz(int members, int steps);
std::vector<double> adaptive(int members, double tolerance);

}  // namespace odeint_openmp
