#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <separatrix/detail/storage.hpp>
#include <separatrix/device.hpp>
#include <separatrix/expr.hpp>
#include <span>
#include <tuple>
#include <vector>

namespace separatrix {

/// Numbers on a device. It behaves as a value, though copies share their memory until one is assigned to.
template <class T>
class Array {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

 public:
  using value_type = T;

  /// Empty, and on no device.
  Array() = default;

  /// Copies the values, which the caller may then overwrite at once.
  template <class Range, class = decltype(std::begin(std::declval<const Range&>()))>
  Array(const Device& device, const Range& values) {
    if constexpr (std::is_same_v<T, Stored> && std::is_convertible_v<const Range&, std::span<const T>>) {
      upload(device, values);
    } else {
      std::vector<Stored> converted;
      for (const auto& value : values) converted.push_back(static_cast<Stored>(static_cast<T>(value)));
      upload(device, converted);
    }
  }
  Array(const Device& device, std::initializer_list<T> values) : Array(device, std::vector<T>(values)) {}

  /// Runs the expression, as one kernel, on the device of the arrays that it reads.
  template <class U>
  Array(Expr<U> expression) {
    *this = std::move(expression);
  }

  /// The array takes the expression's size. The right side is read as it was before the assignment.
  template <class U>
  Array& operator=(Expr<U> expression) {
    const std::array terms = {stored(std::move(expression))};
    detail::assign(std::array{&storage_}, terms);
    return *this;
  }

  std::size_t size() const { return storage_.size; }
  Device device() const { return detail::device_of(storage_); }

  /// Waits for the device and copies the values back. The range must already have this array's size.
  template <class Range>
  void copy_to(Range&& values) const {
    detail::require_size("copy_to", size(),
                         static_cast<std::size_t>(std::distance(std::begin(values), std::end(values))));
    if constexpr (std::is_convertible_v<Range&, std::span<Stored>>) {
      detail::download(storage_, std::span<Stored>(values).data());
    } else {
      std::vector<Stored> fetched(size());
      detail::download(storage_, fetched.data());
      std::copy(fetched.begin(), fetched.end(), std::begin(values));
    }
  }

  std::vector<T> to_vector() const {
    std::vector<T> values(size());
    copy_to(values);
    return values;
  }

  // For the library's own use.
  explicit Array(detail::Storage storage) : storage_(std::move(storage)) {}
  detail::Storage& storage() { return storage_; }
  const detail::Storage& storage() const { return storage_; }
  detail::Term read() const { return detail::convert(detail::read(storage_), detail::element_type<T>()); }
  static detail::Term stored(Expr<T> value) { return detail::term_as<Stored>(std::move(value)); }

 private:
  void upload(const Device& device, std::span<const Stored> values) {
    storage_ = detail::upload(device, storage_.type, values.data(), values.size());
  }

  detail::Storage storage_{detail::element_type<Stored>()};
};

/// What tie() gives.
template <class... Ts>
class Tied {
 public:
  explicit Tied(Array<Ts>&... arrays) : targets_{&arrays.storage()...} {}

  void operator=(std::tuple<Expr<Ts>...> values) {  // NOLINT(misc-unconventional-assign-operator)
    const auto to_terms = [](Expr<Ts>&... each) { return std::array{Array<Ts>::stored(std::move(each))...}; };
    detail::assign(targets_, std::apply(to_terms, values));
  }

 private:
  std::array<detail::Storage*, sizeof...(Ts)> targets_;
};

/// `tie(a, b) = {b, a + b}` is one kernel, which reads every right side before it writes any array.
template <class... Ts>
Tied<Ts...> tie(Array<Ts>&... arrays) {
  return Tied<Ts...>(arrays...);
}

template <class T = double>
Array<T> full(const Device& device, std::size_t count, std::type_identity_t<T> value) {
  return select(indices(device, count) >= 0, value, value);
}

/// `count` evenly spaced values, with both ends exact.
template <class T = double>
Array<T> linspace(const Device& device, double first, double last, std::size_t count) {
  static_assert(std::is_floating_point_v<T>, "linspace makes float or double");
  return Array<T>(detail::linspace(device, detail::element_type<T>(), first, last, count));
}

}  // namespace separatrix
