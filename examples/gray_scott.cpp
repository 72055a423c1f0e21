// The Gray-Scott reaction grows a pattern from one patch. It writes gray_scott.ppm.
#include <cstdio>

#include "picture.hpp"

namespace sx = separatrix;

int main() {
  const sx::Device device = sx::Device::best();
  sx::MultiArray<double, 2> start = {sx::full(device, {192, 192}, 1), 0};
  set_slice(start, {0.5, 0.25}, {86, 106}, {86, 106});

  const auto laplacian = [](const auto& field) {
    return stencil(field, sx::periodic,
                   [](auto at) { return at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0); });
  };
  const auto reaction = [&](const auto& x, auto& dxdt, auto /*t*/) {
    const auto &u = x[0], &v = x[1];
    dxdt = {0.16 * laplacian(u) - u * v * v + 0.035 * (1 - u), 0.08 * laplacian(v) + u * v * v - 0.095 * v};
  };
  const auto end = sx::solve(reaction, std::move(start), {.to = 4000, .method = sx::rk4, .dt = 1});
  const sx::Array<double>& v = end.x[1];
  write_picture("gray_scott.ppm", v, 0, 0.4);

  // The pattern has spread, and has kept the patch's symmetry.
  std::printf("v is above 0.2 at %ld points\n", sum(v > 0.2));
  return sum(v > 0.2) > 2000 && norm_inf(v - transpose(v)) < 1e-6 ? 0 : 1;
}
