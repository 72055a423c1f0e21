#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::ir {
namespace {

std::optional<Op> approximation_of(Op op) {
  switch (op) {
    case Op::Sin: return Op::FastSin;
    case Op::Cos: return Op::FastCos;
    case Op::Exp: return Op::FastExp;
    case Op::Log: return Op::FastLog;
    case Op::Sqrt: return Op::FastSqrt;
    case Op::Divide:
    case Op::Quotient: return Op::FastDivide;
    default: return std::nullopt;
  }
}

}  // namespace

Value approximate(const Node& node, std::span<const Value> operands) {
  const std::optional<Op> fast = node.type == Type::F32 ? approximation_of(node.op) : std::nullopt;
  return fast ? operands[0].builder().apply(*fast, operands) : copy_node(node, operands);
}

}  // namespace separatrix::ir
