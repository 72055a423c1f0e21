#include <cmath>

#include "array/term.hpp"
#include "ir/evaluate.hpp"
#include "model/equations.hpp"

namespace separatrix::model {
namespace {

using detail::TermNode;

/// `visits` bounds both the time and the depth.
std::optional<ir::Bits> bits_of(const TermNode& node, bool with_scalars, int& visits) {
  if (node.kind == TermNode::Kind::Literal || (node.kind == TermNode::Kind::Scalar && with_scalars))
    return node.bits;
  if (node.kind != TermNode::Kind::Operation || --visits < 0) return std::nullopt;
  std::array<ir::Bits, 3> bits = {};
  for (std::size_t i = 0; i < node.arity; ++i) {
    const std::optional<ir::Bits> operand = bits_of(*node.operands.at(i), with_scalars, visits);
    if (!operand) return std::nullopt;
    bits.at(i) = *operand;
  }
  const ir::Type type = node.children().back()->type;
  if (node.op >= ir::Op::Add && node.op <= ir::Op::Select)
    return ir::evaluator(node.op, type, node.type)(bits[0], bits[1], bits[2]);
  const double a = decode(type, bits[0]);
  const double b = decode(type, bits[1]);
  switch (node.op) {
    case ir::Op::Magnitude: return encode(type, std::abs(a));
    case ir::Op::Ceil: return encode(type, std::ceil(a));
    case ir::Op::Fmod: return encode(type, std::fmod(a, b));
    case ir::Op::Min: return a < b || std::isnan(a) ? bits[0] : bits[1];
    case ir::Op::Max: return a > b || std::isnan(a) ? bits[0] : bits[1];
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<double> known_value(const Term& term, bool with_scalars) {
  int visits = 100;
  const std::optional<ir::Bits> bits = bits_of(*term, with_scalars, visits);
  return bits ? std::optional(decode(term->type, *bits)) : std::nullopt;
}

}  // namespace separatrix::model
