#include "odeint_openmp.hpp"

#include <array>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

namespace odeint_openmp {
namespace {

namespace odeint = boost::numeric::odeint;
using State = std::array<double, 3>;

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

}  // namespace odeint_openmp
