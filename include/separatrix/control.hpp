#pragma once

#include <separatrix/expr.hpp>
#include <tuple>
#include <utility>

// Loops and branches whose conditions differ from element to element. Each function that they are given is
// called once, to record it.
namespace separatrix {
namespace detail {

template <class... Ts>
Terms terms_of(const std::tuple<Expr<Ts>...>& values) {
  return std::apply([](const Expr<Ts>&... each) { return Terms{each.term()...}; }, values);
}

template <class... Ts>
std::tuple<Expr<Ts>...> expressions_of(const Terms& terms) {
  const auto typed = [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::tuple(Expr<Ts>(terms[I])...);
  };
  return typed(std::index_sequence_for<Ts...>());
}

template <class... As, class... Bs>
auto branch_between(const Expr<bool>& condition, const std::tuple<As...>& a, const std::tuple<Bs...>& b) {
  using Results = std::tuple<Expr<Common<As, Bs>>...>;
  return expressions_of<Common<As, Bs>...>(
      branch(condition.term(), terms_of(Results(a)), terms_of(Results(b))));
}

}  // namespace detail

/// `while (condition(values...)) values = body(values...);` for each element. The values keep their first
/// types, and `body` returns a tuple of them. Like any loop, it must be written to end.
template <class Condition, class Body, detail::Operand... X>
auto loop(const std::tuple<X...>& initial, Condition condition, Body body) {
  using Values = std::tuple<Expr<detail::ElementOf<X>>...>;
  const detail::Terms carried = {detail::placeholder(detail::element_type<detail::ElementOf<X>>())...};
  const Values values = detail::expressions_of<detail::ElementOf<X>...>(carried);
  const Expr<bool> proceeds = std::apply(condition, values);
  const Values next = std::apply(body, values);
  return detail::expressions_of<detail::ElementOf<X>...>(
      detail::loop(detail::terms_of(Values(initial)), carried, proceeds.term(), detail::terms_of(next)));
}

/// Like select(), but an element computes only the side that it takes. Both functions return one value, or
/// both return a tuple.
template <class IfTrue, class IfFalse>
auto branch(const Expr<bool>& condition, IfTrue if_true, IfFalse if_false) {
  if constexpr (detail::Operand<decltype(if_true())>) {
    return std::get<0>(
        detail::branch_between(condition, std::make_tuple(if_true()), std::make_tuple(if_false())));
  } else {
    return detail::branch_between(condition, if_true(), if_false());
  }
}

}  // namespace separatrix
