#pragma once

// Lets Boost.odeint's steppers and integrate functions take an Array or a MultiArray as their state, and lets
// its fixed steppers be traced. This header alone needs Boost.

#include <boost/numeric/odeint.hpp>
#include <cmath>
#include <limits>
#include <separatrix/separatrix.hpp>

namespace separatrix::detail {

// A copy costs nothing, and gets memory of its own when it is assigned to.
template <class State>
struct OdeintResize {
  static void resize(State& state, const State& model) { state = model; }
  static bool same_size(const State& a, const State& b) { return a.shape() == b.shape(); }
};

template <class State>
struct OdeintNorm {
  using result_type = decltype(norm_inf(std::declval<State>()));

  // odeint would accept a step whose error is NaN.
  result_type operator()(const State& error) const {
    const result_type norm = norm_inf(error);
    return std::isnan(norm) ? std::numeric_limits<result_type>::infinity() : norm;
  }
};

}  // namespace separatrix::detail

namespace boost::numeric::odeint {

#define SEPARATRIX_COMMA ,
#define SEPARATRIX_ALGEBRA(parameters, State)  \
  template <parameters>                        \
  struct algebra_dispatcher<State> {           \
    using algebra_type = vector_space_algebra; \
  };
#define SEPARATRIX_STATE(parameters, ...)                                                             \
  template <parameters>                                                                               \
  struct is_resizeable<__VA_ARGS__> : boost::true_type {};                                            \
  template <parameters>                                                                               \
  struct same_size_impl<__VA_ARGS__, __VA_ARGS__> : separatrix::detail::OdeintResize<__VA_ARGS__> {}; \
  template <parameters>                                                                               \
  struct resize_impl<__VA_ARGS__, __VA_ARGS__> : separatrix::detail::OdeintResize<__VA_ARGS__> {};    \
  template <parameters>                                                                               \
  struct vector_space_norm_inf<__VA_ARGS__> : separatrix::detail::OdeintNorm<__VA_ARGS__> {};

SEPARATRIX_STATE(class T, separatrix::Array<T>)
SEPARATRIX_STATE(class T SEPARATRIX_COMMA std::size_t N, separatrix::MultiArray<T, N>)
SEPARATRIX_ALGEBRA(class T, separatrix::Array<T>)
SEPARATRIX_ALGEBRA(class T, separatrix::Expr<T>)
SEPARATRIX_ALGEBRA(class T SEPARATRIX_COMMA std::size_t N, separatrix::MultiArray<T SEPARATRIX_COMMA N>)
SEPARATRIX_ALGEBRA(class T SEPARATRIX_COMMA std::size_t N, separatrix::MultiExpr<T SEPARATRIX_COMMA N>)
#undef SEPARATRIX_STATE
#undef SEPARATRIX_ALGEBRA
#undef SEPARATRIX_COMMA

}  // namespace boost::numeric::odeint
