#include "plan/tile/equal_numbers.hpp"

#include <algorithm>
#include <map>

#include "ir/notation.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::plan {

using namespace ir;

// Value numbering, in which a node's number is the first node that is like it.
Graph with_equal_numbers_shared(const ArrayGraph& graph, std::span<const Bits> values,
                                std::size_t first_constant) {
  Graph function = graph.function;
  std::vector<Id> firsts(function.nodes.size());
  std::vector<bool> is_uniform(function.nodes.size());
  std::map<std::vector<Bits>, Id> known;
  bool has_changed = false;
  // So many are mostly a formula's coefficients, written once for each field or axis, and they would crowd
  // the registers. Fewer stay apart, so that a parameter which happens to equal another needs no other
  // kernel.
  constexpr std::size_t many_numbers = 48;
  const bool shares_all = graph.sources.size() > first_constant + many_numbers;
  for (Id id = 0; id < function.nodes.size(); ++id) {
    Node& node = function.nodes[id];
    std::vector<Bits> key = {static_cast<Bits>(node.op), static_cast<Bits>(node.type)};
    firsts[id] = id;
    for (std::size_t k = 0; shares_all && k < node.operands().size(); ++k) {
      Id& operand = node.slots.at(k);
      if (!is_uniform[operand] || (k == 0 && is_non_local(node.op)) || firsts[operand] == operand) continue;
      operand = firsts[operand];
      has_changed = true;
    }
    if (node.op == Op::Constant) {
      is_uniform[id] = true;
    } else if (node.op == Op::Input) {
      is_uniform[id] = graph.sources[node.payload].kind == Source::Kind::Scalar;
      if (!is_uniform[id] || node.payload < first_constant) continue;
      key.push_back(values[node.payload]);
      firsts[id] = known.try_emplace(key, id).first->second;
    } else if (node.op == Op::Shift) {
      if (!is_uniform[node.slots[0]]) firsts[id] = firsts[node.slots[0]];
    } else if (is_pure(node.op) && !is_non_local(node.op) && node.region == root_region) {
      for (const Id operand : node.operands()) key.push_back(firsts[operand]);
      firsts[id] = known.try_emplace(key, id).first->second;
      is_uniform[id] =
          std::ranges::all_of(node.operands(), [&](Id operand) -> bool { return is_uniform[operand]; });
      for (std::size_t k = 0; !is_uniform[id] && k < node.operands().size(); ++k) {
        const Id shared = function[firsts[id]].slots.at(k);
        if (!is_uniform[shared] || shared == node.slots.at(k)) continue;
        node.slots.at(k) = shared;
        has_changed = true;
      }
    }
  }
  return has_changed ? rewrite(function) : function;
}

Graph with_halving_by_products(const ArrayGraph& graph, std::span<const Bits> values,
                               std::size_t first_constant) {
  const auto is_halving = [&](const Node& node) {
    if ((node.op != Op::Divide && node.op != Op::Quotient) || !is_float(node.type)) return false;
    const Node& divisor = graph.function[node.slots[1]];
    if (divisor.op != Op::Input || divisor.payload < first_constant ||
        graph.sources[divisor.payload].kind != Source::Kind::Scalar)
      return false;
    return is_halving_divisor(decode(divisor.type, values[divisor.payload]));
  };
  if (std::ranges::none_of(graph.function.nodes, is_halving)) return graph.function;
  return rewrite(graph.function, [&](const Node& node, std::span<const Value> operands) {
    return is_halving(node) ? operands[0] * (1 / operands[1]) : copy_node(node, operands);
  });
}

}  // namespace separatrix::plan
