#pragma once

#include <separatrix/array.hpp>

namespace separatrix {

/// An Array in memory that you own, which must outlive it. Whatever is assigned to it lands there, so its
/// shape never changes. Copies of it, and expressions that read it, keep their values when it is assigned to
/// or destroyed, though not when you write to the memory yourself.
///
/// Call Device::finish() before you use the memory yourself. The destructor does.
template <class T>
class Wrapped : public Array<T> {
 public:
  /// `memory` is a host pointer on `cpu`, a device pointer on `cuda`, or a `cl_mem` on Device::from_opencl().
  Wrapped(const Device& device, void* memory, const Shape& shape) {
    static_assert(detail::Real<T>, "wrap complex numbers as reals, with a last axis of 2");
    detail::wrap(this->storage(), device, memory, shape);
  }
  Wrapped(const Wrapped&) = delete;
  ~Wrapped() { detail::unwrap(this->storage()); }

  using Array<T>::operator=;
  Wrapped& operator=(const Wrapped& other) {
    if (this != &other) Array<T>::operator=(other);
    return *this;
  }
};

template <class T>
struct detail::Element<Wrapped<T>> {
  using Type = T;
};

}  // namespace separatrix
