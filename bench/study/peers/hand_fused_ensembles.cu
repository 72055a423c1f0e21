#include "cuda_support.cuh"
#include "hand_fused.hpp"

namespace hand_fused {
namespace {

constexpr int block = 128;

struct Point {
  double x, y, z;
};

__device__ Point slope(Point s, double r) {
  return {10 * (s.y - s.x), fma(s.x, r - s.z, -s.y), fma(s.x, s.y, -8.0 / 3 * s.z)};
}

__device__ Point axpy(double a, Point k, Point s) {
  return {fma(a, k.x, s.x), fma(a, k.y, s.y), fma(a, k.z, s.z)};
}

__global__ void rk4(double* state, int n, int steps) {
  constexpr double dt = 0.01;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Point s{10, 10, 10};
  const double r = 0.1 + 49.9 * i / (n - 1);
#pragma unroll 4
  for (int step = 0; step < steps; ++step) {
    const Point k1 = slope(s, r), k2 = slope(axpy(dt / 2, k1, s), r);
    const Point k3 = slope(axpy(dt / 2, k2, s), r), k4 = slope(axpy(dt, k3, s), r);
    s = axpy(dt / 6, k4, axpy(dt / 3, k3, axpy(dt / 3, k2, axpy(dt / 6, k1, s))));
  }
  state[i] = s.x, state[n + i] = s.y, state[2 * n + i] = s.z;
}

__device__ void slope(const double* s, double r, double* k) {
  const Point rate = slope({s[0], s[1], s[2]}, r);
  k[0] = rate.x, k[1] = rate.y, k[2] = rate.z;
}

__global__ void dormand_prince(double* out, int* attempts, int n, double tolerance) {
  const double a[6][6] = {{1.0 / 5},
                          {3.0 / 40, 9.0 / 40},
                          {44.0 / 45, -56.0 / 15, 32.0 / 9},
                          {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
                          {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
                          {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}};
  const double e[7] = {71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525, -1.0 / 40};
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const double r = 21.0 * i / (n - 1);
  double y[3] = {1, 0, 0}, trial[3], k[7][3], t = 0, dt = 1e-3;
  int count = 0;
  slope(y, r, k[0]);
  for (; t < 1 && count < 10000; ++count) {
    const bool last = dt >= 1 - t;
    if (last) dt = 1 - t;
#pragma unroll
    for (int s = 0; s < 6; ++s) {
      for (int c = 0; c < 3; ++c) {
        double sum = a[s][0] * k[0][c];
        for (int j = 1; j <= s; ++j)
          if (a[s][j] != 0) sum = fma(a[s][j], k[j][c], sum);
        trial[c] = fma(dt, sum, y[c]);
      }
      slope(trial, r, k[s + 1]);
    }
    double norm = 0;
    for (int c = 0; c < 3; ++c) {
      double error = e[0] * k[0][c];
      for (int j = 2; j < 7; ++j) error = fma(e[j], k[j][c], error);
      error *= dt / fma(tolerance, fmax(fabs(y[c]), fabs(trial[c])), tolerance);
      norm = fma(error, error, norm);
    }
    if (norm <= 3) {
      t = last ? 1 : t + dt;
      for (int c = 0; c < 3; ++c) y[c] = trial[c], k[0][c] = k[6][c];
    }
    dt *= fminf(10, fmaxf(0.2f, 0.9f * __powf(float(norm) / 3, -0.1f)));
  }
  for (int c = 0; c < 3; ++c) out[c * n + i] = y[c];
  attempts[i] = count;
}

}  // namespace

study::Solver lorenz(int members) {
  const auto state = device_memory<double>(3 * std::size_t(members));
  return {[=](double steps) {
            rk4<<<(members + block - 1) / block, block>>>(state.get(), members, steps), finish();
          },
          [=] { return to_host(state.get(), members); }};
}

study::Solver adaptive(int members) {
  const auto state = device_memory<double>(3 * std::size_t(members));
  const auto attempts = device_memory<int>(members);
  return {[=](double tolerance) {
            dormand_prince<<<(members + block - 1) / block, block>>>(state.get(), attempts.get(), members,
                                                                     tolerance);
            finish();
          },
          [=] { return to_host(state.get(), members); }};
}

}  // namespace hand_fused
