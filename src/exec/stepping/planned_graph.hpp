#pragma once

#include <optional>

#include "exec/partition/partitioned_plan.hpp"

namespace separatrix::exec {

/// make_plan() for one device, through its cache.
std::shared_ptr<const plan::Plan> cached_plan(Context& context, const plan::ArrayGraph& graph);

/// An array graph that has been planned for one device or a group, to be run many times on these shapes.
class PlannedGraph {
 public:
  PlannedGraph(Context& context, const plan::ArrayGraph& graph, std::vector<Shape> shapes);

  /// Appends the outputs to the inputs.
  void run(std::vector<Operand>& slots) const;
  /// If a gather is checked, waits for the device, and throws if a position was out of range.
  void report() const;

 private:
  Context& context_;
  std::vector<Shape> shapes_;
  std::shared_ptr<const plan::Plan> plan_;
  std::optional<PartitionedPlan> partitioned_plan_;
  Memory faults_;
};

}  // namespace separatrix::exec
