// The chain and the lattice, against hand-fused kernels and against Boost.odeint with Thrust. Times are
// scaled to 10,000 steps.
#include "hand_fused.hpp"
#include "matrices.hpp"
#include "odeint_thrust.hpp"
#include "timing.hpp"

namespace {

namespace sx = separatrix;
using sx::workloads::Lattice;

constexpr int checked_steps = 100;

/// `ours(device, steps)` gives a function that solves the problem.
template <class Ours>
double our_seconds(const sx::Device& device, const Ours& ours, int steps) {
  return bench::seconds(device, ours(device, steps)) * 10'000 / steps;
}

template <class Ours, class Theirs>
double checked_seconds(const char* name, const Ours& ours, const Theirs& theirs, int steps) {
  const bench::Baseline checked = theirs(checked_steps);
  checked.run();
  bench::require_close(name, ours(sx::Device("cuda"), checked_steps)().to_vector(), checked.result(), 1e-9);
  return bench::seconds(steps == checked_steps ? checked : theirs(steps)) * 10'000 / steps;
}

template <class Ours, class Theirs>
void compare_with_hand_fused(const char* name, const Ours& ours, const Theirs& theirs) {
  constexpr int steps = 2000;
  const double cuda = our_seconds(sx::Device("cuda"), ours, steps);
  bench::report_slowdown(name, cuda, "hand-fused", checked_seconds(name, ours, theirs, steps), 1.25);
  bench::report_slowdown(fmt::format("{}, OpenCL", name), our_seconds(sx::Device("opencl:gpu"), ours, steps),
                         "our CUDA", cuda, 1.25);
}

template <class Ours, class Theirs>
void compare_with_thrust(const char* name, const Ours& ours, const Theirs& theirs, int steps, double least) {
  bench::report_speedup(name, our_seconds(sx::Device("cuda"), ours, steps), "odeint + Thrust",
                        checked_seconds(name, ours, theirs, checked_steps), least);
}

auto our_chain(std::size_t size) {
  return [size](const sx::Device& device, int steps) { return sx::workloads::chain(device, size, steps); };
}

void compare_lattice_with_thrust(const char* name, const Lattice& lattice,
                                 const std::vector<sx::Triplet>& entries, int steps, double least) {
  const bench::Csr matrix = bench::to_csr(lattice.size(), entries);
  compare_with_thrust(
      name,
      [&](const sx::Device& device, int count) {
        return sx::workloads::lattice(
            device,
            sx::SparseMatrix<double>::from_triplets(device, {lattice.size(), lattice.size()}, entries),
            count);
      },
      [&](int count) { return odeint_thrust::lattice(lattice.positions(), matrix, count); }, steps, least);
}

std::vector<sx::Triplet> renumbered(const Lattice& lattice) {
  constexpr std::ptrdiff_t block = 1024;
  std::vector<std::int64_t> numbers(lattice.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::mt19937 random(1);
  for (auto first = numbers.begin(); first != numbers.end(); first += block)
    std::shuffle(first, first + block, random);
  const auto renumber = [&](std::int64_t site) { return numbers[static_cast<std::size_t>(site)]; };
  std::vector<sx::Triplet> entries = lattice.all_entries();
  for (sx::Triplet& entry : entries) entry = {renumber(entry.row), renumber(entry.column), entry.value};
  return entries;
}

}  // namespace

int main() {
  return bench::guarded([] {
    constexpr int side = 2048;
    const sx::workloads::Chain chain = {side * side};
    compare_with_hand_fused("chain", our_chain(chain.size), [&](int steps) {
      return hand_fused::chain(chain.phases(), chain.omegas(), steps);
    });

    const Lattice lattice = {side};
    std::vector<double> diagonal;
    for (const sx::Triplet& entry : lattice.all_entries()) {
      if (entry.row == entry.column) diagonal.push_back(entry.value);
    }
    compare_with_hand_fused(
        "lattice",
        [&](const sx::Device& device, int steps) {
          return sx::workloads::lattice(device, lattice.matrix(device), steps);
        },
        [&](int steps) { return hand_fused::lattice(lattice.positions(), diagonal, side, steps); });

    const sx::workloads::Chain short_chain = {256};
    compare_with_thrust(
        "chain, 256", our_chain(256),
        [&](int steps) { return odeint_thrust::chain(short_chain.phases(), short_chain.omegas(), steps); },
        10'000, 20);
    compare_lattice_with_thrust("lattice, 4096", {64}, Lattice{64}.all_entries(), 10'000, 20);
    compare_lattice_with_thrust("lattice, renumbered", lattice, renumbered(lattice), 300, 2);
  });
}
