// A pendulum let go from any angle reaches the bottom after a quarter of its period, K(sin(angle / 2)).
// Each member has its own start and its own end time.
#include <cmath>
#include <cstdio>
#include <separatrix/separatrix.hpp>

namespace sx = separatrix;

int main() {
  const sx::Device device = sx::Device::best();
  const sx::Array<double> angle = sx::linspace(device, 0.01, 3, 100'000);

  // The elliptic integral, by the arithmetic-geometric mean.
  sx::Expr<double> arithmetic = 1;
  sx::Expr<double> geometric = cos(angle / 2);
  for (int i = 0; i < 6; ++i) {
    const auto mean = (arithmetic + geometric) / 2;
    geometric = sqrt(arithmetic * geometric);
    arithmetic = mean;
  }

  const auto pendulum = [](const auto& x, auto& dxdt, const auto& /*t*/) {
    dxdt[0] = x[1];
    dxdt[1] = -sin(x[0]);
  };
  const auto result =
      sx::solve_ensemble(pendulum, {angle, 0}, {.to = M_PI / 2 / arithmetic, .rtol = 1e-10, .atol = 1e-12});

  double worst = 0;
  for (const double miss : result.x[0].to_vector()) worst = std::fmax(worst, std::abs(miss));
  std::printf("%zu pendulums on %s end within %.1e of the bottom\n", angle.size(), device.name().c_str(),
              worst);
  return worst < 1e-8 ? 0 : 1;
}
