// Assignments and reductions: against a hand-written OpenMP loop on the CPU, and against a plain copy on a
// GPU.
#include "array/storage.hpp"
#include "cli/workloads.hpp"
#include "openmp_loops.hpp"
#include "report.hpp"

namespace {

namespace sx = separatrix;
using sx::workloads::measure;

sx::Array<double> random_array(const sx::Device& device, std::size_t count, std::uint64_t seed) {
  return sx::random_uniform(seed, sx::indices(device, count));
}

void compare_with_openmp(const sx::Device& device) {
  constexpr std::size_t count = 1 << 24;
  const sx::Array<double> x = random_array(device, count, 1);
  sx::Array<double> y = random_array(device, count, 2);
  const std::vector<double> host_x = x.to_vector();
  std::vector<double> host_y = y.to_vector();

  const auto ours = [&] { y = 0.5 * y + 2 * x; };
  const auto theirs = [&] { openmp_loops::scale_and_add(0.5, host_y, 2, host_x); };
  ours(), theirs();
  bench::require_close("y = a y + b x", y.to_vector(), host_y, 1e-14);
  bench::require_close("dot", {dot(x, y)}, {openmp_loops::dot(host_x, host_y)}, 1e-3);
  bench::report_speedup("y = a y + b x, cpu", measure(ours).seconds, "OpenMP loop", measure(theirs).seconds,
                        1);
  bench::report_speedup("dot, cpu", measure([&] { dot(x, y); }).seconds, "OpenMP loop",
                        measure([&] { openmp_loops::dot(host_x, host_y); }).seconds, 1);
}

void time_small_assignment(const sx::Device& device) {
  constexpr int repeats = 10'000;
  const sx::Array<double> x = random_array(device, 256, 1);
  sx::Array<double> y = random_array(device, 256, 2);
  const auto assignments = [&] {
    for (int i = 0; i < repeats; ++i) y = 0.5 * y + 2 * x;
  };
  bench::report_slowdown("the same, 256 elements", measure(assignments).seconds / repeats, "the limit", 2e-6,
                         1);
}

void compare_with_copy(const sx::Device& device) {
  constexpr std::size_t count = 1 << 27;
  const sx::Array<double> x = random_array(device, count, 1);
  sx::Array<double> y = random_array(device, count, 2);
  const auto seconds = [&](const auto& work) { return measure([&] { work(), device.finish(); }).seconds; };
  const auto copy = [&] {
    sx::detail::Access::context(device).backend().copy(sx::array::place_of(y.storage()),
                                                       sx::array::place_of(x.storage()), 8 * count);
  };
  const double per_array = seconds(copy) / 2;
  const auto report = [&](const std::string& what, double ours, int arrays) {
    bench::report_speedup(what + ", " + device.name(), ours, "at copy speed", arrays * per_array, 0.9);
  };
  report("y = a y + b x", seconds([&] { y = 0.5 * y + 2 * x; }), 3);
  report("y = a x", seconds([&] { y = 2 * x; }), 2);
  report("sum", seconds([&] { sum(x); }), 1);
  report("dot", seconds([&] { dot(x, y); }), 2);
}

}  // namespace

int main() {
  return bench::guarded([] {
    for (const sx::DeviceInfo& info : sx::Device::list()) {
      if (info.is_gpu) compare_with_copy(sx::Device(info.name));
    }
    compare_with_openmp(sx::Device("cpu"));
    time_small_assignment(sx::Device("cpu"));
  });
}
