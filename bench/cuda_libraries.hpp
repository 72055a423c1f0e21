#pragma once

#include "baseline.hpp"

// NVIDIA's libraries, with their scratch memory allocated beforehand.
namespace cuda_libraries {

bench::Baseline thrust_scan(const std::vector<double>& x);
/// Each run first copies the unsorted values, which `thrust_copy` times alone.
bench::Baseline thrust_sort(const std::vector<double>& x);
bench::Baseline thrust_copy(const std::vector<double>& x);

bench::Baseline cusparse_product(const bench::Csr& matrix, const std::vector<double>& x);

}  // namespace cuda_libraries
