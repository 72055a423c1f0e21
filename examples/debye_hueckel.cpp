// The multiple Debye-Hückel potential of a molecule, as used for the boundary of a Poisson-Boltzmann problem.
// The molecule is a helix of mixed charges. It writes the grid's middle plane to debye_hueckel.ppm.
#include <cmath>
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  constexpr int atoms = 48;
  constexpr double kappa = 0.1;
  const sx::Device device = sx::Device::best();
  const auto k = sx::indices(device, atoms);
  const sx::Array<double> x = 1.0 * k - 23.5, y = 6 * cos(0.5 * k), z = 6 * sin(0.5 * k) + 8;
  const sx::Array<double> charge = select(k / 8 % 2 == 0, 1.0, -1.0), radius = 1.2 + 0.2 * (k % 3);

  const sx::Shape grid = {5, 200, 320};
  const auto along = [&](int axis) {
    return 0.25 * (sx::indices(device, grid, sx::Axis(axis)) - static_cast<int>(grid[axis] / 2));
  };
  const auto add_atom = [&](auto total, auto j) {
    const auto a = gather(radius, j);
    const auto d = sqrt(pow(along(2) - gather(x, j), 2) + pow(along(1) - gather(y, j), 2) +
                        pow(along(0) - gather(z, j), 2));
    return std::tuple(total + gather(charge, j) * exp(-kappa * (d - a)) / ((1 + kappa * a) * d), j + 1);
  };
  const sx::Array<double> potential = std::get<0>(sx::loop(
      std::tuple(0.0, 0), [&](auto, auto j) { return j < atoms; }, add_atom));
  write_picture("debye_hueckel.ppm", reshape(slice(potential, {2, 3}), {200, 320}), -0.6, 0.6);

  // The same sum on the host, at the first corner.
  double expected = 0;
  for (int j = 0; j < atoms; ++j) {
    const double a = 1.2 + 0.2 * (j % 3);
    const double d =
        std::hypot(-40 - (j - 23.5), -25 - 6 * std::cos(0.5 * j), -0.5 - (6 * std::sin(0.5 * j) + 8));
    expected += (j / 8 % 2 == 0 ? 1 : -1) * std::exp(-kappa * (d - a)) / ((1 + kappa * a) * d);
  }
  const double corner = potential.to_vector()[0];
  std::printf("the potential at the corner is %.9g\n", corner);
  return std::abs(corner / expected - 1) < 1e-12 ? 0 : 1;
}
