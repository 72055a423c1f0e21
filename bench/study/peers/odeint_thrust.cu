// Boost.odeint on Thrust's vectors, with cuSPARSE's product.
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <boost/numeric/odeint/external/thrust/thrust_algebra.hpp>
#include <boost/numeric/odeint/external/thrust/thrust_operations.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>
#include <boost/numeric/odeint/stepper/symplectic_rkn_sb3a_mclachlan.hpp>

#include "cusparse_matrix.cuh"
#include "study/inputs.hpp"
#include "study/worker.hpp"

namespace odeint = boost::numeric::odeint;
using Vector = thrust::device_vector<double>;

// Boost 1.74's thrust_resize.hpp does not compile against CUDA 13.
template <>
struct odeint::is_resizeable<Vector> : boost::true_type {};

namespace odeint_thrust {

using Rk4 = odeint::runge_kutta4_classic<Vector, double, Vector, double, odeint::thrust_algebra,
                                         odeint::thrust_operations>;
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
study::Solver solver(System system, std::shared_ptr<State> state, const Vector& shown, int count) {
  return {study::stepping<Stepper>(system, state, finish),
          [state, &shown, count] { return to_host(shown.data().get(), count); }};
}

study::Solver set_up(const std::string& name, int size) {
  if (name == "lorenz") {
    const auto x = std::make_shared<Vector>(3 * size, 10.0);
    return solver<Rk4>(Lorenz{to_device(study::rayleigh_numbers(size))}, x, *x, size);
  }
  if (name == "chain") {
    const auto x = std::make_shared<Vector>(study::phases(size));
    return solver<Rk4>(Chain{to_device(study::frequencies(size))}, x, *x, size);
  }
  const auto state = std::make_shared<std::pair<Vector, Vector>>(study::positions(size), size);
  return solver<Sb3a>(Force{std::make_shared<CusparseMatrix>(study::lattice_matrix(name, size))}, state,
                      state->first, size);
}

}  // namespace odeint_thrust

int main() { return study::serve(odeint_thrust::set_up); }
