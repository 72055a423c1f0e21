#include <memory>

#include "cpu_libraries.hpp"

namespace cpu_libraries {
namespace {

using Vector = std::vector<double>;

template <class Loop>
bench::Baseline writing(const Vector& start, Loop loop) {
  const auto result = std::make_shared<Vector>(start);
  return {[=] { loop(result->data()); }, [=] { return *result; }};
}

bench::Baseline scale_and_add(const Vector& x, const Vector& start) {
  return writing(start, [x](double* y) {
#pragma omp parallel for simd
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = 0.5 * y[i] + 2 * x[i];
  });
}

bench::Baseline dot(const Vector& x, const Vector& y) {
  return writing({0}, [x, y](double* result) {
    double total = 0;
#pragma omp parallel for simd reduction(+ : total)
    for (std::size_t i = 0; i < x.size(); ++i) total += x[i] * y[i];
    *result = total;
  });
}

bench::Baseline product(const bench::Csr& a, const Vector& x) {
  return writing(x, [a, x](double* y) {
#pragma omp parallel for
    for (int row = 0; row < a.size(); ++row) {
      double total = 0;
      for (int entry = a.starts[row]; entry < a.starts[row + 1]; ++entry)
        total += a.values[entry] * x[a.columns[entry]];
      y[row] = total;
    }
  });
}

}  // namespace

Operations openmp_loops() { return {scale_and_add, dot, product}; }

bench::Baseline openmp_stencil(const Vector& x) {
  return writing(x, [x](double* y) {
    const std::size_t last = x.size() - 1;
#pragma omp parallel for simd
    for (std::size_t i = 1; i < last; ++i) y[i] = x[i - 1] - 2 * x[i] + x[i + 1];
    y[0] = x[1] - x[0], y[last] = x[last - 1] - x[last];
  });
}

}  // namespace cpu_libraries
