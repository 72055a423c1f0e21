#pragma once

#include <vector>

namespace cvode {

/// Robertson's kinetics to t = 1e11 for each first rate, on all cores. The result has all the first states,
/// then all the second, and then the third.
std::vector<double> robertson(const std::vector<double>& rates, double rtol, double atol);

}  // namespace cvode
