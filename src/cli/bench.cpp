#include <cmath>
#include <numeric>

#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "cli/workloads.hpp"

namespace separatrix::cli {

ExitStatus bench(const BenchFlags& flags) {
  const bool is_adaptive = flags.workload == "adaptive";
  const auto size = static_cast<std::size_t>(flags.size    ? count_in("--size", *flags.size)
                                             : is_adaptive ? 1 << 20
                                                           : 1 << 22);
  const std::int64_t steps = flags.steps ? count_in("--steps", *flags.steps, 0) : 10'000;
  if (is_adaptive && flags.steps)
    tell("warning: the adaptive workload chooses its own steps, and ignores --steps");
  const Device device = device_from(flags.device);

  using Solve = std::function<EnsembleResult<double>()>;
  const Solve solve =
      is_adaptive ? Solve(workloads::adaptive(device, size)) : workloads::lorenz(device, size, steps);
  EnsembleResult<double> result;
  const workloads::Timing timing = workloads::measure([&] {
    result = {};
    result = solve();
  });
  const std::vector<std::int64_t> taken = result.steps.to_vector();
  const std::int64_t mean_steps =
      std::llround(std::accumulate(taken.begin(), taken.end(), 0.0) / static_cast<double>(size));
  const double sum_squares = workloads::sum_of_squares(result.x[0].to_vector());

  if (flags.json) {
    print(fmt::format(R"({{"workload": {}, "device": {}, "size": {}, "steps": {}, "seconds": {}, )"
                      R"("first_call_seconds": {}, "sum_squares": {}}})"
                      "\n",
                      json_string(flags.workload), json_string(device.name()), size, mean_steps,
                      timing.seconds, timing.first_call_seconds, sum_squares));
  } else {
    print(fmt::format(
        "{} on {} ({}): {} members, {} steps each\n{:.4g} s warm, {:.4g} s at first, sum of squares {}\n",
        flags.workload, device.name(), device.info().description, size, mean_steps, timing.seconds,
        timing.first_call_seconds, sum_squares));
  }
  return Success;
}

}  // namespace separatrix::cli
