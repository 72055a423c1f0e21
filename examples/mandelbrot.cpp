// The Mandelbrot set, with a loop that runs as long as each pixel needs. It writes mandelbrot.ppm.
#include <cmath>
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  constexpr int side = 1024;
  constexpr int limit = 2000;
  constexpr double pixel = 2.6 / side;
  const auto along = [&](int axis) {
    return pixel * (sx::indices(sx::Device::best(), {side, side}, sx::Axis(axis)) + 0.5);
  };
  const auto c = sx::make_complex(along(1) - 2.05, along(0) - 1.3);

  const auto orbit = sx::loop(
      std::tuple(std::complex(0.0), 0), [&](auto z, auto n) { return norm(z) <= 4 && n < limit; },
      [&](auto z, auto n) { return std::tuple(z * z + c, n + 1); });
  const sx::Array<int> steps = std::get<1>(orbit);
  write_picture("mandelbrot.ppm", select(steps == limit, 0, log(steps)), 0, 5);

  // Published estimates of the set's area are near 1.5066.
  const double area = static_cast<double>(sum(steps == limit)) * pixel * pixel;
  std::printf("the area is about %.3f\n", area);
  return std::abs(area - 1.5066) < 0.01 ? 0 : 1;
}
