#pragma once

#include <separatrix/detail/term.hpp>
#include <type_traits>
#include <utility>

// Which arguments operators take, and which type they give.
namespace separatrix {

template <class T>
class Array;
template <class T>
class Expr;

namespace detail {

template <class T>
concept Real = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class X>
struct Element {
  using Type = X;
};
template <Real T>
struct Element<Expr<T>> {
  using Type = T;
};
template <Real T>
struct Element<Array<T>> {
  using Type = T;
};

/// A plain number's own type, or else that of the elements.
template <class X>
using ElementOf = typename Element<std::remove_cvref_t<X>>::Type;

template <class X>
concept Recorded = !std::is_same_v<ElementOf<X>, std::remove_cvref_t<X>>;
template <class X>
concept Operand = Recorded<X> || std::is_arithmetic_v<std::remove_cvref_t<X>>;
template <class... X>
concept Operands = (Operand<X> && ...) && (Recorded<X> || ...);
template <class... X>
concept IntegerOperands = Operands<X...> &&(std::is_integral_v<ElementOf<X>>&&...);

template <class... X>
using CommonRecorded = std::common_type_t<std::conditional_t<Recorded<X>, ElementOf<X>, bool>...>;

// C++'s promotions, except that a plain number does not widen a float: 0.5 * x stays in single precision.
template <class... X>
using Common = std::conditional_t<std::is_floating_point_v<CommonRecorded<X...>>, CommonRecorded<X...>,
                                  std::common_type_t<ElementOf<X>...>>;
template <class... X>
using CommonNumber = decltype(+Common<X...>());
template <class... X>
using CommonFloat = std::conditional_t<std::is_floating_point_v<Common<X...>>, Common<X...>, double>;
/// Masks stay masks under & | ^.
template <class... X>
using CommonBits = std::conditional_t<std::is_same_v<Common<X...>, bool>, bool, CommonNumber<X...>>;

/// Temporaries are moved from, so that an assignment can tell when nothing else can see its target's old
/// values.
template <class T, class X>
Term term_as(X&& x) {
  return Expr<T>(std::forward<X>(x)).release();
}

template <OperationName Name, class T, class Result = T, class... X>
Expr<Result> record(X&&... operands) {
  return Expr<Result>(apply<Name>(term_as<T>(std::forward<X>(operands))...));
}

}  // namespace detail
}  // namespace separatrix
