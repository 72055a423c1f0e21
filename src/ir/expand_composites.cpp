#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::ir {

Graph expand_composites(const Graph& graph, bool keeps_approximations) {
  return rewrite(graph, [&](const Node& node, std::span<const Value> operands) {
    const auto expand = describe(node.op).expand;
    const bool stays = expand == nullptr || (keeps_approximations && is_approximate(node.op));
    return stays ? copy_node(node, operands) : expand(operands, node.type);
  });
}

}  // namespace separatrix::ir
