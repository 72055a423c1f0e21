#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::ir {

Graph expand_composites(const Graph& graph) {
  return rewrite(graph, [](const Node& node, std::span<const Value> operands) {
    const auto expand = describe(node.op).expand;
    return expand != nullptr ? expand(operands, node.type) : copy_node(node, operands);
  });
}

}  // namespace separatrix::ir
