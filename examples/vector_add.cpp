// The sum and the product of two vectors, three ways: as an expression, a CUDA kernel and an OpenCL kernel.
#include <algorithm>
#include <cstdio>
#include <functional>
#include <separatrix/separatrix.hpp>

namespace sx = separatrix;

namespace {

constexpr std::size_t count = 1 << 20;

constexpr const char* cuda_source = R"(
__global__ void add_and_multiply(const float* a, const float* b, float* sum, float* product, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i], product[i] = a[i] * b[i];
})";

constexpr const char* opencl_source = R"(
kernel void add_and_multiply(global const float* a, global const float* b, global float* sum, global float* product, int n) {
  const int i = get_global_id(0);
  if (i < n) sum[i] = a[i] + b[i], product[i] = a[i] * b[i];
})";

bool agrees_with_the_host(const sx::Device& device, const char* source) {
  const sx::Array<float> a = sx::random_uniform<float>(1, sx::indices(device, count));
  const sx::Array<float> b = sx::random_uniform<float>(2, sx::indices(device, count));
  sx::Array<float> sum = sx::full<float>(device, count, 0);
  sx::Array<float> product = sum;
  if (source == nullptr) {
    sx::tie(sum, product) = {a + b, a * b};
  } else {
    sx::Kernel(device, source, "add_and_multiply")
        .launch({.grid = (count + 255) / 256, .block = 256}, a, b, sum, product, count);
  }

  const std::vector<float> x = a.to_vector();
  const std::vector<float> y = b.to_vector();
  const auto equals = [&](const sx::Array<float>& result, auto operation) {
    std::vector<float> expected(count);
    std::transform(x.begin(), x.end(), y.begin(), expected.begin(), operation);
    return result.to_vector() == expected;
  };
  return equals(sum, std::plus<>()) && equals(product, std::multiplies<>());
}

}  // namespace

int main() {
  bool all_agree = true;
  for (const sx::DeviceInfo& info : sx::Device::list()) {
    if (!info.unavailable.empty() || info.name == "reference") continue;
    const char* source = info.name.starts_with("cuda")     ? cuda_source
                         : info.name.starts_with("opencl") ? opencl_source
                                                           : nullptr;
    const bool agrees = agrees_with_the_host(sx::Device(info.name), source);
    std::printf("%-10s %s: %s\n", info.name.c_str(), source != nullptr ? "kernel" : "expression",
                agrees ? "right" : "WRONG");
    all_agree = all_agree && agrees;
  }
  return all_agree ? 0 : 1;
}
