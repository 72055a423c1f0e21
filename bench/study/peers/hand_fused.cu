// The hand-fused kernels' program, and the card's ceilings.
#include "cuda_support.cuh"
#include "hand_fused.hpp"
#include "study/inputs.hpp"

namespace {

constexpr int chains = 4, block = 256;

__global__ void multiply_and_add(double* out, int steps) {
  double x[chains];
  for (int k = 0; k < chains; ++k) x[k] = threadIdx.x + k;
#pragma unroll 32
  for (int step = 0; step < steps; ++step)
    for (double& each : x) each = fma(each, 0.999, 0.5);
  out[blockIdx.x * block + threadIdx.x] = x[0] + x[1] + x[2] + x[3];
}

/// `size` fused multiply-adds for each step.
study::Solver arithmetic(int size) {
  const auto out = device_memory<double>(size / chains);
  return {
      [=](double steps) { multiply_and_add<<<size / chains / block, block>>>(out.get(), steps), finish(); },
      {}};
}

study::Solver copy(int size) {
  const auto from = to_device(study::positions(size)), to = device_memory<double>(size);
  return {[=](double steps) {
            for (int step = 0; step < steps; ++step)
              check(cudaMemcpyAsync(to.get(), from.get(), size * sizeof(double), cudaMemcpyDeviceToDevice));
            finish();
          },
          {}};
}

}  // namespace

int main() {
  using namespace hand_fused;
  return study::serve([](const std::string& system, int size) {
    if (system == "copy" || system == "arithmetic") return (system == "copy" ? copy : arithmetic)(size);
    return (system == "lorenz"     ? lorenz
            : system == "adaptive" ? adaptive
            : system == "chain"    ? chain
                                   : lattice)(size);
  });
}
