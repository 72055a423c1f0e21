// Three classic problems through Boost.odeint's unmodified steppers: an ensemble of Lorenz systems, a chain
// of phase oscillators, and a disordered Hamiltonian lattice.
#include <cmath>
#include <cstdio>
#include <separatrix/odeint.hpp>

namespace sx = separatrix;
namespace odeint = boost::numeric::odeint;
using Vector = sx::Array<double>;

namespace {

// Below r = 24, each member comes to rest at z = r - 1.
bool lorenz(const sx::Device& device) {
  using State = sx::MultiArray<double, 3>;
  const Vector r = sx::linspace(device, 2, 10, 1024);
  const auto system = [&](const auto& x, auto& dxdt, auto /*t*/) {
    dxdt = {10 * (x[1] - x[0]), r * x[0] - x[1] - x[0] * x[2], x[0] * x[1] - 8.0 / 3 * x[2]};
  };
  State x = {sx::full(device, 1024, 10), 10, 10};
  State fused = x;
  odeint::integrate_n_steps(odeint::runge_kutta4<State>(), system, x, 0.0, 0.01, 4000);

  // The same stepper, traced: all the steps run inside one kernel.
  using Traced = sx::MultiExpr<double, 3>;
  odeint::runge_kutta4<Traced, double, Traced, sx::Expr<double>> stepper;
  sx::iterate(
      4000, [&](Traced& state, auto step) { stepper.do_step(system, state, 0.01 * step, 0.01); }, fused);
  return norm_inf(x[2] - (r - 1)) < 1e-6 && norm_inf(fused - x) < 1e-9;
}

// The shortest chain has a closed form: both oscillators turn at 1.5 + sin(d), where d is the constant
// difference of their phases.
bool chain(const sx::Device& device) {
  const Vector omega = sx::full(device, 2, 1.5);
  const auto system = [&](const Vector& x, Vector& dxdt, double /*t*/) {
    dxdt = omega + sin(shift(x, 1) - x) + sin(x - shift(x, -1));
  };
  Vector x(device, {0, 0.7});
  const Vector start = x;
  odeint::integrate(system, x, 0.0, 2.0, 0.01);
  return norm_inf(x - start - 2 * (1.5 + std::sin(0.7))) < 1e-9;
}

// A symplectic method keeps the energy.
bool lattice(const sx::Device& device) {
  constexpr std::int64_t side = 32;
  constexpr std::int64_t sites = side * side;
  constexpr double beta = 0.01;
  const std::vector<double> disorder = Vector(sx::random_uniform(1, sx::indices(device, sites))).to_vector();
  std::vector<sx::Triplet> entries;
  for (std::int64_t i = 0; i < sites; ++i) {
    entries.push_back({i, i, -disorder[static_cast<std::size_t>(i)] - 0.4});
    for (const std::int64_t step : {std::int64_t{1}, side, sites - 1, sites - side})
      entries.push_back({i, (i + step) % sites, 0.1});
  }
  const auto a = sx::SparseMatrix<double>::from_triplets(device, {sites, sites}, entries);
  const auto force = [&](const Vector& q, Vector& dp) { dp = a * q - beta * q * q * q; };
  const auto energy = [&](const Vector& q, const Vector& p) {
    return sum(p * p / 2 - q * (a * q) / 2 + beta * pow(q, 4) / 4);
  };

  std::pair<Vector, Vector> state(sx::indices(device, sites) == sites / 2, sx::full(device, sites, 0));
  const double before = energy(state.first, state.second);
  odeint::integrate_n_steps(odeint::symplectic_rkn_sb3a_mclachlan<Vector>(), force, state, 0.0, 0.1, 500);
  return std::abs(energy(state.first, state.second) / before - 1) < 1e-6;
}

}  // namespace

int main() {
  const sx::Device device = sx::Device::best();
  const bool is_right = lorenz(device) && chain(device) && lattice(device);
  std::puts(is_right ? "all three agree with theory" : "a result is wrong");
  return is_right ? 0 : 1;
}
