#include "ode/controller.hpp"

#include <cmath>

#include "ir/notation.hpp"

namespace separatrix::ode {
namespace {

using namespace ir;

// Read as an integer, a positive float is its own logarithm, to within 0.09 of a binade.
std::int64_t as_logarithm(Type type, double value) { return static_cast<std::int64_t>(encode(type, value)); }

// Within 0.3%: the negated logarithm, and one step of Newton's method.
Value rough_reciprocal(Value x) {
  const Bits twice_one = encode(x.type(), 1) + encode(x.type(), 1 - 0.101 / 2);
  const Value guess = bitcast(twice_one - bits_of(x), x.type());
  return guess * fma(-x, guess, 2);
}

// scale * |x|^(-1 / degree) within 7%, as the bits of a float. Infinity and NaN count as large.
Value inverse_root_bits(Value x, int degree, double scale) {
  const Type type = x.type();
  const int half_width = bit_width(type) / 2;
  const std::int64_t reciprocal = (std::int64_t{1} << half_width) / degree;
  const std::int64_t offset = as_logarithm(type, scale) + (as_logarithm(type, 1) >> half_width) * reciprocal;
  return bitcast(offset - (bits_of(abs(x)) >> half_width) * reciprocal, signed_like(type));
}

}  // namespace

Controller::Controller(Values rtol, Values atol, int error_order)
    : rtol_(std::move(rtol)), atol_(std::move(atol)), error_order_(error_order) {}

Value Controller::inverse_tolerance(std::size_t state, Value magnitude) const {
  return rough_reciprocal(fma(rtol_[state], magnitude, atol_[state]));
}

Value Controller::squared_error(const Values& start, const Values& end,
                                const std::vector<Values>& errors) const {
  Value sum = like(start[0], -0.0);
  for (std::size_t i = 0; i < start.size(); ++i) {
    // An end that is not finite makes the sum infinite or NaN.
    const Value inverse = inverse_tolerance(i, at_least(abs(end[i]), abs(start[i])));
    for (const Values& estimate : errors) sum = fma(estimate[i] * inverse, estimate[i] * inverse, sum);
  }
  return sum * (1.0 / static_cast<double>(start.size()));
}

Value Controller::step_factor(Value squared_error, Value may_grow) const {
  constexpr double safety = 0.92;
  const Type type = squared_error.type();
  const Value factor = inverse_root_bits(squared_error, 2 * error_order_, safety);
  const Value most = select(may_grow, like(factor, as_logarithm(type, 10)), as_logarithm(type, 1));
  return bitcast(clamp(factor, as_logarithm(type, 0.2), most), type);
}

Value Controller::first_step(const Values& x, const Values& slope, Value span) const {
  Value size = like(span, 1);
  Value rate = like(span, 0);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Value inverse = inverse_tolerance(i, abs(x[i]));
    size = at_least(size, abs(x[i]) * inverse);
    rate = at_least(rate, abs(slope[i]) * inverse);
  }
  // size / rate is the time in which the state changes by its own size, and 1 / size is the accuracy wanted.
  const Value step = size / rate * bitcast(inverse_root_bits(size, error_order_, 1), span.type());
  return select(step > span * 1e-8, at_most(step, span * 1e-2), span * 1e-8);
}

}  // namespace separatrix::ode
