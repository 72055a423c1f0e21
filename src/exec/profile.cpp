#include "exec/profile.hpp"

#include "exec/context.hpp"

namespace separatrix {

void exec::Profile::add(const std::string& name, double seconds, double bytes) {
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = positions_.try_emplace(name, kernels_.size());
  KernelProfile& kernel = is_new ? kernels_.emplace_back(KernelProfile{name}) : kernels_[known->second];
  ++kernel.launches;
  kernel.seconds += seconds;
  kernel.bytes += bytes;
}

std::vector<KernelProfile> exec::Profile::kernels() const {
  const std::lock_guard lock(mutex_);
  return kernels_;
}

Profiler::Profiler(const Device& device) : device_(device), profile_(std::make_shared<exec::Profile>()) {
  detail::Access::context(device_).set_profile(profile_);
}

Profiler::~Profiler() { detail::Access::context(device_).set_profile(nullptr); }

std::vector<KernelProfile> Profiler::kernels() const { return profile_->kernels(); }

std::string Profiler::report() const {
  std::string table =
      fmt::format("{:<32}{:>10}{:>12}{:>12}{:>10}\n", "kernel", "launches", "seconds", "GB", "GB/s");
  for (const KernelProfile& kernel : kernels()) {
    table += fmt::format("{:<32}{:>10}{:>12.3g}{:>12.3g}{:>10.1f}\n", kernel.name, kernel.launches,
                         kernel.seconds, kernel.bytes / 1e9, kernel.bytes_per_second() / 1e9);
  }
  return table;
}

}  // namespace separatrix
