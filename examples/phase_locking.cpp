// A chain of phase oscillators locks once its coupling passes a threshold. 64 couplings are one solve. It
// writes phase_locking.ppm: each oscillator's mean frequency, with the coupling rising downward.
#include <cmath>
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  const sx::Device device = sx::Device::best();
  const sx::Shape shape = {64, 64};
  const sx::Array<double> coupling = 0.125 * (sx::indices(device, shape, sx::Axis(0)) + 1);
  const sx::Array<double> omega = (sx::indices(device, shape, sx::Axis(1)) - 31.5) / 128;
  const auto chain = [&](const auto& x, auto& dxdt, auto /*t*/) {
    dxdt = omega + coupling * (sin(shift(x, 1) - x) - sin(x - shift(x, -1)));
  };

  const auto settled =
      sx::solve(chain, sx::full(device, shape, 0), {.to = 3000, .method = sx::rk4, .dt = 0.05});
  const auto later = sx::solve(chain, settled.x, {.to = 1000, .method = sx::rk4, .dt = 0.05});
  const sx::Array<double> frequency = (later.x - settled.x) / 1000;
  write_picture("phase_locking.ppm", frequency, -0.25, 0.25);

  // The middle bond must carry the sum of one half's frequencies, which is 4.
  const double threshold =
      min(select(broadcast(reshape(norm_inf(frequency, sx::Axis(1)), {64, 1}), shape) < 1e-4, coupling, 99));
  std::printf("the chain locks from a coupling of %g\n", threshold);
  return std::abs(threshold - 4) <= 0.125 ? 0 : 1;
}
