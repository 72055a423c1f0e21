#include "array/term.hpp"

#include <cstring>

namespace separatrix {
namespace {

using detail::Term;
using detail::TermNode;
using detail::Terms;
using Kind = TermNode::Kind;

std::string_view as_written(ir::Op op) {
  switch (op) {
    case ir::Op::Add: return "a + b";
    case ir::Op::Subtract: return "a - b";
    case ir::Op::Multiply: return "a * b";
    case ir::Op::Quotient: return "a / b";
    default: return describe(op).name;
  }
}

const TermNode& assigned(const Term& term, std::string_view operation) {
  if (!term) refuse("{}: an operand was never assigned a value", operation);
  return *term;
}

std::optional<array::Extent> merge_all(std::span<const Term> terms, std::string_view operation) {
  std::optional<array::Extent> extent;
  for (const Term& term : terms) extent = array::merge(extent, assigned(term, operation).extent, operation);
  return extent;
}

Term operation(ir::Op op, std::array<Term, 3> operands, std::optional<ir::Type> type = {}) {
  auto node = std::make_shared<TermNode>(Kind::Operation, ir::Type::Bool);
  node->op = op;
  node->arity = static_cast<std::uint8_t>(describe(op).arity);
  node->operands = std::move(operands);
  node->extent = merge_all(node->children(), as_written(op));
  if (describe(op).signature != ir::Signature::Comparison)
    node->type = type.value_or(node->children().back()->type);
  return node;
}

Terms region(Kind kind, std::initializer_list<Terms> groups) {
  const Terms& initial = *groups.begin();
  auto node = std::make_shared<TermNode>(kind, ir::Type::Bool);
  node->bits = initial.size();
  for (const Terms& group : groups) node->parts.insert(node->parts.end(), group.begin(), group.end());
  node->extent = merge_all(node->parts, kind == Kind::Loop ? "loop" : "branch");
  Terms results;
  for (const Term& value : initial) {
    auto result = std::make_shared<TermNode>(Kind::Result, value->type);
    result->bits = results.size();
    result->arity = 1;
    result->operands[0] = node;
    result->extent = node->extent;
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace

std::optional<array::Extent> array::merge(const std::optional<Extent>& a, const std::optional<Extent>& b,
                                          std::string_view operation) {
  if (!a || !b) return a ? a : b;
  if (a->context != b->context) {
    refuse("{}: the arrays are on different devices ({} and {})", operation, a->context->info().name,
           b->context->info().name);
  }
  detail::require_size(operation, a->size, b->size);
  return a;
}

array::Extent array::extent_of(std::span<const Term> terms, std::string_view operation) {
  const std::optional<Extent> extent = merge_all(terms, operation);
  if (!extent) refuse("{}: the expression reads no array, so it has no size or device", operation);
  return *extent;
}

namespace detail {

// Shallow terms are the common case, and recursion takes those apart without allocating.
TermNode::~TermNode() {
  constexpr int deepest_recursion = 32;
  thread_local int depth = 0;
  // A plain pointer, because a global expression is destroyed after the thread's own objects.
  thread_local Terms* postponed = nullptr;
  if (children().empty()) return;
  if (depth >= deepest_recursion) {
    if (postponed == nullptr) postponed = std::make_unique<Terms>().release();
    for (Term& child : children()) postponed->push_back(std::move(child));
    return;
  }
  ++depth;
  for (Term& child : children()) child.reset();
  while (depth == 1 && postponed != nullptr) {
    const std::unique_ptr<Terms> released(std::exchange(postponed, nullptr));
  }
  --depth;
}

Term scalar(ElementType type, const void* value) {
  // Kernels take no bool arguments.
  const bool is_bool = type == ElementType::Bool;
  auto node = std::make_shared<TermNode>(Kind::Scalar, is_bool ? ir::Type::U8 : array::ir_type(type));
  std::memcpy(&node->bits, value, size_of(node->type));
  return convert(std::move(node), type);
}

Term literal(ElementType type, double value) {
  auto node = std::make_shared<TermNode>(Kind::Literal, array::ir_type(type));
  node->bits = ir::encode(node->type, value);
  return node;
}

Term read(const Storage& storage) {
  auto node = std::make_shared<TermNode>(Kind::Array, array::ir_type(storage.type));
  node->storage = storage;
  node->extent = {&Access::context(device_of(storage)), storage.size};
  return node;
}

Term indices(const Device& device, std::size_t count) {
  constexpr std::size_t most = std::size_t{1} << 62;
  if (count > most) refuse("indices: {} elements are more than the limit of 2^62", count);
  auto node = std::make_shared<TermNode>(Kind::Index, ir::Type::I64);
  node->extent = {&Access::context(device), count};
  return node;
}

Term placeholder(ElementType type) {
  return std::make_shared<TermNode>(Kind::Placeholder, array::ir_type(type));
}

Term convert(Term term, ElementType type) {
  if (!term || term->type == array::ir_type(type)) return term;
  return operation(ir::Op::Convert, {std::move(term)}, array::ir_type(type));
}

Term integer_power(const Term& base, long long exponent) {
  constexpr long long most_multiplied = 16;
  const ElementType type = array::element_type(assigned(base, "pow").type);
  if (exponent == 0 || exponent < -most_multiplied || exponent > most_multiplied) {
    return operation(ir::Op::Pow, {base, literal(type, static_cast<double>(exponent))});
  }
  Term product;
  Term square = base;
  for (long long rest = std::abs(exponent); rest > 0; rest /= 2) {
    if (rest % 2 == 1) product = product ? operation(ir::Op::Multiply, {product, square}) : square;
    square = operation(ir::Op::Multiply, {square, square});
  }
  return exponent > 0 ? product : operation(ir::Op::Divide, {literal(type, 1), product});
}

int operation_code(const char* name) { return static_cast<int>(ir::find_operation(name).op); }

Term apply(int code, Term a, Term b, Term c) {
  return operation(static_cast<ir::Op>(code), {std::move(a), std::move(b), std::move(c)});
}

Terms loop(const Terms& initial, const Terms& carried, const Term& condition, const Terms& updates) {
  return region(Kind::Loop, {initial, carried, {condition}, updates});
}

// The IR's branches have one arm, so this is two of them.
Terms branch(const Term& condition, const Terms& if_true, const Terms& if_false) {
  Terms unset;
  for (const Term& value : if_true)
    unset.push_back(literal(array::element_type(assigned(value, "branch").type), 0));
  const Terms first = region(Kind::Branch, {unset, {condition}, if_true});
  return region(Kind::Branch, {first, {operation(ir::Op::Not, {condition})}, if_false});
}

}  // namespace detail
}  // namespace separatrix
