#include "array/trace.hpp"

#include <map>
#include <tuple>
#include <unordered_map>

#include "ir/notation.hpp"

namespace separatrix::array {
namespace {

using detail::TermNode;
using Kind = TermNode::Kind;

// Past this, compilers take many minutes.
constexpr std::size_t most_operations = 100'000;

// Kernels have few argument slots, so further arrays are copied into one buffer for each type.
constexpr std::size_t most_separate_arrays = 64;

class Importer {
 public:
  Importer(ir::Builder& builder, std::span<const Term> placeholders, std::vector<Term>& leaves)
      : builder_(builder), leaves_(leaves) {
    for (const Term& placeholder : placeholders)
      values_[placeholder.get()] = builder.input(placeholder->type);
  }

  ir::Value import(const Term& root) {
    std::vector<const Term*> pending = {&root};
    while (!pending.empty()) {
      const Term& term = *pending.back();
      const std::size_t waiting = pending.size();
      for (auto operand = term->operands.rbegin(); operand != term->operands.rend(); ++operand) {
        if (*operand && !values_.contains(operand->get())) pending.push_back(&*operand);
      }
      if (pending.size() > waiting) continue;
      pending.pop_back();
      if (!values_.contains(term.get())) values_.emplace(term.get(), value_of(term));
      if (builder_.graph().nodes.size() > most_operations) {
        refuse("the expression has more than {} operations, which is the limit", most_operations);
      }
    }
    return values_.at(root.get());
  }

 private:
  ir::Value value_of(const Term& term) {
    switch (term->kind) {
      case Kind::Literal: return builder_.bits(term->type, term->bits);
      case Kind::Scalar: return add_leaf(term);
      case Kind::Array: {
        const auto [known, is_new] =
            arrays_.try_emplace({term->storage.allocation.get(), term->storage.offset});
        return is_new ? known->second = add_leaf(term) : known->second;
      }
      case Kind::Placeholder:
        refuse("a state or time was used outside the call of the system that it was given to");
      case Kind::Operation: break;
    }
    ir::Values operands;
    for (const Term& operand : term->operands) {
      if (operand) operands.push_back(values_.at(operand.get()));
    }
    return builder_.apply(term->op, operands, term->type);
  }

  ir::Value add_leaf(const Term& term) {
    leaves_.push_back(term);
    return builder_.input(term->type);
  }

  ir::Builder& builder_;
  std::vector<Term>& leaves_;
  std::unordered_map<const TermNode*, ir::Value> values_;
  std::map<std::pair<const exec::Allocation*, std::size_t>, ir::Value> arrays_;
};

}  // namespace

Trace::Trace(std::span<const Term> outputs, std::span<const Term> placeholders) {
  ir::Builder builder("traced");
  Importer importer(builder, placeholders, leaves_);
  ir::Values values;
  for (const Term& output : outputs) values.push_back(importer.import(output));
  function_ = builder.finish(values);
}

std::string Trace::key() const {
  std::string key = fingerprint(function_);
  for (const Term& leaf : leaves_) key += leaf->kind == Kind::Array ? 'a' : 's';
  return key;
}

ir::Values Trace::declare_leaves(ir::Builder& kernel) const {
  std::map<ir::Type, ir::BufferId> shared;
  std::size_t arrays = 0;
  ir::Values values;
  for (const Term& leaf : leaves_) {
    if (leaf->kind == Kind::Scalar) {
      values.push_back(kernel.input(leaf->type));
      continue;
    }
    const bool is_separate = arrays++ < most_separate_arrays;
    if (!is_separate && !shared.contains(leaf->type)) shared[leaf->type] = kernel.buffer(leaf->type, false);
    const ir::BufferId buffer = is_separate ? kernel.buffer(leaf->type, false) : shared[leaf->type];
    const ir::Value offset = kernel.input(ir::Type::I64);
    values.push_back(kernel.load(buffer, offset + kernel.index()));
  }
  return values;
}

void Trace::pass_leaves(exec::Arguments& arguments) const {
  struct Shared {
    std::size_t position;
    std::vector<Storage> rows = {};
  };
  std::map<ir::Type, Shared> shared;
  std::size_t arrays = 0;
  for (const Term& leaf : leaves_) {
    if (leaf->kind == Kind::Scalar) {
      arguments.inputs.push_back(leaf->bits);
    } else if (arrays++ < most_separate_arrays) {
      arguments.buffers.push_back(leaf->storage.allocation);
      arguments.inputs.push_back(leaf->storage.offset);
    } else {
      const auto [entry, is_new] = shared.try_emplace(leaf->type, Shared{arguments.buffers.size()});
      if (is_new) arguments.buffers.emplace_back();
      arguments.inputs.push_back(entry->second.rows.size() * leaf->storage.size);
      entry->second.rows.push_back(leaf->storage);
    }
  }
  for (const auto& [type, buffer] : shared) {
    exec::Context& context = buffer.rows[0].allocation->context();
    const Storage whole = allocate(context, type, buffer.rows.size(), buffer.rows[0].size);
    for (std::size_t i = 0; const Storage& row : buffer.rows) {
      if (row.size > 0)
        context.backend().copy(place_of(row_of(whole, i++, row.size)), place_of(row), bytes_of(row));
    }
    arguments.buffers[buffer.position] = whole.allocation;
  }
}

}  // namespace separatrix::array
