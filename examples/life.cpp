// Conway's Game of Life, from the five cells of the R-pentomino. It writes life.ppm.
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  constexpr int side = 640;
  constexpr int middle = side / 2 * (side + 1);
  const sx::Device device = sx::Device::best();
  sx::Array<bool> alive = sx::full<bool>(device, {side, side}, false);
  scatter(alive, middle + sx::Array<int>(device, {-side, 1 - side, -1, 0, side}), true);

  const auto rule = [](auto at) {
    const auto neighbours =
        at(-1, -1) + at(-1, 0) + at(-1, 1) + at(0, -1) + at(0, 1) + at(1, -1) + at(1, 0) + at(1, 1);
    return neighbours == 3 || (neighbours == 2 && at(0, 0));
  };
  for (int generation = 0; generation < 1103; ++generation) alive = stencil(alive, sx::periodic, rule);
  write_picture("life.ppm", slice(alive, {260, 380}, {230, 410}), 0, 1);

  // It is known to settle at this generation, with 116 cells.
  std::printf("%ld cells are alive\n", sum(alive));
  return sum(alive) == 116 ? 0 : 1;
}
