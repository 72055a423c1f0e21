#include "ir/math/support.hpp"

namespace separatrix::ir::math {
namespace {

Value small_erf(Value x) { return fma(x, polynomial(tables::erf, x * x), x); }

// erfc |x| for |x| >= 1/2.
Value large_erfc(Value x) {
  const double underflow = is_double(x) ? 27.3 : 10.1;
  const Value a = at_most(abs(x), underflow);
  const Value excess = polynomial(tables::erfc, (a - 4) / (a + 4));
  // (1 + excess) / (1 + 2a), corrected so that neither sum's rounding counts.
  const Value reciprocal = 1 / fma(2, a, 1);
  const Value rough = fma(excess, reciprocal, reciprocal);
  const Value ratio = fma((fma(-2 * rough, a, 1) - rough) + excess, reciprocal, rough);
  const Exponential gaussian = reduce_exponential(-(a * a), fma(-a, a, a * a));
  return scale(fma(ratio, gaussian.fraction, ratio), gaussian.exponent);
}

}  // namespace

Value erf(Value x) {
  return flip_sign(select(abs(x) < 1, small_erf(abs(x)), 1 - large_erfc(x)), sign_bit(x));
}

Value erfc(Value x) {
  const Value tail = large_erfc(x);
  return select(abs(x) < 0.5, 1 - small_erf(x), select(x < 0, 2 - tail, tail));
}

}  // namespace separatrix::ir::math
