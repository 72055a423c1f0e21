// The chain and the lattice, against Boost.odeint with OpenMP. Times are scaled to 10,000 steps.
#include "matrices.hpp"
#include "odeint_openmp.hpp"
#include "timing.hpp"

namespace {

namespace sx = separatrix;

constexpr int side = 512;
constexpr int our_steps = 1000;
constexpr int their_steps = 100;

template <class Ours>
void compare(const char* name, const Ours& ours, const bench::Baseline& theirs, double least) {
  theirs.run();
  bench::require_close(name, ours(their_steps)().to_vector(), theirs.result(), 1e-9);
  const double our_time = sx::workloads::measure(ours(our_steps)).seconds * 10'000 / our_steps;
  bench::report_speedup(name, our_time, "odeint + OpenMP", bench::seconds(theirs) * 10'000 / their_steps,
                        least);
}

}  // namespace

int main() {
  return bench::guarded([] {
    const sx::Device cpu("cpu");
    const sx::workloads::Chain chain = {side * side};
    compare(
        "chain, cpu", [&](int steps) { return sx::workloads::chain(cpu, chain.size, steps); },
        odeint_openmp::chain(chain.phases(), chain.omegas(), their_steps), 15);
    const sx::workloads::Lattice lattice = {side};
    compare(
        "lattice, cpu", [&](int steps) { return sx::workloads::lattice(cpu, lattice.matrix(cpu), steps); },
        odeint_openmp::lattice(lattice.positions(), bench::to_csr(lattice.size(), lattice.all_entries()),
                               their_steps),
        6);
  });
}
