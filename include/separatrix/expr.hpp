#pragma once

#include <separatrix/detail/term.hpp>
#include <type_traits>
#include <utility>

namespace separatrix {

template <class T>
class Array;

/// A calculation that has been recorded and not yet run: one value for each element of an array, or for each
/// member of an ensemble. It keeps the values of the arrays and numbers that it read.
template <class T>
class Expr {
 public:
  using value_type = T;

  /// Holds nothing, and must be assigned before it is used.
  Expr() = default;

  template <class Number>
  requires std::is_arithmetic_v<Number> Expr(Number number) {
    const T value = static_cast<T>(number);
    term_ = detail::scalar(detail::element_type<T>(), &value);
  }

  template <class U>
  Expr(const Expr<U>& other) : term_(detail::convert(other.term(), detail::element_type<T>())) {}

  template <class U>
  Expr(const Array<U>& array)
      : term_(detail::convert(detail::read(array.storage()), detail::element_type<T>())) {}

  template <class Never = void>
  explicit operator bool() const {
    static_assert(!std::is_void_v<Never>,
                  "a traced value is not known yet, so `if`, `while` and `?:` cannot test it; "
                  "use separatrix::select(condition, if_true, if_false)");
    return false;
  }

  // For the library's own use.
  explicit Expr(detail::Term term) : term_(std::move(term)) {}
  const detail::Term& term() const { return term_; }

 private:
  detail::Term term_;
};

namespace detail {

template <class X>
struct Element {
  using Type = void;
};
template <class T>
struct Element<Expr<T>> {
  using Type = T;
};
template <class T>
struct Element<Array<T>> {
  using Type = T;
};

template <class X>
concept Recorded = !std::is_void_v<typename Element<X>::Type>;
template <class X>
concept Operand = Recorded<X> || std::is_arithmetic_v<X>;
template <class... X>
concept Operands = (Operand<X> && ...) && (Recorded<X> || ...);

template <class X>
using ElementOr = std::conditional_t<Recorded<X>, typename Element<X>::Type, bool>;
template <class T>
using FloatOr = std::conditional_t<std::is_floating_point_v<T>, T, double>;

// C++'s promotions, except that a plain number does not widen a float: 0.5 * x stays in single precision.
template <class... X>
using Common = std::conditional_t<std::is_floating_point_v<std::common_type_t<ElementOr<X>...>>,
                                  std::common_type_t<ElementOr<X>...>,
                                  std::common_type_t<std::conditional_t<Recorded<X>, ElementOr<X>, X>...>>;
template <class... X>
using CommonNumber = decltype(+Common<X...>());

template <OperationName Name, class T, class Result = T, class... X>
Expr<Result> record(const X&... operands) {
  return Expr<Result>(apply<Name>({Expr<T>(operands).term()...}));
}

}  // namespace detail

// clang-format off
template <detail::Recorded A>
auto operator+(const A& a) { return Expr<detail::CommonNumber<A>>(a); }
template <detail::Recorded A>
auto operator-(const A& a) { return detail::record<"negate", detail::CommonNumber<A>>(a); }

template <class A, class B> requires detail::Operands<A, B>
auto operator+(const A& a, const B& b) { return detail::record<"add", detail::CommonNumber<A, B>>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto operator-(const A& a, const B& b) { return detail::record<"subtract", detail::CommonNumber<A, B>>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto operator*(const A& a, const B& b) { return detail::record<"multiply", detail::CommonNumber<A, B>>(a, b); }
template <class A, class B> requires detail::Operands<A, B> && std::is_floating_point_v<detail::Common<A, B>>
auto operator/(const A& a, const B& b) { return detail::record<"divide", detail::Common<A, B>>(a, b); }

template <detail::Recorded A, detail::Operand B> A& operator+=(A& a, const B& b) { return a = a + b; }
template <detail::Recorded A, detail::Operand B> A& operator-=(A& a, const B& b) { return a = a - b; }
template <detail::Recorded A, detail::Operand B> A& operator*=(A& a, const B& b) { return a = a * b; }
template <detail::Recorded A, detail::Operand B> A& operator/=(A& a, const B& b) { return a = a / b; }

template <class A, class B> requires detail::Operands<A, B>
auto operator<(const A& a, const B& b) { return detail::record<"less", detail::CommonNumber<A, B>, bool>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto operator<=(const A& a, const B& b) { return detail::record<"less_equal", detail::CommonNumber<A, B>, bool>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto operator>(const A& a, const B& b) { return b < a; }
template <class A, class B> requires detail::Operands<A, B>
auto operator>=(const A& a, const B& b) { return b <= a; }
template <class A, class B> requires detail::Operands<A, B>
auto operator==(const A& a, const B& b) { return detail::record<"equal", detail::CommonNumber<A, B>, bool>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto operator!=(const A& a, const B& b) { return detail::record<"not_equal", detail::CommonNumber<A, B>, bool>(a, b); }

template <detail::Recorded A>
auto operator!(const A& a) { return detail::record<"not", bool>(a); }
template <class A, class B> requires detail::Operands<A, B>
auto operator&&(const A& a, const B& b) { return detail::record<"and", bool>(a, b); }
template <class A, class B> requires detail::Operands<A, B>
auto operator||(const A& a, const B& b) { return detail::record<"or", bool>(a, b); }
// clang-format on

/// `condition ? if_true : if_false`. Both sides are computed, and a NaN on the side not taken does no harm.
/// It takes plain numbers too, so that one system serves other solvers as well.
template <detail::Operand Condition, detail::Operand A, detail::Operand B>
auto select(const Condition& condition, const A& if_true, const B& if_false) {
  if constexpr (detail::Operands<Condition, A, B>) {
    using Result = Expr<detail::Common<A, B>>;
    return Result(detail::apply<"select">(
        {Expr<bool>(condition).term(), Result(if_true).term(), Result(if_false).term()}));
  } else {
    return condition ? if_true : if_false;
  }
}

}  // namespace separatrix
