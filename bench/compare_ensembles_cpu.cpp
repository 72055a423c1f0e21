// Our CPU back end against Boost.odeint with OpenMP, on the same cores in the same run.
#include "cli/workloads.hpp"
#include "odeint_openmp.hpp"
#include "report.hpp"

namespace {

namespace sx = separatrix;
namespace workloads = sx::workloads;

constexpr int members = 262'144;

void compare_lorenz(const sx::Device& device) {
  constexpr int steps = 10'000;
  constexpr int steps_before_chaos = 100;
  bench::require_close("lorenz", workloads::lorenz(device, members, steps_before_chaos)().x[0].to_vector(),
                       odeint_openmp::lorenz(members, steps_before_chaos), 1e-9);
  const double ours = workloads::measure(workloads::lorenz(device, members, steps)).seconds;
  const double theirs = workloads::measure([] { odeint_openmp::lorenz(members, steps); }).seconds;
  bench::report_speedup("lorenz, cpu", ours, "odeint + OpenMP", theirs, 8);
}

// Tolerances mean different things to different solvers, so ours is tightened until our error is no larger.
void compare_adaptive(const sx::Device& device) {
  const std::vector<double> exact = odeint_openmp::adaptive(members, 1e-13);
  const double their_error = bench::largest_difference(odeint_openmp::adaptive(members, 1e-8), exact);
  const auto our_error = [&](double tolerance) {
    return bench::largest_difference(workloads::adaptive(device, members, tolerance)().x[0].to_vector(),
                                     exact);
  };
  double tolerance = 1e-8;
  while (our_error(tolerance) > their_error && tolerance > 1e-12) tolerance *= 0.9;

  const double ours = workloads::measure(workloads::adaptive(device, members, tolerance)).seconds;
  const double theirs = workloads::measure([] { odeint_openmp::adaptive(members, 1e-8); }).seconds;
  bench::report_speedup("adaptive, cpu", ours, "odeint + OpenMP", theirs, 5);
  fmt::print("  largest error: ours {:.1e} at tolerance {:.1e}, odeint's {:.1e} at 1e-08\n",
             our_error(tolerance), tolerance, their_error);
}

}  // namespace

int main() {
  return bench::guarded([] {
    const sx::Device device("cpu");
    fmt::print("{}, {} threads\n", device.info().description, device.info().compute_units);
    compare_lorenz(device);
    compare_adaptive(device);
  });
}
