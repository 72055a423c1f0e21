// study_viennacl gpu|cpu csr|ell: Boost.odeint on ViennaCL's vectors, through OpenCL. ViennaCL fuses two
// terms at most, so the longer sums and the systems are kernels of its users' own.
#include <boost/numeric/odeint/algebra/vector_space_algebra.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>
#include <boost/numeric/odeint/stepper/symplectic_rkn_sb3a_mclachlan.hpp>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/ell_matrix.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/vector.hpp>

#include "study/inputs.hpp"
#include "study/worker.hpp"

namespace odeint = boost::numeric::odeint;
using Vector = viennacl::vector<double>;

template <>
struct odeint::is_resizeable<Vector> : boost::true_type {};
template <>
struct odeint::same_size_impl<Vector, Vector> {
  static bool same_size(const Vector& a, const Vector& b) { return a.size() == b.size(); }
};
template <>
struct odeint::resize_impl<Vector, Vector> {
  static void resize(Vector& vector, const Vector& model) { vector.resize(model.size(), false); }
};

namespace {

constexpr const char* kernels = R"(#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define IN __global const double*
__kernel void sum(__global double* x, IN a, IN b, IN c, IN d, IN e, double p, double q, double r, double s, double t) {
  const int i = get_global_id(0);
  x[i] = p * a[i] + q * b[i] + r * c[i] + s * d[i] + t * e[i];
}
__kernel void lorenz(__global double* rate, IN state, IN r) {
  const int i = get_global_id(0), n = get_global_size(0);
  const double x = state[i], y = state[n + i], z = state[2 * n + i];
  rate[i] = 10 * (y - x), rate[n + i] = r[i] * x - y - x * z, rate[2 * n + i] = x * y - 8.0 / 3 * z;
}
__kernel void chain(__global double* rate, IN x, IN omega) {
  const int i = get_global_id(0), n = get_global_size(0);
  rate[i] = omega[i] + sin(x[min(i + 1, n - 1)] - x[i]) + sin(x[i] - x[max(i - 1, 0)]);
}
__kernel void add_cubes(__global double* force, IN q) {
  const int i = get_global_id(0);
  force[i] -= 0.01 * q[i] * q[i] * q[i];
})";

/// The size is a multiple of 256.
template <class... Arguments>
void launch(const char* name, std::size_t size, const Arguments&... arguments) {
  static viennacl::ocl::program& program = viennacl::ocl::current_context().add_program(kernels, "study");
  viennacl::ocl::kernel& kernel = program.get_kernel(name);
  kernel.local_work_size(0, 256);
  kernel.global_work_size(0, size);
  viennacl::ocl::enqueue(kernel(arguments...));
}

// NOLINTBEGIN(readability-identifier-naming): odeint looks for these names.
struct Operations {
  template <class...>
  struct scale_sum2 {
    scale_sum2(double first, double second) : p(first), q(second) {}
    void operator()(Vector& x, const Vector& a, const Vector& b) const { x = p * a + q * b; }
    double p, q;
  };
  template <class...>
  struct scale_sum5 {
    template <class... Factors>
    explicit scale_sum5(Factors... each) : f{each...} {}
    template <class... Terms>
    void operator()(Vector& x, const Terms&... terms) const {
      launch("sum", x.size(), x, terms..., f[0], f[1], f[2], f[3], f[4]);
    }
    std::array<double, 5> f;
  };
};
// NOLINTEND(readability-identifier-naming)

Vector upload(const std::vector<double>& values) {
  Vector vector(values.size());
  viennacl::fast_copy(values, vector);
  return vector;
}

std::vector<double> download(const Vector& vector, int count) {
  std::vector<double> values(count);
  viennacl::fast_copy(vector.begin(), vector.begin() + count, values.begin());
  return values;
}

study::Solver by_runge_kutta(const std::string& name, const std::vector<double>& start,
                             const std::vector<double>& parameters) {
  using Stepper =
      odeint::runge_kutta4_classic<Vector, double, Vector, double, odeint::vector_space_algebra, Operations>;
  const auto system = [name, given = upload(parameters)](const Vector& x, Vector& rate, double /*t*/) {
    launch(name.c_str(), given.size(), rate, x, given);
  };
  const auto x = std::make_shared<Vector>(upload(start));
  return {study::stepping<Stepper>(system, x, viennacl::backend::finish),
          [x, count = static_cast<int>(parameters.size())] { return download(*x, count); }};
}

/// Rows of one length suit the ELL format, which has no other way in.
void fill(viennacl::ell_matrix<double>& matrix, const bench::Csr& rows) {
  std::vector<std::map<unsigned, double>> entries(rows.size());
  for (int row = 0; row < rows.size(); ++row) {
    for (int k = rows.starts[row]; k < rows.starts[row + 1]; ++k)
      entries[row][rows.columns[k]] = rows.values[k];
  }
  viennacl::copy(entries, matrix);
}

void fill(viennacl::compressed_matrix<double>& matrix, const bench::Csr& rows) {
  matrix.set(rows.starts.data(), rows.columns.data(), rows.values.data(), rows.size(), rows.size(),
             rows.values.size());
}

template <class Matrix>
study::Solver lattice(int size) {
  using Stepper = odeint::symplectic_rkn_sb3a_mclachlan<Vector, Vector, double, Vector, Vector, double,
                                                        odeint::vector_space_algebra, Operations>;
  const auto a = std::make_shared<Matrix>();
  fill(*a, study::lattice_matrix("lattice", size));
  const auto force = [a](const Vector& q, Vector& dp) {
    dp = viennacl::linalg::prod(*a, q);
    launch("add_cubes", q.size(), dp, q);
  };
  const auto state = std::make_shared<std::pair<Vector, Vector>>(upload(study::positions(size)),
                                                                 upload(std::vector<double>(size)));
  return {study::stepping<Stepper>(force, state, viennacl::backend::finish),
          [=] { return download(state->first, size); }};
}

void choose_device(cl_device_type kind) {
  for (viennacl::ocl::platform& platform : viennacl::ocl::get_platforms()) {
    for (const viennacl::ocl::device& device : platform.devices(CL_DEVICE_TYPE_ALL)) {
      if ((device.type() & kind) != 0) return viennacl::ocl::setup_context(0, device);
    }
  }
  throw std::runtime_error("there is no such OpenCL device");
}

}  // namespace

int main(int count, char** arguments) {
  bool has_device = false;
  return study::serve([&](const std::string& name, int size) {
    if (count != 3) throw std::runtime_error("usage: study_viennacl gpu|cpu csr|ell");
    if (!std::exchange(has_device, true))
      choose_device(std::string(arguments[1]) == "gpu" ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    if (name == "lorenz")
      return by_runge_kutta(name, std::vector<double>(std::size_t{3} * size, 10),
                            study::rayleigh_numbers(size));
    if (name == "chain") return by_runge_kutta(name, study::phases(size), study::frequencies(size));
    return std::string(arguments[2]) == "ell" ? lattice<viennacl::ell_matrix<double>>(size)
                                              : lattice<viennacl::compressed_matrix<double>>(size);
  });
}
