// study_fused DEVICE f64|f32|fast: Separatrix's own solvers.
#include "matrices.hpp"
#include "study/inputs.hpp"
#include "study/worker.hpp"
#include "workloads/workloads.hpp"

namespace {

namespace sx = separatrix;
namespace workloads = sx::workloads;

template <class T, class Solve>
study::Solver keeping_result(const sx::Device& device, Solve solve) {
  const auto x = std::make_shared<sx::Array<T>>();
  return {[=](double effort) {
            *x = sx::Array<T>();
            *x = solve(effort);
            device.finish();
          },
          [=] { return sx::Array<double>(sx::cast<double>(*x)).to_vector(); }};
}

template <class T>
study::Solver set_up(const sx::Device& device, sx::Math math, const std::string& name, int count) {
  const auto size = static_cast<std::size_t>(count);
  if (name == "adaptive") {
    return keeping_result<T>(device, [=, system = workloads::lorenz_system(
                                             sx::linspace<T>(device, 0, 21, size))](double tolerance) {
      return sx::solve_ensemble<T>(system, {1, 0, 0}, {.to = 1, .rtol = tolerance, .atol = tolerance}).x[0];
    });
  }
  if (name == "lorenz") {
    return keeping_result<T>(
        device, [=, system = workloads::lorenz_system(sx::linspace<T>(device, 0.1, 50, size))](double steps) {
          return sx::solve_ensemble<T>(system, {10, 10, 10},
                                       {.to = 0.01 * steps, .method = sx::rk4, .dt = 0.01, .math = math})
              .x[0];
        });
  }
  if (name == "chain") {
    return keeping_result<T>(device, [=, system = workloads::Chain{size}.system<T>(device),
                                      start = sx::tabulate<T>(device, size, workloads::Chain::phase)](
                                         double steps) {
      return sx::solve(system, start, {.to = 0.01 * steps, .method = sx::rk4, .dt = 0.01, .math = math}).x;
    });
  }
  const workloads::Lattice lattice = {static_cast<std::size_t>(study::side_of(count))};
  const sx::SparseMatrix<T> matrix = name == "shuffled"
                                         ? bench::on_device<T>(device, study::lattice_matrix(name, count))
                                         : lattice.matrix<T>(device);
  return keeping_result<T>(device, [=, force = workloads::Lattice::force(matrix),
                                    q = sx::tabulate<T>(device, size, workloads::Lattice::position),
                                    p = sx::full<T>(device, size, 0)](double steps) {
    return sx::solve_hamiltonian(force, q, p, {.to = 0.01 * steps, .dt = 0.01, .math = math}).q;
  });
}

}  // namespace

int main(int count, char** arguments) {
  return study::serve([&](const std::string& system, int size) {
    if (count != 3) throw std::runtime_error("usage: study_fused DEVICE f64|f32|fast");
    const std::string kind = arguments[2];
    return (kind == "f64" ? set_up<double> : set_up<float>)(sx::Device(arguments[1]),
                                                            kind == "fast" ? sx::Math::Fast
                                                                           : sx::Math::Reproducible,
                                                            system, size);
  });
}
