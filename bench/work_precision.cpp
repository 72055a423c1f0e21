// work_precision robertson|adaptive DEVICE FILE: prints "solver,seconds,error" for a range of tolerances, and
// writes the reference solution to the file as raw doubles. work_precision.py adds the peers that run in
// Python, and draws it all.
#include <fstream>

#include "timing.hpp"
#ifdef HAVE_SUNDIALS
#include "cvode.hpp"
#endif

namespace {

namespace sx = separatrix;

constexpr std::size_t members = 100'000;
constexpr double robertson_atol_per_rtol = 1e-10;

class Problem {
 public:
  Problem(const std::string& name, const sx::Device& device)
      : is_stiff(name == "robertson"),
        parameter(is_stiff ? sx::linspace(device, 0.04, 0.08, members)
                           : sx::linspace(device, 0, 21, members)),
        reference(flattened(solve(is_stiff ? sx::rosenbrock : sx::rkf78, is_stiff ? 1e-13 : 1e-15))) {
    bench::require_close(
        name, {is_stiff ? reference[0] / 2.083340149701255e-8 : reference[members - 1] / -6.450579147319},
        {1}, 1e-10);
  }

  sx::EnsembleResult<> solve(const sx::Method& method, double tolerance) const {
    if (!is_stiff)
      return sx::solve_ensemble(sx::workloads::lorenz_system(parameter), {1, 0, 0},
                                {.to = 1, .method = method, .rtol = tolerance, .atol = tolerance});
    const auto robertson = [&](const auto& y, auto& dydt, const auto& /*t*/) {
      dydt[0] = -parameter * y[0] + 1e4 * y[1] * y[2];
      dydt[2] = 3e7 * y[1] * y[1];
      dydt[1] = -dydt[0] - dydt[2];
    };
    return sx::solve_ensemble(
        robertson, {1, 0, 0},
        {.to = 1e11, .method = method, .rtol = tolerance, .atol = tolerance * robertson_atol_per_rtol});
  }

  static std::vector<double> flattened(const sx::EnsembleResult<>& result) {
    std::vector<double> all;
    for (const sx::Array<double>& state : result.x)
      std::ranges::copy(state.to_vector(), std::back_inserter(all));
    return all;
  }

  /// The error is the largest of any member and state, and relative if the problem is stiff.
  void report(std::string_view solver, double seconds, std::vector<double> ends) const {
    for (std::size_t i = 0; is_stiff && i < ends.size(); ++i) ends[i] /= reference[i];
    fmt::print("{},{},{}\n", solver, seconds,
               bench::largest_difference(ends, is_stiff ? std::vector(ends.size(), 1.0) : reference));
  }

  bool is_stiff;
  sx::Array<double> parameter;
  std::vector<double> reference;
};

}  // namespace

int main(int argc, char** argv) {
  return bench::guarded([&] {
    if (argc != 4) throw std::runtime_error("usage: work_precision robertson|adaptive DEVICE FILE");
    const Problem problem(argv[1], sx::Device(argv[2]));
    std::ofstream(argv[3], std::ios::binary)
        .write(reinterpret_cast<const char*>(problem.reference.data()),
               static_cast<std::streamsize>(problem.reference.size() * sizeof(double)));
    for (const sx::Method& method : problem.is_stiff
                                        ? std::vector{sx::rosenbrock}
                                        : std::vector{sx::dopri5, sx::tsit5, sx::rkf78, sx::bulirsch_stoer}) {
      for (int digits = 2; digits <= (problem.is_stiff ? 10 : 12); ++digits) {
        const auto solve = [&] { return problem.solve(method, std::pow(10.0, -digits)); };
        problem.report(fmt::format("Separatrix {}", method.name()), sx::workloads::measure(solve).seconds,
                       Problem::flattened(solve()));
      }
    }
#ifdef HAVE_SUNDIALS
    if (!problem.is_stiff || problem.parameter.device().info().is_gpu) return;
    for (const double tolerance : {1e-3, 1e-5, 1e-7, 1e-9}) {
      const auto start = std::chrono::steady_clock::now();
      const std::vector<double> ends =
          cvode::robertson(problem.parameter.to_vector(), tolerance, tolerance * robertson_atol_per_rtol);
      problem.report("CVODE", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                     ends);
    }
#endif
  });
}
