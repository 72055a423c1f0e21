#include "array/leaves.hpp"

#include <map>

#include "ir/notation.hpp"

namespace separatrix::array {
namespace {

using Kind = detail::TermNode::Kind;

// Kernels have few argument slots, so further arrays are copied into one buffer for each type.
constexpr std::size_t most_separate_arrays = 64;

struct PackedArrays {
  std::size_t position;
  std::vector<Storage> rows = {};

  exec::Memory pack() const {
    exec::Context& context = rows[0].allocation->context();
    const std::size_t size = rows[0].size();
    const Storage whole = allocate(context, ir_type(rows[0].type), {rows.size(), size});
    for (std::size_t i = 0; i < rows.size(); ++i) copy_elements(row_of(whole, i, size), rows[i]);
    return whole.allocation;
  }
};

}  // namespace

LeafParameters::LeafParameters(ir::Builder& kernel, const Trace& trace) {
  std::map<ir::Type, ir::BufferId> packed;
  std::size_t arrays = 0;
  for (const Leaf& leaf : trace.leaves()) {
    const Kind kind = leaf.term->kind;
    const ir::Type type = leaf.term->type;
    if (kind != Kind::Array) {
      parameters_.push_back({kind, kind == Kind::Scalar ? kernel.input(type) : ir::Value()});
    } else if (arrays++ < most_separate_arrays) {
      parameters_.push_back({kind, kernel.input(ir::Type::I64), kernel.buffer(type, false)});
    } else {
      if (!packed.contains(type)) packed[type] = kernel.buffer(type, false);
      parameters_.push_back({kind, kernel.input(ir::Type::I64), packed[type]});
    }
  }
}

ir::Values LeafParameters::at(ir::Value position) const {
  ir::Values values;
  for (const Parameter& parameter : parameters_) {
    if (parameter.kind == Kind::Array) {
      values.push_back(position.builder().load(parameter.buffer, parameter.input + position));
    } else {
      values.push_back(parameter.kind == Kind::Index ? position : parameter.input);
    }
  }
  return values;
}

std::size_t pass_leaves(exec::Arguments& arguments, const Trace& trace) {
  std::map<ir::Type, PackedArrays> packed;
  std::size_t arrays = 0;
  std::size_t bytes = 0;
  for (const Leaf& each : trace.leaves()) {
    const detail::TermNode& leaf = *each.term;
    if (leaf.kind == Kind::Scalar) arguments.inputs.push_back(leaf.bits);
    if (leaf.kind != Kind::Array) continue;
    bytes += bytes_of(leaf.storage);
    if (arrays++ < most_separate_arrays) {
      arguments.buffers.push_back(leaf.storage.allocation);
      arguments.inputs.push_back(leaf.storage.offset);
    } else {
      const auto [entry, is_new] = packed.try_emplace(leaf.type, PackedArrays{arguments.buffers.size()});
      if (is_new) arguments.buffers.emplace_back();
      arguments.inputs.push_back(entry->second.rows.size() * leaf.storage.size());
      entry->second.rows.push_back(leaf.storage);
    }
  }
  for (const auto& [type, group] : packed) arguments.buffers[group.position] = group.pack();
  return bytes;
}

}  // namespace separatrix::array
