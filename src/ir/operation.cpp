#include "ir/operation.hpp"

#include <array>

#include "ir/composites.hpp"
#include "ir/notation.hpp"

namespace separatrix::ir {
namespace {

using enum Signature;

constexpr int division_cost = 12;
constexpr int function_cost = 24;
constexpr int special_function_cost = 4 * function_cost;

template <Value (*Define)(Value)>
constexpr Operation unary(Op op, std::string_view name, Signature signature = Float,
                          int cost = function_cost) {
  return {op, name, 1, signature, cost, [](std::span<const Value> x, Type) { return Define(x[0]); }};
}

template <Value (*Define)(Value, Value)>
constexpr Operation binary(Op op, std::string_view name, Signature signature, int cost = function_cost) {
  return {op, name, 2, signature, cost, [](std::span<const Value> x, Type) { return Define(x[0], x[1]); }};
}

template <std::size_t Half>
constexpr Operation philox(Op op, std::string_view name) {
  return {op, name, 3, Integer, 4 * function_cost, [](std::span<const Value> x, Type) {
            return math::philox(x[0], x[1], x[2], Half);
          }};
}

constexpr std::array table = {
    Operation{Op::Constant, "constant", 0, Special},
    Operation{Op::Input, "input", 0, Special},
    Operation{Op::Index, "index", 0, Special},
    Operation{Op::Control, "control", 0, Special},
    Operation{Op::While, "while", 1, Special},
    Operation{Op::Carry, "carry", 1, Special},
    Operation{Op::Result, "result", 1, Special},
    Operation{Op::Call, "call", 1, Special},
    Operation{Op::Load, "load", 1, Special, 4},
    Operation{Op::Store, "store", 2, Special, 4},
    Operation{Op::AtomicMin, "atomic_min", 2, Special, 4},
    Operation{Op::AtomicAdd, "atomic_add", 2, Special, 4},
    Operation{Op::Claim, "claim", 1, Special, 4},
    Operation{Op::Run, "run", 3, Special, 4},
    Operation{Op::Prefetch, "prefetch", 1, Special},
    Operation{Op::Barrier, "barrier", 0, Special},
    Operation{Op::GroupMin, "group_min", 1, Special},
    Operation{Op::IsSparse, "is_sparse", 0, Special},
    Operation{Op::Add, "add", 2, Number, 1},
    Operation{Op::Subtract, "subtract", 2, Number, 1},
    Operation{Op::Multiply, "multiply", 2, Number, 1},
    Operation{Op::Divide, "divide", 2, Number, division_cost},
    Operation{Op::Negate, "negate", 1, Number, 0},
    Operation{Op::Abs, "abs", 1, Float, 1},
    Operation{Op::Sqrt, "sqrt", 1, Float, 16},
    Operation{Op::Floor, "floor", 1, Float, 2},
    Operation{Op::Fma, "fma", 3, Float, 1},
    Operation{Op::And, "and", 2, Logic, 1},
    Operation{Op::Or, "or", 2, Logic, 1},
    Operation{Op::Xor, "xor", 2, Logic, 1},
    Operation{Op::Not, "not", 1, Logic, 1},
    Operation{Op::ShiftLeft, "shift_left", 2, Integer, 1},
    Operation{Op::ShiftRight, "shift_right", 2, Integer, 1},
    Operation{Op::CountBits, "count_bits", 1, Integer, 1},
    Operation{Op::Less, "less", 2, Comparison, 1},
    Operation{Op::LessEqual, "less_equal", 2, Comparison, 1},
    Operation{Op::Equal, "equal", 2, Comparison, 1},
    Operation{Op::NotEqual, "not_equal", 2, Comparison, 1},
    Operation{Op::Select, "select", 3, Choice, 1},
    Operation{Op::Bitcast, "bitcast", 1, Conversion, 0},
    Operation{Op::Cast, "cast", 1, Conversion, 2},
    Operation{Op::Convert, "convert", 1, Conversion, 0,
              [](std::span<const Value> x, Type to) { return math::convert(x[0], to); }},
    Operation{Op::Keep, "keep", 1, Conversion, 0, [](std::span<const Value> x, Type) { return x[0]; }},
    binary<math::quotient>(Op::Quotient, "quotient", Number, division_cost),
    binary<math::remainder>(Op::Remainder, "remainder", Integer),
    unary<math::magnitude>(Op::Magnitude, "magnitude", Number, 1),
    binary<math::min>(Op::Min, "min", Number, 2),
    binary<math::max>(Op::Max, "max", Number, 2),
    unary<math::ceil>(Op::Ceil, "ceil", Float, 2),
    binary<math::fmod>(Op::Fmod, "fmod", Float),
    unary<math::sin>(Op::Sin, "sin"),
    unary<math::cos>(Op::Cos, "cos"),
    unary<math::tan>(Op::Tan, "tan"),
    unary<math::asin>(Op::Asin, "asin"),
    unary<math::acos>(Op::Acos, "acos"),
    unary<math::atan>(Op::Atan, "atan"),
    binary<math::atan2>(Op::Atan2, "atan2", Float),
    unary<math::sinh>(Op::Sinh, "sinh"),
    unary<math::cosh>(Op::Cosh, "cosh"),
    unary<math::tanh>(Op::Tanh, "tanh"),
    unary<math::asinh>(Op::Asinh, "asinh"),
    unary<math::acosh>(Op::Acosh, "acosh"),
    unary<math::atanh>(Op::Atanh, "atanh"),
    unary<math::exp>(Op::Exp, "exp"),
    unary<math::expm1>(Op::Expm1, "expm1"),
    unary<math::log>(Op::Log, "log"),
    unary<math::log1p>(Op::Log1p, "log1p"),
    unary<math::log2>(Op::Log2, "log2"),
    unary<math::log10>(Op::Log10, "log10"),
    binary<math::pow>(Op::Pow, "pow", Float),
    unary<math::erf>(Op::Erf, "erf"),
    unary<math::erfc>(Op::Erfc, "erfc"),
    philox<0>(Op::PhiloxLow, "philox_low"),
    philox<1>(Op::PhiloxHigh, "philox_high"),
    unary<math::sin>(Op::FastSin, "fast_sin", Float, division_cost),
    unary<math::cos>(Op::FastCos, "fast_cos", Float, division_cost),
    unary<math::exp>(Op::FastExp, "fast_exp", Float, division_cost),
    unary<math::log>(Op::FastLog, "fast_log", Float, division_cost),
    unary<sqrt>(Op::FastSqrt, "fast_sqrt", Float, division_cost),
    binary<math::quotient>(Op::FastDivide, "fast_divide", Float, division_cost),
    Operation{Op::FindPast, "find_past", 2, Float, function_cost},
    Operation{Op::Past, "past", 3, Float, function_cost},
    Operation{Op::Shift, "shift", 3, Special, 1},
    Operation{Op::At, "at", 2, Special, 1},
    Operation{Op::Reduce, "reduce", 1, Special},
    unary<math::cbrt>(Op::Cbrt, "cbrt", Float, 2 * function_cost),
    unary<math::tgamma>(Op::Tgamma, "tgamma", Float, special_function_cost),
    unary<math::lgamma>(Op::Lgamma, "lgamma", Float, special_function_cost),
    binary<math::polygamma>(Op::Polygamma, "polygamma", Float, special_function_cost),
    binary<math::bessel_j>(Op::BesselJ, "bessel_j", Float, special_function_cost),
    binary<math::bessel_y>(Op::BesselY, "bessel_y", Float, special_function_cost),
    binary<math::bessel_i>(Op::BesselI, "bessel_i", Float, special_function_cost),
    binary<math::bessel_k>(Op::BesselK, "bessel_k", Float, special_function_cost),
    Operation{Op::Unlocated, "unlocated", 1, Conversion, 0,
              [](std::span<const Value> x, Type) { return x[0]; }},
    Operation{Op::Argument, "argument", 2, Special},
    Operation{Op::Whole, "whole", 1, Special},
    Operation{Op::TensorFactors, "tensor_factors", 2, Fragments},
    Operation{Op::TensorFmaEven, "tensor_fma_even", 3, Fragments, 4},
    Operation{Op::TensorFmaOdd, "tensor_fma_odd", 3, Fragments, 4},
};

constexpr bool rows_follow_the_enumeration() {
  for (std::size_t row = 0; row < table.size(); ++row) {
    if (static_cast<std::size_t>(table[row].op) != row) return false;
  }
  return true;
}
static_assert(rows_follow_the_enumeration());

}  // namespace

std::string_view name_of(Position position) {
  constexpr std::array names = {"index", "first_in_lockstep", "last_in_lockstep", "team", "thread"};
  return names.at(static_cast<std::size_t>(position));
}

std::span<const Operation> operations() { return table; }

const Operation& describe(Op op) { return table[static_cast<std::size_t>(op)]; }

const Operation& find_operation(std::string_view name) {
  for (const Operation& operation : table) {
    if (operation.name == name) return operation;
  }
  internal_error("no operation has this name");
}

}  // namespace separatrix::ir
