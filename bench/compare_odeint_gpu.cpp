// Boost.odeint's unmodified, untraced steppers: on our arrays, and on Thrust's.
#include <separatrix/odeint.hpp>

#include "matrices.hpp"
#include "odeint_thrust.hpp"
#include "timing.hpp"

namespace {

namespace sx = separatrix;
namespace odeint = boost::numeric::odeint;
using Vector = sx::Array<double>;

constexpr int steps = 50;

template <class Stepper, class System, class State>
void compare(const char* name, System system, State& state, const Vector& shown,
             const bench::Baseline& thrust) {
  Stepper stepper;
  const auto run = [&] {
    for (int step = 0; step < steps; ++step) stepper.do_step(system, state, 0.0, 0.01);
  };
  bench::compare(fmt::format("{}, {}", name, shown.size()), shown, run, "odeint + Thrust", thrust, 1e-9, 1);
}

void compare_at(const sx::Device& device, std::size_t side) {
  const std::size_t size = side * side;
  using Triple = sx::MultiArray<double, 3>;
  const Vector r = sx::linspace(device, 0.1, 50, size);
  const auto lorenz = [&](const Triple& x, Triple& dxdt, double /*t*/) {
    dxdt = {10 * (x[1] - x[0]), r * x[0] - x[1] - x[0] * x[2], x[0] * x[1] - 8.0 / 3 * x[2]};
  };
  Triple x = {sx::full(device, size, 10), 10, 10};
  compare<odeint::runge_kutta4<Triple>>("lorenz", lorenz, x, x[0],
                                        odeint_thrust::lorenz(r.to_vector(), steps));

  const sx::workloads::Chain chain = {size};
  Vector phases(device, chain.phases());
  compare<odeint::runge_kutta4<Vector>>("chain", chain.system(device), phases, phases,
                                        odeint_thrust::chain(chain.phases(), chain.omegas(), steps));

  const sx::workloads::Lattice lattice = {side};
  std::pair<Vector, Vector> state(Vector(device, lattice.positions()), sx::full(device, size, 0));
  compare<odeint::symplectic_rkn_sb3a_mclachlan<Vector>>(
      "lattice", sx::workloads::Lattice::force(lattice.matrix(device)), state, state.first,
      odeint_thrust::lattice(lattice.positions(), bench::to_csr(size, lattice.all_entries()), steps));
}

}  // namespace

int main() {
  return bench::guarded([] {
    for (const std::size_t side : {16, 64, 256, 512, 1024, 2048}) compare_at(sx::Device("cuda"), side);
  });
}
