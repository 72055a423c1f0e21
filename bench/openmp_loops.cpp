#include "openmp_loops.hpp"

namespace openmp_loops {

void scale_and_add(double a, std::vector<double>& y, double b, const std::vector<double>& x) {
#pragma omp parallel for simd
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = a * y[i] + b * x[i];
}

double dot(const std::vector<double>& x, const std::vector<double>& y) {
  double total = 0;
#pragma omp parallel for simd reduction(+ : total)
  for (std::size_t i = 0; i < y.size(); ++i) total += x[i] * y[i];
  return total;
}

}  // namespace openmp_loops
