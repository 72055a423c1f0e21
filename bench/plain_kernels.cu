#include "cuda_support.cuh"
#include "plain_kernels.hpp"

namespace plain_kernels {
namespace {

constexpr int block = 256;

__global__ void escape_times(int* steps, int side, int limit) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
  if (column >= side) return;
  const double pixel = 2.6 / side, cx = pixel * column - 2.05, cy = pixel * row - 1.3;
  double x = 0, y = 0;
  int n = 0;
  for (; x * x + y * y <= 4 && n < limit; ++n) {
    const double next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
  }
  steps[row * side + column] = n;
}

__global__ void generation(std::uint8_t* __restrict__ next, const std::uint8_t* __restrict__ alive,
                           int side) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y;
  if (column >= side) return;
  const int left = column == 0 ? side - 1 : column - 1, right = column == side - 1 ? 0 : column + 1;
  const std::uint8_t* above = alive + (row == 0 ? side - 1 : row - 1) * side;
  const std::uint8_t* level = alive + row * side;
  const std::uint8_t* below = alive + (row == side - 1 ? 0 : row + 1) * side;
  const int neighbours = above[left] + above[column] + above[right] + level[left] + level[right] +
                         below[left] + below[column] + below[right];
  next[row * side + column] = neighbours == 3 || (neighbours == 2 && level[column] != 0);
}

__global__ void potential(double* __restrict__ result, const double* __restrict__ atoms, int count, int side,
                          double kappa) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y, k = blockIdx.z;
  if (i >= side) return;
  double total = 0;
  for (int atom = 0; atom < count; ++atom) {
    const double dx = i - atoms[atom], dy = j - atoms[count + atom], dz = k - atoms[2 * count + atom];
    const double d = sqrt(dx * dx + dy * dy + dz * dz), a = atoms[4 * count + atom];
    total += atoms[3 * count + atom] * exp(-kappa * (d - a)) / ((1 + kappa * a) * d);
  }
  result[(k * side + j) * side + i] = total;
}

template <class T, class Launch>
bench::Baseline filling(std::size_t count, Launch launch) {
  const auto result = device_memory<T>(count);
  return {[=] { launch(result.get()), finish(); },
          [=] {
            const std::vector<T> values = to_host(result.get(), count);
            return std::vector<double>(values.begin(), values.end());
          }};
}

dim3 grid(int side, int planes = 1) { return dim3((side + block - 1) / block, side, planes); }

}  // namespace

bench::Baseline mandelbrot(int side, int limit) {
  return filling<int>(side * side,
                      [=](int* steps) { escape_times<<<grid(side), block>>>(steps, side, limit); });
}

bench::Baseline life(int side, const std::vector<std::uint8_t>& alive) {
  return filling<std::uint8_t>(side * side, [=, now = to_device(alive)](std::uint8_t* next) {
    generation<<<grid(side), block>>>(next, now.get(), side);
  });
}

bench::Baseline debye_hueckel(int side, const std::vector<double>& atoms, double kappa) {
  return filling<double>(side * side * side,
                         [=, count = atoms.size() / 5, table = to_device(atoms)](double* result) {
                           potential<<<grid(side, side), block>>>(result, table.get(), count, side, kappa);
                         });
}

}  // namespace plain_kernels
