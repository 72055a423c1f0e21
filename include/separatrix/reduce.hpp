#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <separatrix/array.hpp>
#include <separatrix/math.hpp>

// Each takes an array or an expression, which it computes on the way and never stores, and waits for the
// result. The order of a sum depends on the size alone, so its bits are the same on every device.
namespace separatrix {
namespace detail {

template <class T>
using Total = std::conditional_t<
    std::is_floating_point_v<T>, T,
    std::conditional_t<std::is_unsigned_v<T> && sizeof(T) == 8, std::uint64_t, std::int64_t>>;

template <class Result, class T>
Result reduced(Reduction reduction, const Expr<T>& x, const T* if_empty = nullptr) {
  Result result{};
  reduce(reduction, x.term(), if_empty, &result);
  return result;
}

template <class T>
T largest_or_zero(const Expr<T>& x) {
  const T zero = 0;
  return reduced<T>(Reduction::Max, x, &zero);
}

}  // namespace detail

/// Integers and masks are added in 64 bits.
template <detail::Recorded X>
auto sum(const X& x) {
  using T = detail::Total<detail::ElementOf<X>>;
  const T zero = 0;
  return detail::reduced<T>(detail::Reduction::Sum, cast<T>(x), &zero);
}

/// NaN if any element is. These four throw on an empty array.
template <detail::Recorded X>
auto min(const X& x) {
  return static_cast<detail::ElementOf<X>>(
      detail::reduced<detail::CommonNumber<X>>(detail::Reduction::Min, +x));
}

template <detail::Recorded X>
auto max(const X& x) {
  return static_cast<detail::ElementOf<X>>(
      detail::reduced<detail::CommonNumber<X>>(detail::Reduction::Max, +x));
}

/// The first position of what min() gives.
template <detail::Recorded X>
std::size_t argmin(const X& x) {
  return detail::reduced<std::uint64_t>(detail::Reduction::ArgMin, +x);
}

template <detail::Recorded X>
std::size_t argmax(const X& x) {
  return detail::reduced<std::uint64_t>(detail::Reduction::ArgMax, +x);
}

template <detail::Recorded X>
bool any(const X& x) {
  return detail::largest_or_zero(+cast<bool>(x)) != 0;
}

template <detail::Recorded X>
bool all(const X& x) {
  return !any(!x);
}

template <detail::Recorded X, detail::Recorded Y>
auto dot(const X& x, const Y& y) {
  using T = detail::Total<detail::Common<X, Y>>;
  return sum(cast<T>(x) * cast<T>(y));
}

template <detail::Recorded X>
auto norm1(const X& x) {
  return sum(abs(cast<detail::CommonFloat<X>>(x)));
}

template <detail::Recorded X>
auto norm_inf(const X& x) {
  return detail::largest_or_zero(abs(cast<detail::CommonFloat<X>>(x)));
}

/// The Euclidean norm. If the squares overflow or underflow, it scales them and tries again.
template <detail::Recorded X>
auto norm2(const X& x) {
  using T = detail::CommonFloat<X>;
  using Limits = std::numeric_limits<T>;
  const Expr<T> values = cast<T>(x);
  const T squares = dot(values, values);
  if (squares > std::sqrt(Limits::min()) && squares <= Limits::max()) return std::sqrt(squares);
  const T scale = norm_inf(values);
  if (!(scale > 0 && scale <= Limits::max())) return scale;
  const Expr<T> scaled = values / scale;
  return scale * std::sqrt(dot(scaled, scaled));
}

}  // namespace separatrix
