#pragma once

// Lets Boost.odeint's steppers and integrate functions take an Array as their state. This header alone needs
// Boost.

#include <boost/numeric/odeint.hpp>
#include <cmath>
#include <limits>
#include <separatrix/separatrix.hpp>

namespace boost::numeric::odeint {

template <class T>
struct algebra_dispatcher<separatrix::Array<T>> {
  using algebra_type = vector_space_algebra;
};

template <class T>
struct is_resizeable<separatrix::Array<T>> : boost::true_type {};

template <class T>
struct same_size_impl<separatrix::Array<T>, separatrix::Array<T>> {
  static bool same_size(const separatrix::Array<T>& a, const separatrix::Array<T>& b) {
    return a.size() == b.size();
  }
};

// A copy costs nothing, and gets memory of its own when it is assigned to.
template <class T>
struct resize_impl<separatrix::Array<T>, separatrix::Array<T>> {
  static void resize(separatrix::Array<T>& array, const separatrix::Array<T>& model) { array = model; }
};

template <class T>
struct vector_space_norm_inf<separatrix::Array<T>> {
  using result_type = T;

  // odeint would accept a step whose error is NaN.
  T operator()(const separatrix::Array<T>& error) const {
    const T norm = separatrix::norm_inf(error);
    return std::isnan(norm) ? std::numeric_limits<T>::infinity() : norm;
  }
};

}  // namespace boost::numeric::odeint
