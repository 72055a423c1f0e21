#include "array/term.hpp"

#include <cstring>

namespace separatrix {

std::optional<array::Extent> array::merge(const std::optional<Extent>& a, const std::optional<Extent>& b,
                                          std::string_view operation) {
  if (!a || !b) return a ? a : b;
  if (a->context != b->context) {
    refuse("{}: the arrays are on different devices ({} and {})", operation, a->context->info().name,
           b->context->info().name);
  }
  if (a->size != b->size) refuse("{}: sizes differ ({} and {})", operation, a->size, b->size);
  return a;
}

namespace detail {
namespace {

using Kind = TermNode::Kind;

std::string_view as_written(ir::Op op) {
  switch (op) {
    case ir::Op::Add: return "a + b";
    case ir::Op::Subtract: return "a - b";
    case ir::Op::Multiply: return "a * b";
    case ir::Op::Divide: return "a / b";
    default: return describe(op).name;
  }
}

const TermNode& assigned(const Term& term, std::string_view operation) {
  if (!term) refuse("{}: an operand was never assigned a value", operation);
  return *term;
}

Term operation(ir::Op op, std::initializer_list<Term> operands, std::optional<ir::Type> type = {}) {
  auto node = std::make_shared<TermNode>(Kind::Operation, ir::Type::Bool);
  node->op = op;
  for (std::size_t position = 0; const Term& operand : operands) {
    node->extent = array::merge(node->extent, assigned(operand, as_written(op)).extent, as_written(op));
    node->operands.at(position++) = operand;
    if (describe(op).signature != ir::Signature::Comparison) node->type = type.value_or(operand->type);
  }
  return node;
}

}  // namespace

TermNode::~TermNode() {
  std::vector<Term> orphans;
  const auto adopt = [&](const TermNode& parent) {
    for (Term& operand : parent.operands) {
      Term released = std::move(operand);
      if (released.use_count() == 1 && released->operands[0]) orphans.push_back(std::move(released));
    }
  };
  adopt(*this);
  while (!orphans.empty()) {
    const Term last = std::move(orphans.back());
    orphans.pop_back();
    adopt(*last);
  }
}

Term scalar(ElementType type, const void* value) {
  // Kernels take no bool arguments.
  if (type == ElementType::Bool)
    return convert(literal(ElementType::Int32, *static_cast<const bool*>(value) ? 1 : 0), type);
  auto node = std::make_shared<TermNode>(Kind::Scalar, array::ir_type(type));
  std::memcpy(&node->bits, value, size_of(node->type));
  return node;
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

Term placeholder(ElementType type) {
  return std::make_shared<TermNode>(Kind::Placeholder, array::ir_type(type));
}

Term convert(const Term& term, ElementType type) {
  if (!term || term->type == array::ir_type(type)) return term;
  return operation(ir::Op::Convert, {term}, array::ir_type(type));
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

Term apply(int code, std::initializer_list<Term> operands) {
  return operation(static_cast<ir::Op>(code), operands);
}

}  // namespace detail
}  // namespace separatrix
