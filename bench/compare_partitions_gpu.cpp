// What it costs to partition a problem on one card, where that can gain nothing.
#include "timing.hpp"

namespace {

namespace sx = separatrix;

constexpr std::size_t side = 2048;
constexpr std::int64_t steps = 10'000;

/// `problem(device)` gives a function that solves it, and returns an array. If `most` is 0, it is not timed.
template <class Problem>
void compare(const char* name, const Problem& problem, const char* devices, double most) {
  const sx::Device one("cuda");
  const sx::Device several(devices);
  const auto on_one = problem(one);
  const auto on_several = problem(several);
  const std::string what = fmt::format("{}, {}", name, devices);
  bench::require_close(what, on_several().to_vector(), on_one().to_vector(), 0);
  if (most == 0) return fmt::print("{}: the same bits\n", what);
  bench::report_slowdown(what, bench::seconds(several, on_several), "cuda", bench::seconds(one, on_one),
                         most);
}

/// The terms of the model of scaling. On a small problem, a launch is all overhead.
template <class Problem>
void describe_launches(const char* name, const Problem& problem) {
  const sx::Device two("cuda,cuda");
  const auto solve = problem(two);
  const double seconds = bench::seconds(two, solve);
  const sx::Profiler profiler(sx::Device("cuda"));
  solve();
  std::int64_t launches = 0;
  for (const sx::KernelProfile& kernel : profiler.kernels()) launches = std::max(launches, kernel.launches);
  fmt::print("{}: {:.3g} s, with {} launches of tiles on each partition\n", name, seconds, launches);
}

}  // namespace

int main() {
  return bench::guarded([] {
    const auto lorenz = [](const sx::Device& device) {
      return [solve = sx::workloads::lorenz(device, side * side, steps)] { return solve().x[0]; };
    };
    const auto chain = [](const sx::Device& device) {
      return sx::workloads::chain(device, side * side, steps);
    };
    const auto lattice = [](const sx::Device& device) {
      return sx::workloads::lattice(device, sx::workloads::Lattice{side}.matrix(device), steps);
    };
    compare("lorenz", lorenz, "cuda,cuda", 1.1);
    compare("lorenz", lorenz, "cuda,cpu", 1.05);
    compare("chain", chain, "cuda,cuda", 1.25);
    compare("lattice", lattice, "cuda,cuda", 1.25);
    describe_launches("chain", chain);
    describe_launches("lattice", lattice);
    describe_launches("lattice of 128 x 128", [](const sx::Device& device) {
      return sx::workloads::lattice(device, sx::workloads::Lattice{128}.matrix(device), steps);
    });
    compare("lorenz", lorenz, "cuda,opencl:gpu", 0);
    compare("chain", chain, "cuda,opencl:gpu", 0);
    compare(
        "lattice",
        [](const sx::Device& device) {
          return sx::workloads::lattice(device, sx::workloads::Lattice{side}.matrix(device), 500);
        },
        "cuda,opencl:gpu", 0);
  });
}
