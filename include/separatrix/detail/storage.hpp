#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <separatrix/device.hpp>
#include <type_traits>

// Nothing under detail/ is part of the interface.
namespace separatrix {

namespace exec {
class Allocation;
}

namespace detail {

enum class ElementType : std::uint8_t { Bool, Int32, UInt32, Int64, UInt64, Float, Double };

template <class T>
constexpr ElementType element_type() {
  if constexpr (std::is_enum_v<T>) {
    return element_type<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return ElementType::Bool;
  } else {
    static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                  "elements are float, double or integers of 32 or 64 bits");
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ElementType::Float : ElementType::Double;
    if (std::is_signed_v<T>) return sizeof(T) == 4 ? ElementType::Int32 : ElementType::Int64;
    return sizeof(T) == 4 ? ElementType::UInt32 : ElementType::UInt64;
  }
}

/// A run of elements in a device allocation, which is never written while it is shared.
struct Storage {
  ElementType type;
  std::shared_ptr<exec::Allocation> allocation = {};
  std::size_t offset = 0;
  std::size_t size = 0;
};

Storage upload(const Device& device, ElementType type, const void* values, std::size_t count);
void download(const Storage& storage, void* values);
Device device_of(const Storage& storage);
Storage linspace(const Device& device, ElementType type, double first, double last, std::size_t count);

}  // namespace detail
}  // namespace separatrix
