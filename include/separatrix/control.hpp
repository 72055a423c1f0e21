#pragma once

#include <separatrix/detail/parts.hpp>
#include <tuple>
#include <utility>

// Loops and branches whose conditions differ from element to element. Each function that they are given is
// called once, to record it.
namespace separatrix {
namespace detail {

template <class... As, class... Bs>
auto branch_between(const Expr<bool>& condition, const std::tuple<As...>& a, const std::tuple<Bs...>& b) {
  using Results = std::tuple<decltype(select(condition, std::declval<As>(), std::declval<Bs>()))...>;
  return from_terms<Results>(branch(condition.term(), terms_of(Results(a)), terms_of(Results(b))));
}

}  // namespace detail

/// `while (condition(values...)) values = body(values...);` for each element. The values keep their first
/// types, and `body` returns a tuple of them. Like any loop, it must be written to end.
template <class Condition, class Body, detail::Expressible... X>
auto loop(const std::tuple<X...>& initial, Condition condition, Body body) {
  using Values = std::tuple<detail::ExpressionOf<X>...>;
  const auto values = detail::unknown<Values>();
  const Expr<bool> proceeds = std::apply(condition, values);
  const Values next = std::apply(body, values);
  return detail::from_terms<Values>(detail::loop(detail::terms_of(Values(initial)), detail::terms_of(values),
                                                 proceeds.term(), detail::terms_of(next)));
}

/// Like select(), but an element computes only the side that it takes. Both functions return one value, or
/// both return a tuple.
template <class IfTrue, class IfFalse>
auto branch(const Expr<bool>& condition, IfTrue if_true, IfFalse if_false) {
  if constexpr (detail::Expressible<decltype(if_true())>) {
    return std::get<0>(
        detail::branch_between(condition, std::make_tuple(if_true()), std::make_tuple(if_false())));
  } else {
    return detail::branch_between(condition, if_true(), if_false());
  }
}

}  // namespace separatrix
