// Finds and opens devices by name.
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <separatrix/device.hpp>

#include "backends/registry.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "exec/context.hpp"

namespace separatrix {
namespace {

/// What this process has found and opened. It is never destroyed, and the child of a fork() starts a new one.
class Inventory {
 public:
  static Inventory& current() {
    static std::atomic<Inventory*> newest{nullptr};
    Inventory* seen = newest.load();
    if (seen != nullptr && seen->generation_ == fork_generation()) return *seen;
    auto fresh = std::make_unique<Inventory>(seen);
    return newest.compare_exchange_strong(seen, fresh.get()) ? *fresh.release() : *seen;
  }

  explicit Inventory(const Inventory* parent) : parent_(parent) {}

  /// At least one entry, which may be the reason that there are no devices.
  const std::vector<DeviceInfo>& devices(const device::Driver& driver) {
    const std::lock_guard lock(mutex_);
    std::vector<DeviceInfo>& known = found_[driver.name];
    if (!known.empty()) return known;
    try {
      if (!driver.survives_fork && was_started_by_an_ancestor(driver)) {
        fail(
            "it was started before fork(), and does not work in the child; use the cpu, or start a new "
            "process");
      }
      known = driver.probe();
    } catch (const Error& problem) {
      known = {{driver.name, problem.what()}};
    }
    return known;
  }

  exec::Context& open(const device::Driver& driver, std::size_t position) {
    const DeviceInfo& info = devices(driver)[position];
    const std::lock_guard lock(mutex_);
    std::unique_ptr<exec::Context>& context = opened_[info.name];
    if (!context) context = std::make_unique<exec::Context>(info, driver.open(position));
    return *context;
  }

  exec::Context& adopt(const device::Driver& driver, void* queue) {
    if (const std::string& problem = devices(driver)[0].unavailable; devices(driver)[0].name == driver.name)
      refuse("no device {}: {}", driver.name, problem);
    const std::lock_guard lock(mutex_);
    std::unique_ptr<exec::Context>& context = opened_[fmt::format("{}", queue)];
    if (!context) {
      auto [info, backend] = driver.adopt(queue);
      context = std::make_unique<exec::Context>(info, std::move(backend));
    }
    return *context;
  }

 private:
  bool was_started_by_an_ancestor(const device::Driver& driver) const {
    for (const Inventory* older = parent_; older != nullptr; older = older->parent_) {
      if (older->found_.contains(driver.name)) return true;
    }
    return false;
  }

  const Inventory* parent_;
  unsigned generation_ = fork_generation();
  std::mutex mutex_;
  std::map<std::string, std::vector<DeviceInfo>> found_;
  std::map<std::string, std::unique_ptr<exec::Context>> opened_;
};

bool matches(const DeviceInfo& info, std::size_t position, const std::string& selector) {
  if (selector.find_first_not_of("0123456789") == std::string::npos) {
    return selector.empty() || selector == std::to_string(position);
  }
  if (selector == "gpu" || selector == "cpu") return info.is_gpu == (selector == "gpu");
  return lower_case(info.description).find(selector) != std::string::npos;
}

/// A device, or why there is none.
struct Search {
  exec::Context* context = nullptr;
  std::string problem = {};
};

Search search(const device::Driver& driver, const std::string& selector) {
  const std::vector<DeviceInfo>& devices = Inventory::current().devices(driver);
  std::string seen;
  for (std::size_t position = 0; position < devices.size(); ++position) {
    const DeviceInfo& info = devices[position];
    const bool usable = info.unavailable.empty();
    if (usable && matches(info, position, selector)) return {&Inventory::current().open(driver, position)};
    seen += seen.empty() ? "" : "; ";
    seen += usable ? fmt::format("there is {}, {}", info.name, info.description) : info.unavailable;
  }
  return {nullptr, seen};
}

Search search(std::string_view name) {
  const std::string wanted = lower_case(trim(name));
  const std::size_t colon = wanted.find(':');
  const std::string kind = wanted.substr(0, colon);
  if (wanted.find(',') != std::string::npos) return {nullptr, "name one device, not a list"};
  std::vector<std::string> kinds;
  for (const device::Driver& driver : backends::drivers()) {
    if (kind == driver.name)
      return search(driver, colon == std::string::npos ? "" : wanted.substr(colon + 1));
    kinds.emplace_back(driver.name);
  }
  return {nullptr, "a device is cuda, opencl, cpu or reference" + suggest(kind, kinds)};
}

exec::Context& require(std::string_view name, std::string_view origin) {
  const Search found = search(name);
  if (found.context == nullptr) refuse("{}no device {}: {}", origin, quote(name), found.problem);
  return *found.context;
}

}  // namespace

Device::Device(std::string_view name) : context_(&require(name, "")) {}

Device Device::best() {
  if (const auto chosen = environment_variable("SEPARATRIX_DEVICE")) {
    return Device(require(*chosen, "SEPARATRIX_DEVICE: "));
  }
  Search found;
  for (const char* name : {"cuda", "opencl:gpu", "cpu"}) {
    found = search(name);
    if (found.context != nullptr) return Device(*found.context);
  }
  static std::once_flag announced;
  std::call_once(announced,
                 [&] { fmt::print(stderr, "separatrix: using the slow interpreter: {}\n", found.problem); });
  return Device("reference");
}

Device Device::from_opencl(void* queue) {
  for (const device::Driver& driver : backends::drivers()) {
    if (driver.adopt != nullptr) return Device(Inventory::current().adopt(driver, queue));
  }
  internal_error("no back end takes a queue");
}

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> all;
  for (const device::Driver& driver : backends::drivers()) {
    const std::vector<DeviceInfo>& some = Inventory::current().devices(driver);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

const DeviceInfo& Device::info() const { return context_->info(); }

void Device::finish() const { context_->backend().finish(); }

}  // namespace separatrix
