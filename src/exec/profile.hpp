#pragma once

#include <map>
#include <mutex>
#include <separatrix/profiler.hpp>

namespace separatrix::exec {

/// Sums launches by kernel. Any thread may add to it.
class Profile {
 public:
  void add(const std::string& name, double seconds, double bytes);
  std::vector<KernelProfile> kernels() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::size_t> positions_;
  std::vector<KernelProfile> kernels_;
};

}  // namespace separatrix::exec
