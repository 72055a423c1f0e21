#include "device/kernel_cache.hpp"

#include <algorithm>

#include "base/stopwatch.hpp"

namespace separatrix::device {

std::shared_ptr<const Kernel> KernelCache::get(const std::string& key,
                                               const std::function<ir::Graph()>& build) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    found->second.last_used = ++clock_;
    return found->second.kernel;
  }

  // Each CPU kernel holds a file descriptor, and a process commonly has 1,024.
  constexpr std::size_t capacity = 256;
  if (entries_.size() >= capacity) {
    const auto older = [](const auto& a, const auto& b) { return a.second.last_used < b.second.last_used; };
    entries_.erase(std::min_element(entries_.begin(), entries_.end(), older));
  }
  const Stopwatch stopwatch;
  const ir::Graph graph = build();
  auto kernel = std::make_shared<const Kernel>(
      Kernel{load_or_compile(graph), graph.inputs.size(), plan::hot_loop_cost(graph)});
  entries_[key] = {kernel, ++clock_};
  statistics_.seconds += stopwatch.seconds();
  return kernel;
}

std::unique_ptr<Program> KernelCache::load_or_compile(const ir::Graph& kernel) {
  const std::string toolchain = backend_.toolchain();
  if (toolchain.empty()) return backend_.load(kernel, {});
  const std::string source = backend_.source(kernel);
  const std::string key = toolchain + '\0' + source;
  if (const std::optional<std::string> stored = disk_.find(key)) {
    try {
      std::unique_ptr<Program> program = backend_.load(kernel, *stored);
      ++statistics_.read_from_disk;
      return program;
    } catch (const Error&) {
      // The driver no longer takes this binary, which is one more kind of miss.
    }
  }
  const std::string binary = backend_.compile(source);
  std::unique_ptr<Program> program = backend_.load(kernel, binary);
  ++statistics_.compiled;
  disk_.store(key, binary);
  return program;
}

CompileStatistics KernelCache::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

}  // namespace separatrix::device
