#include <algorithm>

#include "array/leaves.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::detail {
namespace {

using array::Trace;
using Homes = std::vector<std::optional<ir::BufferId>>;

constexpr std::size_t most_targets = 48;

ir::Graph elementwise_kernel(const Trace& trace, const Homes& homes) {
  ir::Graph function = trace.function();
  function = form_fmas(function, function.inputs.size());
  ir::Builder kernel("assignment");
  for (const ir::Id output : function.outputs) kernel.buffer(function[output].type, true);
  const ir::Values leaves = array::LeafParameters(kernel, trace, homes).at(kernel.index());
  ir::BufferId target = 0;
  for (const ir::Value value : inline_graph(kernel, function, leaves, function.outputs)) {
    kernel.store(target++, kernel.index(), value);
  }
  return kernel.finish();
}

// The target's memory may be overwritten if nothing but the target and this assignment can see it. A leaf
// that reads it then reads through the target's own buffer, so that no two of a kernel's pointers alias.
bool claim(const Storage& target, ir::BufferId buffer, array::Extent extent, const Trace& trace,
           Homes& homes) {
  if (!target.allocation || &target.allocation->context() != extent.context) return false;
  if (target.size != extent.size || target.offset != 0) return false;
  const std::vector<array::Leaf>& leaves = trace.leaves();
  const auto reads_target = [&](const array::Leaf& leaf) {
    return leaf.term->storage.allocation == target.allocation && leaf.term->storage.offset == 0;
  };
  const auto reader = std::find_if(leaves.begin(), leaves.end(), reads_target);
  if (target.allocation.use_count() != 1 + (reader == leaves.end() ? 0 : reader->private_references))
    return false;
  if (reader != leaves.end()) homes[static_cast<std::size_t>(reader - leaves.begin())] = buffer;
  return true;
}

void check_targets(std::span<Storage* const> targets) {
  if (targets.size() > most_targets)
    refuse("tie: {} arrays are more than the limit of {}", targets.size(), most_targets);
  for (Storage* target : targets) {
    if (std::count(targets.begin(), targets.end(), target) > 1) refuse("tie: one array is assigned twice");
  }
}

}  // namespace

void assign(std::span<Storage* const> targets, std::span<const Term> terms) {
  check_targets(targets);
  if (terms.size() == 1 && terms[0] && terms[0]->kind == TermNode::Kind::Array) {
    *targets[0] = terms[0]->storage;
    return;
  }
  const array::Extent extent = array::extent_of(terms, "assignment");
  exec::Context& context = *extent.context;
  const Trace trace(terms);

  Homes homes(trace.leaves().size());
  exec::Arguments arguments;
  arguments.buffers.reserve(targets.size() + homes.size());
  arguments.inputs.reserve(homes.size());
  std::size_t bytes = 0;
  for (ir::BufferId i = 0; i < targets.size(); ++i) {
    const std::size_t element_bytes = size_of(terms[i]->type);
    const bool in_place = claim(*targets[i], i, extent, trace, homes);
    arguments.buffers.push_back(in_place ? targets[i]->allocation
                                         : context.allocate(extent.size, element_bytes));
    bytes += extent.size * element_bytes;
  }

  if (extent.size > 0) {
    bytes += pass_leaves(arguments, trace, homes);
    std::string key;
    key.reserve(1 + homes.size() + trace.key().size());
    key.append("=").append(trace.key());
    for (const std::optional<ir::BufferId>& home : homes) key += static_cast<char>(home ? *home + 1 : 0);
    const auto kernel = context.kernel(key, [&] { return elementwise_kernel(trace, homes); });
    context.launch(*kernel, arguments, 0, static_cast<std::int64_t>(extent.size), bytes);
  }
  // Only now, so that an error leaves every target as it was.
  for (std::size_t i = 0; i < targets.size(); ++i) {
    *targets[i] = {array::element_type(terms[i]->type), std::move(arguments.buffers[i]), 0, extent.size};
  }
}

}  // namespace separatrix::detail
