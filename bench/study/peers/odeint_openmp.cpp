// Boost.odeint with OpenMP, and the CPU's ceilings.
#include <omp.h>
#include <array>
#include <boost/numeric/odeint/external/openmp/openmp_range_algebra.hpp>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <boost/numeric/odeint/stepper/symplectic_rkn_sb3a_mclachlan.hpp>

#include "study/inputs.hpp"
#include "study/worker.hpp"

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

template <class Solve>
study::Solver for_each_member(int members, Solve solve) {
  const auto result = std::make_shared<Vector>(members);
  return {[=](double effort) {
#pragma omp parallel for schedule(dynamic, 16)
            for (int i = 0; i < members; ++i) (*result)[i] = solve(i, effort);
          },
          [=] { return *result; }};
}

study::Solver lorenz(int members) {
  return for_each_member(members, [r = study::rayleigh_numbers(members)](int i, double steps) {
    odeint::runge_kutta4_classic<State> stepper;
    State x = {10, 10, 10};
    for (int step = 0; step < steps; ++step) stepper.do_step(Lorenz{r[i]}, x, 0.01 * step, 0.01);
    return x[0];
  });
}

study::Solver adaptive(int members) {
  return for_each_member(members, [=](int i, double tolerance) {
    State x = {1, 0, 0};
    odeint::integrate_adaptive(
        odeint::make_controlled(tolerance, tolerance, odeint::runge_kutta_dopri5<State>()),
        Lorenz{21.0 * i / (members - 1)}, x, 0.0, 1.0, 1e-3);
    return x[0];
  });
}

study::Solver chain(int size) {
  const auto system = [omega = study::frequencies(size), last = size - 1](const Vector& x, Vector& dxdt,
                                                                          double /*t*/) {
#pragma omp parallel for
    for (int i = 0; i <= last; ++i)
      dxdt[i] = omega[i] + std::sin(x[std::min(i + 1, last)] - x[i]) + std::sin(x[i] - x[std::max(i - 1, 0)]);
  };
  using Stepper = odeint::runge_kutta4_classic<Vector, double, Vector, double, odeint::openmp_range_algebra>;
  const auto x = std::make_shared<Vector>(study::phases(size));
  return {study::stepping<Stepper>(system, x, [] {}), [=] { return *x; }};
}

study::Solver lattice(bench::Csr matrix) {
  const auto state =
      std::make_shared<std::pair<Vector, Vector>>(study::positions(matrix.size()), Vector(matrix.size()));
  const auto force = [a = std::make_shared<bench::Csr>(std::move(matrix))](const Vector& q, Vector& dp) {
    const bench::Csr& rows = *a;
#pragma omp parallel for
    for (int row = 0; row < rows.size(); ++row) {
      double total = -0.01 * q[row] * q[row] * q[row];
      for (int entry = rows.starts[row]; entry < rows.starts[row + 1]; ++entry)
        total += rows.values[entry] * q[rows.columns[entry]];
      dp[row] = total;
    }
  };
  using Stepper = odeint::symplectic_rkn_sb3a_mclachlan<Vector, Vector, double, Vector, Vector, double,
                                                        odeint::openmp_range_algebra>;
  return {study::stepping<Stepper>(force, state, [] {}), [=] { return state->first; }};
}

/// `size` fused multiply-adds for each step, in twelve independent chains of the widest vectors.
study::Solver arithmetic(int size) {
  using Lanes = double __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
  return for_each_member(size / (12 * static_cast<int>(sizeof(Lanes)) / 8), [](int i, double steps) {
    const auto iterate = [count = static_cast<int>(steps)](auto... x) {
      for (int step = 0; step < count; ++step) ((x = x * 0.999 + 0.5), ...);
      return (x + ...);
    };
    Lanes x = {};
    for (std::size_t lane = 0; lane < sizeof x / 8; ++lane) x[lane] = i + static_cast<double>(lane);
    x = iterate(x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9, x + 10, x + 11);
    double total = 0;
    for (std::size_t lane = 0; lane < sizeof x / 8; ++lane) total += x[lane];
    return total;
  });
}

study::Solver copy(int size) {
  const auto from = std::make_shared<Vector>(study::positions(size)), to = std::make_shared<Vector>(size);
  return {[=](double steps) {
            constexpr int block = 1 << 20;
            for (int step = 0; step < steps; ++step) {
#pragma omp parallel for
              for (int first = 0; first < size; first += block)
                std::copy_n(from->begin() + first, std::min(block, size - first), to->begin() + first);
            }
          },
          [=] { return *to; }};
}

}  // namespace

int main() {
  // odeint's OpenMP algebra leaves the schedule to the run time, whose default is the slowest.
  omp_set_schedule(omp_sched_static, 0);
  return study::serve([](const std::string& system, int size) {
    if (system == "lattice" || system == "shuffled") return lattice(study::lattice_matrix(system, size));
    return (system == "lorenz"     ? lorenz
            : system == "adaptive" ? adaptive
            : system == "chain"    ? chain
            : system == "copy"     ? copy
                                   : arithmetic)(size);
  });
}
