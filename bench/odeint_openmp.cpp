#include "odeint_openmp.hpp"

#include <omp.h>
#include <array>
#include <boost/numeric/odeint/external/openmp/openmp_range_algebra.hpp>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <boost/numeric/odeint/stepper/symplectic_rkn_sb3a_mclachlan.hpp>
#include <cmath>
#include <memory>

namespace odeint_openmp {
namespace {

namespace odeint = boost::numeric::odeint;
using State = std::array<double, 3>;
using Vector = std::vector<double>;

struct Lorenz {
  double r;
  void operator()(const State& x, State& dxdt, double /*t*/) const {
    dxdt = {10 * (x[1] - x[0]), r * x[0] - x[1] - x[0] * x[2], x[0] * x[1] - 8.0 / 3 * x[2]};
  }
};

}  // namespace

std::vector<double> lorenz(int members, int steps) {
  std::vector<double> result(members);
#pragma omp parallel for schedule(dynamic, 256)
  for (int i = 0; i < members; ++i) {
    odeint::runge_kutta4<State> stepper;
    const Lorenz system{0.1 + 49.9 * i / (members - 1)};
    State x = {10, 10, 10};
    for (int step = 0; step < steps; ++step) stepper.do_step(system, x, 0.01 * step, 0.01);
    result[i] = x[0];
  }
  return result;
}

std::vector<double> adaptive(int members, double tolerance) {
  std::vector<double> result(members);
#pragma omp parallel for schedule(dynamic, 256)
  for (int i = 0; i < members; ++i) {
    State x = {1, 0, 0};
    odeint::integrate_adaptive(
        odeint::make_controlled(tolerance, tolerance, odeint::runge_kutta_dopri5<State>()),
        Lorenz{21.0 * i / (members - 1)}, x, 0.0, 1.0, 1e-3);
    result[i] = x[0];
  }
  return result;
}

bench::Baseline chain(const Vector& phases, const Vector& omega, int steps) {
  const auto system = [omega](const Vector& x, Vector& dxdt, double /*t*/) {
    const int last = static_cast<int>(x.size()) - 1;
#pragma omp parallel for
    for (int i = 0; i <= last; ++i)
      dxdt[i] = omega[i] + std::sin(x[std::min(i + 1, last)] - x[i]) + std::sin(x[i] - x[std::max(i - 1, 0)]);
  };
  using Stepper = odeint::runge_kutta4<Vector, double, Vector, double, odeint::openmp_range_algebra>;
  const auto x = std::make_shared<Vector>(phases);
  return {[=, stepper = std::make_shared<Stepper>()] {
            omp_set_schedule(omp_sched_static, 0);
            for (int step = 0; step < steps; ++step) stepper->do_step(std::cref(system), *x, 0.0, 0.01);
          },
          [=] { return *x; }};
}

bench::Baseline lattice(const Vector& start, const bench::Csr& a, int steps) {
  const auto force = [a](const Vector& q, Vector& dp) {
#pragma omp parallel for
    for (int row = 0; row < a.size(); ++row) {
      double total = -0.01 * q[row] * q[row] * q[row];
      for (int entry = a.starts[row]; entry < a.starts[row + 1]; ++entry)
        total += a.values[entry] * q[a.columns[entry]];
      dp[row] = total;
    }
  };
  using Stepper = odeint::symplectic_rkn_sb3a_mclachlan<Vector, Vector, double, Vector, Vector, double,
                                                        odeint::openmp_range_algebra>;
  const auto state = std::make_shared<std::pair<Vector, Vector>>(start, Vector(start.size()));
  return {[=, stepper = std::make_shared<Stepper>()] {
            omp_set_schedule(omp_sched_static, 0);
            for (int step = 0; step < steps; ++step) stepper->do_step(std::cref(force), *state, 0.0, 0.01);
          },
          [=] { return state->first; }};
}

}  // namespace odeint_openmp
