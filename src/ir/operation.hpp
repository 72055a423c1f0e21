#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/type.hpp"

namespace separatrix::ir {

class Value;

/// Every operation gives a defined result for all operands, so any of them may run on a masked lane.
enum class Op : std::uint8_t {
  // Leaves.
  Constant,  ///< The payload holds the bits.
  Input,     ///< The payload holds the position. A kernel's inputs are the same for every index.
  Index,     ///< Where this lane is. The payload is a Position.

  // Structure.
  Control,  ///< Runs the region that the payload names.
  While,    ///< Leaves the enclosing loop unless the operand holds.
  Carry,    ///< A value that a region updates, as seen inside. The operand is its value on entry.
  Result,   ///< A Carry, as seen after its region.
  Call,     ///< Calls the out-of-line function that the payload names. For rarely taken paths.

  // Memory. The payload names the buffer, and the first operand is the position.
  Load,
  Store,
  AtomicMin,
  AtomicAdd,  ///< Only on a local buffer.
  /// An atomic fetch-and-increment of an i32 in a buffer. A program's results must not depend on the order.
  Claim,
  /// Runs the routine that the payload names, on three i64 that are the same in all lanes.
  Run,
  Prefetch,  ///< A hint that a Load will follow. Only a GPU's kernels have it.
  Barrier,   ///< The payload is a Scope. The whole team must reach it.

  /// The minimum over the lanes that run in lockstep with this one, which may be this one alone. It lets a
  /// SIMD group share a trip count. A program's results must not depend on which lanes take part.
  GroupMin,
  /// Whether at most half the lanes of a SIMD group are active here. A back end may always say no.
  IsSparse,

  // Primitives, which every back end computes exactly. Integers wrap, and shift counts are taken modulo the
  // width.
  Add,
  Subtract,
  Multiply,
  Divide,  ///< An integer divisor must be neither 0 nor a signed -1. Quotient is the safe form.
  Negate,
  Abs,
  Sqrt,
  Floor,
  Fma,
  And,
  Or,
  Xor,
  Not,
  ShiftLeft,
  ShiftRight,
  CountBits,
  Less,
  LessEqual,
  Equal,
  NotEqual,
  Select,
  Bitcast,
  Cast,  ///< A float must be within the range of an integer target. Convert is the safe form.

  // Composites, which are expanded into primitives before code is generated.
  Convert,
  Keep,  ///< The identity, as a rounding barrier: no FMA is formed across it.
  Quotient,
  Remainder,
  Magnitude,
  Min,
  Max,
  Ceil,
  Fmod,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Exp,
  Expm1,
  Log,
  Log1p,
  Log2,
  Log10,
  Pow,
  Erf,
  Erfc,
  PhiloxLow,  ///< The operands are a key, a counter and a stream, all u64.
  PhiloxHigh,

  // Approximations in single precision, which a GPU has in hardware. Elsewhere they are the exact operations.
  FastSin,
  FastCos,
  FastExp,
  FastLog,
  FastSqrt,
  FastDivide,

  // Look-ups in the history of a delay equation. Only formulas hold them: a kernel that inlines one replaces
  // them with reads of the member's memory, which changes from step to step. All the operands are floats.
  /// The entry of the history that covers a time. The second operand is the number of the look-up, a
  /// constant.
  FindPast,
  /// The solution at a time, which is smooth in that time. The second operand is the FindPast, and the third
  /// is
  /// a constant: `past_orders` times the number of the stored element, plus the order of the derivative.
  Past,

  // Non-local accesses, whose payload is in ir/non_local_access.hpp.
  Shift,  ///< The operands are the subject, an offset and the value beyond a constant edge.
  At,     ///< A gather. The operands are the subject and a position in it.
  Reduce,

  // Special functions, which are composites too.
  Cbrt,
  Tgamma,
  Lgamma,
  // The operands of these are an order, which is a float that holds a whole number, and the argument.
  Polygamma,  ///< Order 0 is the digamma function.
  BesselJ,
  BesselY,
  BesselI,
  BesselK,

  Unlocated,  ///< The identity. A solver does not locate the switches within its operand.

  // Whole-array operations, which are non-local too. See ir/whole_call.hpp.
  Argument,
  Whole,

  // C + A B on the tensor cores, for an 8 x 4 matrix A and a 4 x 8 matrix B that are spread over a warp. Each
  // element takes its four FMAs in the order of the inner index. Lane 4 i + k holds A(i, k) and B(k, i), and
  // the elements (i, 2 k) and (i, 2 k + 1) of C. Only a Target with `has_ordered_tensor_fma` runs these.
  TensorFactors,  ///< A lane's elements of A and of B. Only the two below may read it.
  TensorFmaEven,  ///< The operands are the factors and a lane's two elements of C. It gives the first anew.
  TensorFmaOdd,   ///< It gives the second.
};

enum class Position : std::uint8_t {
  Own,  ///< The element or member that this lane works on.
  /// The ends of the aligned run of indices that are in lockstep with this one, which may be this one alone.
  /// Its length is a power of two, and it may reach past the end of the launch.
  FirstInLockstep,
  LastInLockstep,
  Team,    ///< The index divided by the size of a team.
  Thread,  ///< The index within its team, as an i32.
};

/// How many orders of derivative Op::Past can name, the value itself included.
inline constexpr int past_orders = 8;

/// Whose writes to local buffers a Barrier makes visible.
enum class Scope : std::uint8_t {
  Team,
  Warp,
  Member,  ///< A team that shares one member of an ensemble. This orders its writes to every buffer.
};

/// Which operand types an operation takes, and what it gives.
enum class Signature : std::uint8_t {
  Special,     ///< Made by its own method of Builder.
  Number,      ///< Numbers of one type, giving that type.
  Float,       ///< Floats of one type, giving that type.
  Integer,     ///< Integers of one type, giving that type.
  Logic,       ///< Integers or bools of one type, giving that type.
  Comparison,  ///< Numbers of one type, giving a bool.
  Choice,      ///< A bool and two values of one type.
  Conversion,  ///< One value; the result's type is stated.
  Fragments,   ///< Doubles that are parts of a warp's matrices, giving such a double.
};

/// One row of the table of operations.
struct Operation {
  Op op;
  std::string_view name;
  int arity;
  Signature signature;
  /// A rough cost, counted in additions.
  int cost = 0;
  /// A composite's definition.
  Value (*expand)(std::span<const Value> operands, Type result) = nullptr;
};

std::string_view name_of(Position position);

std::span<const Operation> operations();
const Operation& describe(Op op);
const Operation& find_operation(std::string_view name);

/// A function of its operands alone, so it can be shared, moved and folded.
inline bool is_pure(Op op) { return op >= Op::Add; }
inline bool is_primitive(Op op) { return op >= Op::Add && op <= Op::Cast; }
inline bool is_approximate(Op op) { return op >= Op::FastSin && op <= Op::FastDivide; }
inline bool reads_history(Op op) { return op == Op::FindPast || op == Op::Past; }
inline bool takes_whole_arrays(Op op) { return op == Op::Argument || op == Op::Whole; }
inline bool is_non_local(Op op) { return (op >= Op::Shift && op <= Op::Reduce) || takes_whole_arrays(op); }
inline bool takes_order(Op op) { return op >= Op::Polygamma && op <= Op::BesselK; }
inline bool writes_memory(Op op) { return op >= Op::Store && op <= Op::AtomicAdd; }
/// It is kept even if nothing uses its value.
inline bool has_effect(Op op) { return op >= Op::Store && op <= Op::Barrier; }
inline bool gives_value(Op op) { return op != Op::While && (op == Op::Claim || !has_effect(op)); }

}  // namespace separatrix::ir
