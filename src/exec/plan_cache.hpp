#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace separatrix::exec {

/// A device's plans. They name their kernels and do not hold them, so each cache keeps its own limit.
template <class Plan>
class PlanCache {
 public:
  /// `key` must determine the plan that `make` returns, which runs only on a miss.
  std::shared_ptr<const Plan> get(const std::string& key, const std::function<Plan()>& make) {
    constexpr std::size_t capacity = 1024;
    const std::lock_guard lock(mutex_);
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
    // A plan takes far less time to make again than its kernels would.
    if (plans_.size() >= capacity) plans_.clear();
    return plans_.emplace(key, std::make_shared<const Plan>(make())).first->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Plan>> plans_;
};

}  // namespace separatrix::exec
