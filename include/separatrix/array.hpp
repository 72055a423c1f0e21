#pragma once

#include <cstddef>
#include <separatrix/detail/storage.hpp>
#include <separatrix/device.hpp>
#include <separatrix/expr.hpp>
#include <vector>

namespace separatrix {

/// Numbers on a device. It behaves as a value, though copies share their memory.
template <class T>
class Array {
  static_assert(!std::is_same_v<T, bool>, "store select(condition, 1, 0) instead");

 public:
  using value_type = T;

  /// Empty, and on no device.
  Array() = default;

  /// Copies the values, which the caller may then overwrite at once.
  Array(const Device& device, const std::vector<T>& values)
      : storage_(detail::upload(device, detail::element_type<T>(), values.data(), values.size())) {}

  /// Runs the expression, as one kernel, on the device of the arrays that it reads.
  template <class U>
  Array(const Expr<U>& expression) : storage_(detail::evaluate(Expr<T>(expression).term())) {}

  std::size_t size() const { return storage_.size; }
  Device device() const { return detail::device_of(storage_); }

  /// Waits for the device and copies the values back.
  std::vector<T> to_vector() const {
    std::vector<T> values(size());
    detail::download(storage_, values.data());
    return values;
  }

  // For the library's own use.
  explicit Array(detail::Storage storage) : storage_(std::move(storage)) {}
  const detail::Storage& storage() const { return storage_; }

 private:
  detail::Storage storage_{detail::element_type<T>()};
};

/// `count` evenly spaced values, with both ends exact.
template <class T = double>
Array<T> linspace(const Device& device, double first, double last, std::size_t count) {
  static_assert(std::is_floating_point_v<T>, "linspace makes float or double");
  return Array<T>(detail::linspace(device, detail::element_type<T>(), first, last, count));
}

}  // namespace separatrix
