#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <boost/numeric/odeint/external/thrust/thrust_algebra.hpp>
#include <boost/numeric/odeint/external/thrust/thrust_operations.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/symplectic_rkn_sb3a_mclachlan.hpp>

#include "cusparse_matrix.cuh"
#include "odeint_thrust.hpp"

namespace odeint = boost::numeric::odeint;
using Vector = thrust::device_vector<double>;

// Boost 1.74's thrust_resize.hpp does not compile against CUDA 13.
template <>
struct odeint::is_resizeable<Vector> : boost::true_type {};

namespace odeint_thrust {

using Rk4 =
    odeint::runge_kutta4<Vector, double, Vector, double, odeint::thrust_algebra, odeint::thrust_operations>;
using Sb3a = odeint::symplectic_rkn_sb3a_mclachlan<Vector, Vector, double, Vector, Vector, double,
                                                   odeint::thrust_algebra, odeint::thrust_operations>;

template <class Body>
void for_each_index(int count, Body body) {
  thrust::for_each_n(thrust::cuda::par_nosync, thrust::counting_iterator<int>(0), count, body);
}

struct Lorenz {
  std::shared_ptr<double> r;
  void operator()(const Vector& state, Vector& rate, double) const {
    const int n = state.size() / 3;
    for_each_index(n, [s = state.data().get(), d = rate.data().get(), r = r.get(), n] __device__(int i) {
      const double x = s[i], y = s[n + i], z = s[2 * n + i];
      d[i] = 10 * (y - x), d[n + i] = r[i] * x - y - x * z, d[2 * n + i] = x * y - 8.0 / 3 * z;
    });
  }
};

struct Chain {
  std::shared_ptr<double> omega;
  void operator()(const Vector& state, Vector& rate, double) const {
    const int n = state.size();
    for_each_index(n, [x = state.data().get(), d = rate.data().get(), w = omega.get(), n] __device__(int i) {
      d[i] = w[i] + sin(x[min(i + 1, n - 1)] - x[i]) + sin(x[i] - x[max(i - 1, 0)]);
    });
  }
};

struct Force {
  std::shared_ptr<CusparseMatrix> matrix;
  void operator()(const Vector& position, Vector& force) const {
    for_each_index(position.size(), [q = position.data().get(), f = force.data().get()] __device__(int i) {
      f[i] = -0.01 * q[i] * q[i] * q[i];
    });
    matrix->multiply(position.data().get(), 1, force.data().get());
  }
};

template <class Stepper, class System, class State>
bench::Baseline stepping(System system, std::shared_ptr<State> state, const Vector& shown, std::size_t count,
                         int steps) {
  return {[=, stepper = std::make_shared<Stepper>()] {
            for (int step = 0; step < steps; ++step) stepper->do_step(system, *state, 0.0, 0.01);
            finish();
          },
          [state, &shown, count] { return to_host(shown.data().get(), count); }};
}

bench::Baseline lorenz(const std::vector<double>& r, int steps) {
  const auto x = std::make_shared<Vector>(3 * r.size(), 10.0);
  return stepping<Rk4>(Lorenz{to_device(r)}, x, *x, r.size(), steps);
}

bench::Baseline chain(const std::vector<double>& phases, const std::vector<double>& omega, int steps) {
  const auto x = std::make_shared<Vector>(phases);
  return stepping<Rk4>(Chain{to_device(omega)}, x, *x, phases.size(), steps);
}

bench::Baseline lattice(const std::vector<double>& q, const bench::Csr& matrix, int steps) {
  const auto state = std::make_shared<std::pair<Vector, Vector>>(q, q.size());
  return stepping<Sb3a>(Force{std::make_shared<CusparseMatrix>(matrix)}, state, state->first, q.size(),
                        steps);
}

}  // namespace odeint_thrust
