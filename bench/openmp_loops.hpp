#pragma once

#include <vector>

namespace openmp_loops {

/// y = a y + b x
void scale_and_add(double a, std::vector<double>& y, double b, const std::vector<double>& x);
double dot(const std::vector<double>& x, const std::vector<double>& y);

}  // namespace openmp_loops
