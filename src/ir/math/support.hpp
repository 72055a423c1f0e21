#pragma once

#include <cmath>
#include <optional>

#include "ir/math/coefficients.hpp"
#include "ir/math/functions.hpp"
#include "ir/notation.hpp"

// What the elementary functions share.
namespace separatrix::ir::math {

inline bool is_double(Value x) { return x.type() == Type::F64; }
inline std::span<const double> entries(const tables::Table& table, Value x) {
  return is_double(x) ? table.f64 : table.f32;
}

inline Value polynomial(const tables::Table& table, Value x) {
  const std::span<const double> coefficients = entries(table, x);
  Value sum = like(x, coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

/// x + x^3 P(x^2)
inline Value odd_series(const tables::Table& table, Value x) {
  return fma(x * (x * x), polynomial(table, x * x), x);
}

inline Value sign_bit(Value x) { return bits_of(x) & (Bits{1} << (bit_width(x.type()) - 1)); }
inline Value is_negative(Value x) { return bitcast(x, signed_like(x.type())) < 0; }
inline Value flip_sign(Value x, Value sign_bit) { return bitcast(bits_of(x) ^ sign_bit, x.type()); }

/// An integer, as a float and as the low bits of an unsigned.
struct Rounded {
  Value value;
  Value bits;
};

/// Added to a float of modest size, this pushes its fraction out and leaves the integer in the low bits.
inline double rounding_shift(Type type) { return std::ldexp(1.5, format_of(type).fraction_bits); }

inline Rounded round_product(Value x, double factor) {
  const Value shift = like(x, rounding_shift(x.type()));
  const Value shifted = fma(x, factor, shift);
  return {shifted - shift, bits_of(shifted) - bits_of(shift)};
}

/// A number of twice the precision.
struct Pair {
  Value high;
  Value low;
};

inline Pair pair_constant(const tables::Table& table, Value model, double scale = 1) {
  return {like(model, entries(table, model)[0] * scale), like(model, entries(table, model)[1] * scale)};
}

inline Pair multiply(Value a, Pair b) { return {a * b.high, fma(a, b.low, fma(a, b.high, -(a * b.high)))}; }

inline Pair multiply(Pair a, Pair b) {
  const Pair product = multiply(a.high, b);
  return {product.high, fma(a.low, b.high, product.low)};
}

/// `large` must be zero or no smaller in magnitude than `small`.
inline Pair add(Pair large, Pair small) {
  const Value high = large.high + small.high;
  return {high, ((large.high - high) + small.high) + (large.low + small.low)};
}

/// exp(x) = 2^exponent (1 + fraction)
struct Exponential {
  Value exponent;
  Value fraction;
};

/// Of x + tail, where the tail is a few ulp of x at most.
Exponential reduce_exponential(Value x, std::optional<Value> tail = {});

/// x 2^exponent, with gradual underflow.
Value scale(Value x, Value exponent);

/// Right to about ten more bits than the type holds, and exact at zero, infinity and negative x.
Pair precise_log(Value x);

}  // namespace separatrix::ir::math
