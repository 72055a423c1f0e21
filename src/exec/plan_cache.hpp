#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace separatrix::plan {
struct Plan;
struct Stencil;
struct StencilForm;
struct TileLaunch;
struct Tiling;
}  // namespace separatrix::plan

namespace separatrix::exec {

/// A thread-safe cache of plans. A plan refers to its kernels by key and does not keep them loaded, so the
/// kernel cache's limit is independent of this one.
template <class Plan>
class PlanCache {
 public:
  explicit PlanCache(std::size_t capacity = 1024) : capacity_(capacity) {}

  /// `key` must determine the plan that `make` returns, which runs only on a miss.
  std::shared_ptr<const Plan> get(const std::string& key, const std::function<Plan()>& make) {
    const std::lock_guard lock(mutex_);
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
    // Planning is cheap beside compiling, so a full cache is simply emptied.
    if (plans_.size() >= capacity_) plans_.clear();
    return plans_.emplace(key, std::make_shared<const Plan>(make())).first->second;
  }

 private:
  std::size_t capacity_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Plan>> plans_;
};

class Allocation;
struct InlinedCall;
class PartitionedPlan;

/// What a context remembers of its planning.
struct PlanCaches {
  PlanCache<plan::Plan> plans;
  PlanCache<std::vector<plan::Tiling>> tilings;
  PlanCache<plan::TileLaunch> tile_launches;
  PlanCache<PartitionedPlan> partitioned_plans;
  // What is made of a time step before it is tiled. These hold whole graphs, so few are kept.
  PlanCache<std::vector<InlinedCall>> calls{64};
  PlanCache<plan::StencilForm> stencil_forms{64};
  PlanCache<std::shared_ptr<const plan::Stencil>> stencils{64};
  /// Constants on the device, such as a transform's roots of unity.
  PlanCache<std::shared_ptr<Allocation>> tables{64};
};

}  // namespace separatrix::exec
