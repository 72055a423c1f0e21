#pragma once

#include <separatrix/expr.hpp>

// The functions of <cmath>, with the same special values and the same bits on every device.
namespace separatrix {

#define SEPARATRIX_UNARY(name)                                           \
  template <detail::Recorded X>                                          \
  auto name(const X& x) {                                                \
    return detail::record<#name, detail::FloatOr<detail::Common<X>>>(x); \
  }
SEPARATRIX_UNARY(abs)
SEPARATRIX_UNARY(floor)
SEPARATRIX_UNARY(ceil)
SEPARATRIX_UNARY(sqrt)
SEPARATRIX_UNARY(sin)
SEPARATRIX_UNARY(cos)
SEPARATRIX_UNARY(tan)
SEPARATRIX_UNARY(asin)
SEPARATRIX_UNARY(acos)
SEPARATRIX_UNARY(atan)
SEPARATRIX_UNARY(sinh)
SEPARATRIX_UNARY(cosh)
SEPARATRIX_UNARY(tanh)
SEPARATRIX_UNARY(asinh)
SEPARATRIX_UNARY(acosh)
SEPARATRIX_UNARY(atanh)
SEPARATRIX_UNARY(exp)
SEPARATRIX_UNARY(expm1)
SEPARATRIX_UNARY(log)
SEPARATRIX_UNARY(log1p)
SEPARATRIX_UNARY(log2)
SEPARATRIX_UNARY(log10)
SEPARATRIX_UNARY(erf)
SEPARATRIX_UNARY(erfc)
#undef SEPARATRIX_UNARY

// clang-format off
template <class Y, class X> requires detail::Operands<Y, X>
auto atan2(const Y& y, const X& x) { return detail::record<"atan2", detail::FloatOr<detail::Common<Y, X>>>(y, x); }

template <class X, class Y> requires detail::Operands<X, Y>
auto fmod(const X& x, const Y& y) { return detail::record<"fmod", detail::FloatOr<detail::Common<X, Y>>>(x, y); }

/// NaN if either is, unlike std::fmin and std::fmax.
template <class A, class B> requires detail::Operands<A, B>
auto min(const A& a, const B& b) { return detail::record<"min", detail::CommonNumber<A, B>>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto max(const A& a, const B& b) { return detail::record<"max", detail::CommonNumber<A, B>>(a, b); }

/// An exponent of integer type becomes part of the kernel, and up to 16 in size it becomes multiplications.
template <class X, class Y> requires detail::Operands<X, Y>
auto pow(const X& x, const Y& y) {
  using T = detail::FloatOr<detail::Common<X, Y>>;
  if constexpr (std::is_integral_v<Y>) {
    return Expr<T>(detail::integer_power(Expr<T>(x).term(), static_cast<long long>(y)));
  } else {
    return detail::record<"pow", T>(x, y);
  }
}
// clang-format on

}  // namespace separatrix
