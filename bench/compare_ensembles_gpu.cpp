// Our CUDA and OpenCL back ends against hand-fused kernels, on the same card in the same run. Our times are
// whole calls by the wall clock; theirs are the kernel alone.
#include "cli/workloads.hpp"
#include "hand_fused.hpp"
#include "report.hpp"

namespace {

namespace sx = separatrix;
namespace workloads = sx::workloads;

double median_seconds(const hand_fused::Run& run) {
  std::vector<double> times;
  workloads::measure([&] { times.push_back(run.solve()); });
  std::sort(times.begin(), times.end());
  return times[(times.size() - 1) / 2];
}

template <class Workload>
void compare(const std::string& name, const Workload& on, const hand_fused::Run& hand, double most) {
  const sx::Device cuda("cuda");
  const sx::Device opencl("opencl:gpu");
  bench::require_close(name + " on OpenCL", on(opencl)().x[0].to_vector(), on(cuda)().x[0].to_vector(), 0);
  const double ours = workloads::measure(on(cuda)).seconds;
  bench::report_slowdown(name + ", cuda", ours, "hand-fused", median_seconds(hand), most);
  bench::report_slowdown(name + ", opencl", workloads::measure(on(opencl)).seconds, "our CUDA", ours, 1.25);
}

void compare_lorenz(const sx::Device& cuda) {
  constexpr int members = 1 << 22;
  constexpr int steps = 10'000;
  constexpr int steps_before_chaos = 100;
  const hand_fused::Run brief = hand_fused::lorenz(members, steps_before_chaos);
  brief.solve();
  bench::require_close("lorenz", workloads::lorenz(cuda, members, steps_before_chaos)().x[0].to_vector(),
                       brief.x(), 1e-9);
  compare(
      "lorenz", [](const sx::Device& device) { return workloads::lorenz(device, members, steps); },
      hand_fused::lorenz(members, steps), 1.1);
}

void compare_adaptive(const sx::Device& cuda) {
  constexpr int members = 1 << 20;
  const hand_fused::Run hand = hand_fused::adaptive(members);
  hand.solve();
  const std::vector<double> ours = workloads::adaptive(cuda, members)().x[0].to_vector();
  bench::require_close("adaptive", ours, hand.x(), 1e-5);
  compare(
      "adaptive", [](const sx::Device& device) { return workloads::adaptive(device, members); }, hand, 1.5);
  const std::vector<double> exact = workloads::adaptive(cuda, members, 1e-13)().x[0].to_vector();
  fmt::print("  largest error: ours {:.1e}, hand-fused {:.1e}\n", bench::largest_difference(ours, exact),
             bench::largest_difference(hand.x(), exact));
}

}  // namespace

int main() {
  return bench::guarded([] {
    const sx::Device cuda("cuda");
    fmt::print("{}\n", cuda.info().description);
    compare_lorenz(cuda);
    compare_adaptive(cuda);
  });
}
