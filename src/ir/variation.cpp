#include "ir/variation.hpp"

#include <algorithm>

namespace separatrix::ir {
namespace {

Variation classify(const Graph& kernel, Id id, const std::vector<Variation>& known) {
  const Node& node = kernel[id];
  const auto uniform = [&](Id other) { return known[other] == Variation::Uniform; };
  const auto offset_index = [&](Id a, Id b) { return known[a] == Variation::Consecutive && uniform(b); };
  if (node.op == Op::Index)
    return node.payload == static_cast<Bits>(Position::Own) ? Variation::Consecutive : Variation::Uniform;
  if (node.op == Op::Subtract && offset_index(node.slots[0], node.slots[1])) return Variation::Consecutive;
  if (node.op == Op::GroupMin) return Variation::Uniform;
  if (node.op == Op::Claim) return Variation::Varying;
  if (node.op == Op::Add &&
      (offset_index(node.slots[0], node.slots[1]) || offset_index(node.slots[1], node.slots[0]))) {
    return Variation::Consecutive;
  }
  if (node.op == Op::Carry &&
      !(uniform(kernel.update_of(id)) && uniform(kernel.regions[node.region].condition))) {
    return Variation::Varying;
  }
  const std::span<const Id> operands = node.operands();
  return std::all_of(operands.begin(), operands.end(), uniform) ? Variation::Uniform : Variation::Varying;
}

}  // namespace

std::vector<Variation> find_variation(const Graph& kernel) {
  std::vector<Variation> known(kernel.nodes.size(), Variation::Uniform);
  // A carry depends on nodes after it, so repeat until nothing changes.
  for (bool changed = true; changed;) {
    changed = false;
    for (Id id = 0; id < kernel.nodes.size(); ++id) {
      const Variation variation = classify(kernel, id, known);
      changed = changed || variation != known[id];
      known[id] = variation;
    }
  }
  return known;
}

}  // namespace separatrix::ir
