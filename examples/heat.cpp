// Heat spreads from two points in a cube whose surroundings are cold. It writes the middle plane to heat.ppm.
#include <cmath>
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  constexpr int side = 65;
  constexpr int centre = side * side * side / 2;
  const sx::Device device = sx::Device::best();
  const auto point = sx::indices(device, {side, side, side});
  const sx::Array<double> start = point == centre - 9 || point == centre + 9;
  const auto heat = [](const auto& u, auto& dudt, auto /*t*/) {
    dudt = stencil(u, sx::constant(0), [](auto at) {
      return at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1) -
             6 * at(0, 0, 0);
    });
  };
  constexpr double t = 16;
  const sx::Array<double> u = sx::solve(heat, start, {.to = t, .method = sx::rk4, .dt = 0.1}).x;
  write_picture("heat.ppm", reshape(slice(u, {side / 2, side / 2 + 1}), {side, side}), 0, max(u));

  // On a grid, the heat kernel is a product of Bessel functions.
  const auto kernel = [&](int distance) { return std::exp(-2 * t) * std::cyl_bessel_i(distance, 2 * t); };
  const double expected = 2 * kernel(9) * kernel(0) * kernel(0);
  const double found = u.to_vector()[centre];
  std::printf("the centre is at %.6g, and theory gives %.6g\n", found, expected);
  return std::abs(found / expected - 1) < 1e-6 ? 0 : 1;
}
