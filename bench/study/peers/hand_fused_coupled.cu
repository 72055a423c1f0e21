#include "cuda_support.cuh"
#include "hand_fused.hpp"
#include "study/inputs.hpp"

namespace hand_fused {
namespace {

constexpr double dt = 0.01;

// The chain: each warp keeps a strip in registers for two steps, recomputes its halo, and evaluates each
// bond's sine once for the two sites that share it.
constexpr int per_thread = 8, steps_per_launch = 2;
constexpr int strip_halo = 4 * steps_per_launch, strip_useful = 32 * per_thread - 2 * strip_halo;

// Valid only for |x| < 2^30.
__device__ double sine(double x) {
  const double shifted = fma(x, 0.3183098861837907, 0x1.8p52), k = shifted - 0x1.8p52;
  const double r = fma(k, -1.2246467991473532e-16, fma(k, -3.141592653589793, x)), r2 = r * r;
  double p = 1 / 51090942171709440000.0;
  for (double c : {-1 / 121645100408832000.0, 1 / 355687428096000.0, -1 / 1307674368000.0, 1 / 6227020800.0,
                   -1 / 39916800.0, 1 / 362880.0, -1 / 5040.0, 1 / 120.0, -1 / 6.0})
    p = fma(p, r2, c);
  const double v = fma(r * r2, p, r);
  return __hiloint2double(__double2hiint(v) ^ (__double2loint(shifted) << 31), __double2loint(v));
}

__global__ void __launch_bounds__(128)
    chain_steps(const double* in, double* out, const double* omega, int n) {
  const int lane = threadIdx.x % 32, warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const int first = warp * strip_useful - strip_halo + lane * per_thread;
  double x[per_thread], w[per_thread], stage[per_thread], next[per_thread], bond[per_thread];
#pragma unroll
  for (int j = 0; j < per_thread; ++j) {
    const int i = min(max(first + j, 0), n - 1);
    next[j] = in[i], w[j] = omega[i];
  }
#pragma unroll 4
  for (int k = 0; k < 4 * steps_per_launch; ++k) {
    const int s = k % 4;
    const double a = s == 2 ? dt : dt / 2, b = s == 0 || s == 3 ? dt / 6 : dt / 3;
    if (s == 0)
      for (int j = 0; j < per_thread; ++j) stage[j] = x[j] = next[j];
    const double right = __shfl_down_sync(~0u, stage[0], 1);
#pragma unroll
    for (int j = 0; j < per_thread; ++j) {
      const double v = sine((j + 1 < per_thread ? stage[(j + 1) % per_thread] : right) - stage[j]);
      bond[j] = first + j >= 0 && first + j < n - 1 ? v : 0;
    }
    const double left = __shfl_up_sync(~0u, bond[per_thread - 1], 1);
#pragma unroll
    for (int j = 0; j < per_thread; ++j) {
      const double rate = w[j] + bond[j] + (j ? bond[j ? j - 1 : 0] : left);
      stage[j] = fma(a, rate, x[j]), next[j] = fma(b, rate, next[j]);
    }
  }
#pragma unroll
  for (int j = 0; j < per_thread; ++j) {
    const int local = lane * per_thread + j - strip_halo;
    if (local >= 0 && local < strip_useful && first + j < n) out[first + j] = next[j];
  }
}

// The lattice: each block keeps 64 x 64 sites in registers for a whole step, and recomputes its halo.
constexpr int rows = 4, warps = 16, halo = 5, useful = 64 - 2 * halo;
constexpr double coupling = 0.1, beta = 0.01;
constexpr double a0 = 0.40518861839525227722, a1 = -0.28714404081652408900, a2 = 0.5 - a0 - a1;
constexpr double b0 = -3.0 / 73, b1 = 17.0 / 59, b2 = 1 - 2 * (b0 + b1);

__global__ void __launch_bounds__(32 * warps)
    lattice_step(const double* q_in, const double* p_in, double* q_out, double* p_out, const double* diagonal,
                 int side) {
  const double drift[6] = {a0, a1, a2, a2, a1, a0}, kick[5] = {b0, b1, b2, b1, b0};
  __shared__ double edge[2][warps][2][2][32];
  const int lane = threadIdx.x, warp = threadIdx.y, n = side * side;
  const int col = blockIdx.x * useful - halo + 2 * lane, row = blockIdx.y * useful - halo + rows * warp;
  double q[rows][2], p[rows][2], d[rows][2];
  for (int r = 0; r < rows; ++r)
    for (int c = 0; c < 2; ++c) {
      int i = (row + r) * side + col + c;
      i = i < 0 ? i + n : i >= n ? i - n : i;
      q[r][c] = q_in[i], p[r][c] = p_in[i], d[r][c] = diagonal[i];
    }
#pragma unroll
  for (int s = 0; s < 6; ++s) {
    for (int r = 0; r < rows; ++r)
      for (int c = 0; c < 2; ++c) q[r][c] = fma(drift[s] * dt, p[r][c], q[r][c]);
    if (s == 5) break;
    for (int c = 0; c < 2; ++c)
      edge[s % 2][warp][0][c][lane] = q[0][c], edge[s % 2][warp][1][c][lane] = q[rows - 1][c];
    __syncthreads();
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const double across[2] = {__shfl_up_sync(~0u, q[r][1], 1) + q[r][1],
                                __shfl_down_sync(~0u, q[r][0], 1) + q[r][0]};
      for (int c = 0; c < 2; ++c) {
        const double up = r ? q[r ? r - 1 : 0][c] : edge[s % 2][max(warp - 1, 0)][1][c][lane];
        const double down =
            r + 1 < rows ? q[(r + 1) % rows][c] : edge[s % 2][min(warp + 1, warps - 1)][0][c][lane];
        const double v = q[r][c],
                     force = fma(coupling, across[c] + up + down, v * fma(-beta * v, v, d[r][c]));
        p[r][c] = fma(kick[s] * dt, force, p[r][c]);
      }
    }
  }
  for (int r = 0; r < rows; ++r)
    for (int c = 0; c < 2; ++c) {
      const unsigned tile_row = rows * warp + r - halo, tile_col = 2 * lane + c - halo;
      if (tile_row >= useful || tile_col >= useful || row + r >= side || col + c >= side) continue;
      const int i = (row + r) * side + col + c;
      q_out[i] = q[r][c], p_out[i] = p[r][c];
    }
}

}  // namespace

study::Solver chain(int n) {
  const auto x = to_device(study::phases(n)), spare = device_memory<double>(n),
             w = to_device(study::frequencies(n));
  const int blocks = (n + 4 * strip_useful - 1) / (4 * strip_useful);
  return {[=](double steps) {
            for (int done = 0; done < steps; done += 2 * steps_per_launch) {
              chain_steps<<<blocks, 128>>>(x.get(), spare.get(), w.get(), n);
              chain_steps<<<blocks, 128>>>(spare.get(), x.get(), w.get(), n);
            }
            finish();
          },
          [=] { return to_host(x.get(), n); }};
}

study::Solver lattice(int size) {
  const int side = study::side_of(size);
  const auto q = to_device(study::positions(size)), p = to_device(std::vector<double>(size));
  const auto spare_q = device_memory<double>(size), spare_p = device_memory<double>(size),
             d = to_device(study::diagonal(size));
  const dim3 tiles((side + useful - 1) / useful, (side + useful - 1) / useful), threads(32, warps);
  return {[=](double steps) {
            for (int done = 0; done < steps; done += 2) {
              lattice_step<<<tiles, threads>>>(q.get(), p.get(), spare_q.get(), spare_p.get(), d.get(), side);
              lattice_step<<<tiles, threads>>>(spare_q.get(), spare_p.get(), q.get(), p.get(), d.get(), side);
            }
            finish();
          },
          [=] { return to_host(q.get(), side * side); }};
}

}  // namespace hand_fused
