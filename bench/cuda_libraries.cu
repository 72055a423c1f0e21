#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "cuda_libraries.hpp"
#include "cusparse_matrix.cuh"

namespace cuda_libraries {
namespace {

/// Spares Thrust a call to cudaMalloc for each algorithm, which asks for one block.
struct Scratch {
  using value_type = char;

  char* allocate(std::size_t bytes) {
    if (bytes > size) memory = device_memory<char>(size = bytes);
    return memory.get();
  }
  void deallocate(char*, std::size_t) {}

  std::shared_ptr<char> memory;
  std::size_t size = 0;
};

template <class Algorithm>
bench::Baseline from_x_to_y(const std::vector<double>& host, Algorithm algorithm) {
  const std::size_t count = host.size();
  const auto x = to_device(host);
  const auto y = device_memory<double>(count);
  const auto scratch = std::make_shared<Scratch>();
  return {[=] {
            algorithm(thrust::cuda::par_nosync(*scratch), x.get(), y.get(), count);
            finish();
          },
          [=] { return to_host(y.get(), count); }};
}

}  // namespace

bench::Baseline thrust_scan(const std::vector<double>& x) {
  return from_x_to_y(x, [](auto policy, double* in, double* out, std::size_t n) {
    thrust::inclusive_scan(policy, in, in + n, out);
  });
}

bench::Baseline thrust_sort(const std::vector<double>& x) {
  return from_x_to_y(x, [](auto policy, double* in, double* out, std::size_t n) {
    thrust::copy(policy, in, in + n, out);
    thrust::sort(policy, out, out + n);
  });
}

bench::Baseline thrust_copy(const std::vector<double>& x) {
  return from_x_to_y(
      x, [](auto policy, double* in, double* out, std::size_t n) { thrust::copy(policy, in, in + n, out); });
}

bench::Baseline cusparse_product(const bench::Csr& matrix, const std::vector<double>& x) {
  return from_x_to_y(x, [a = std::make_shared<CusparseMatrix>(matrix)](
                            auto, double* in, double* out, std::size_t) { a->multiply(in, 0, out); });
}

}  // namespace cuda_libraries
