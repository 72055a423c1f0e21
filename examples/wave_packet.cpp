// One excited site spreads its energy through a disordered nonlinear lattice, and a symplectic method keeps
// the total. It writes wave_packet.ppm: the logarithm of the kinetic energy.
#include <cmath>
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  constexpr int side = 128;
  constexpr double beta = 1;
  const sx::Device device = sx::Device::best();
  const auto site = sx::indices(device, {side, side});
  const sx::Array<double> stiffness = 0.5 + sx::random_uniform(1, site);
  const auto linear = [&](const sx::Expr<double>& q) {
    return 0.1 * stencil(q, sx::periodic,
                         [](auto at) { return at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0); }) -
           stiffness * q;
  };
  const auto force = [&](const auto& q, auto& dp) { dp = linear(q) - beta * pow(q, 3); };

  double worst_error = 0;
  const auto observer = [&](const auto& q, const auto& p, double /*t*/) {
    worst_error =
        std::max(worst_error, std::abs(sum(p * p / 2 - q * linear(q) / 2 + beta * pow(q, 4) / 4) - 0.5));
  };
  const sx::Array<double> kick = site == side / 2 * (side + 1);
  const auto end =
      sx::solve_hamiltonian(force, sx::full(device, {side, side}, 0), kick,
                            {.to = 2000, .dt = 0.1, .observe_at = {10, 100, 1000, 2000}}, observer);
  write_picture("wave_packet.ppm", log10(end.p * end.p), -14, -2);
  std::printf("the energy is kept to %.1e\n", worst_error);
  return worst_error < 1e-6 ? 0 : 1;
}
