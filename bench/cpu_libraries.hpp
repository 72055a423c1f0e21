#pragma once

#include "baseline.hpp"

namespace cpu_libraries {

/// One library's way to do each thing.
struct Operations {
  /// y = 0.5 y + 2 x
  bench::Baseline (*scale_and_add)(const std::vector<double>& x, const std::vector<double>& y);
  bench::Baseline (*dot)(const std::vector<double>& x, const std::vector<double>& y);
  bench::Baseline (*product)(const bench::Csr& matrix, const std::vector<double>& x);
};

Operations openmp_loops();
Operations viennacl_on_openmp();
Operations viennacl_on_opencl();

/// The second difference along a line, with clamped ends, as an OpenMP loop.
bench::Baseline openmp_stencil(const std::vector<double>& x);

}  // namespace cpu_libraries
