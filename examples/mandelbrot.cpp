// The Mandelbrot set, with a loop that runs as long as each pixel needs. It writes mandelbrot.pgm.
#include <cmath>
#include <cstdio>
#include <fstream>
#include <separatrix/separatrix.hpp>

namespace sx = separatrix;

int main() {
  constexpr int side = 1024;
  constexpr int limit = 2000;
  constexpr double span = 2.6;
  const auto pixel = sx::indices(sx::Device::best(), std::size_t{side} * side);
  const auto cx = -2.05 + span / side * (pixel % side + 0.5);
  const auto cy = -span / 2 + span / side * (pixel / side + 0.5);

  const auto orbit = sx::loop(
      std::tuple(0.0, 0.0, 0), [&](auto x, auto y, auto n) { return x * x + y * y <= 4 && n < limit; },
      [&](auto x, auto y, auto n) { return std::tuple(x * x - y * y + cx, 2 * x * y + cy, n + 1); });
  const sx::Array<int> steps = std::get<2>(orbit);

  const sx::Array<std::uint8_t> grey = select(steps == limit, 0, 255 - 30 * log(steps));
  std::ofstream picture("mandelbrot.pgm", std::ios::binary);
  picture << "P5 " << side << ' ' << side << " 255\n";
  for (const std::uint8_t value : grey.to_vector()) picture << value;

  // Published estimates of the set's area are near 1.5066.
  const double area = static_cast<double>(sum(steps == limit)) * span * span / side / side;
  std::printf("the area is about %.3f\n", area);
  return picture.flush() && std::abs(area - 1.5066) < 0.01 ? 0 : 1;
}
