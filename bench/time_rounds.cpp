// The terms of the model of scaling: the rounds of tiles on two partitions of one card. On a small problem, a
// round is all latency.
#include "timing.hpp"

namespace {

namespace sx = separatrix;

template <class Solve>
void describe_rounds(const char* name, const sx::Device& device, const Solve& solve) {
  const double seconds = bench::seconds(device, solve);
  const sx::Profiler profiler(sx::Device("cuda"));
  solve();
  std::int64_t launches = 0;
  for (const sx::KernelProfile& kernel : profiler.kernels()) launches = std::max(launches, kernel.launches);
  fmt::print("{}: {:.3g} s, with {} launches of tiles on each partition\n", name, seconds, launches);
}

}  // namespace

int main() {
  return bench::guarded([] {
    constexpr std::int64_t steps = 10'000;
    const sx::Device two("cuda,cuda");
    const auto lattice = [&](std::size_t side) {
      return sx::workloads::lattice(two, sx::workloads::Lattice{side}.matrix(two), steps);
    };
    describe_rounds("chain", two, sx::workloads::chain(two, 1 << 22, steps));
    describe_rounds("lattice", two, lattice(2048));
    describe_rounds("lattice of 128 x 128", two, lattice(128));
  });
}
