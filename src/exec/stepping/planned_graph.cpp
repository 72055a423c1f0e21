#include "exec/stepping/planned_graph.hpp"

#include "plan/graph_key.hpp"

namespace separatrix::exec {

std::shared_ptr<const plan::Plan> cached_plan(Context& context, const plan::ArrayGraph& graph) {
  return context.caches().plans.get("graph " + graph_key(graph),
                                    [&] { return make_plan(graph, context.target()); });
}

PlannedGraph::PlannedGraph(Context& context, const plan::ArrayGraph& graph, std::vector<Shape> shapes)
    : context_(context), shapes_(std::move(shapes)) {
  if (context.group() != nullptr) {
    partitioned_plan_.emplace(context, graph, shapes_);
    return;
  }
  plan_ = cached_plan(context, graph);
  if (plan_->has_bounds_checks) faults_ = make_faults(context, shapes_);
}

void PlannedGraph::run(std::vector<Operand>& slots) const {
  if (plan_) return run_plan(context_, *plan_, shapes_, slots, faults_);
  partitioned_plan_->run(shapes_, slots);
}

void PlannedGraph::report() const {
  if (faults_) report_faults(context_, faults_, shapes_);
}

}  // namespace separatrix::exec
