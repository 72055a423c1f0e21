#include "array/storage.hpp"

#include <cmath>

#include "array/deferral.hpp"
#include "base/spacing.hpp"

namespace separatrix {

detail::Storage array::allocate(exec::Context& context, ir::Type type, const Shape& shape) {
  return {element_type(type), context.allocate(shape.size(), size_of(type)), 0, shape};
}

void array::copy_elements(const Storage& to, const Storage& from) {
  if (from.size() > 0)
    from.allocation->context().backend().copy(place_of(to), place_of(from), bytes_of(from));
}

void array::fill_bytes(const Storage& storage, unsigned char byte) {
  if (storage.size() > 0)
    storage.allocation->context().backend().fill(place_of(storage), byte, bytes_of(storage));
}

namespace detail {

Storage upload(const Device& device, ElementType type, const void* values, std::size_t count) {
  exec::Context& context = Access::context(device);
  Storage storage = array::allocate(context, array::ir_type(type), count);
  if (count > 0) context.backend().upload(array::place_of(storage), values, array::bytes_of(storage));
  return storage;
}

void download(const Storage& storage, void* values) {
  if (storage.size() == 0) return;
  array::settle(storage);
  storage.allocation->context().backend().download(values, array::place_of(storage),
                                                   array::bytes_of(storage));
}

void require_size(std::string_view operation, std::size_t a, std::size_t b) {
  if (a != b) refuse("{}: sizes differ ({} and {})", operation, a, b);
}

void require_shape(std::string_view operation, const Shape& a, const Shape& b) {
  if (a == b) return;
  refuse("{}: {} differ ({} and {})", operation, a.rank() == 1 && b.rank() == 1 ? "sizes" : "shapes",
         to_string(a), to_string(b));
}

std::size_t checked_component(std::size_t index, std::size_t count) {
  if (index >= count) refuse("there is no component [{}] among {}", index, count);
  return index;
}

Device device_of(const Storage& storage) {
  if (!storage.allocation) refuse("this array was never assigned, so it is on no device");
  return Access::device(storage.allocation->context());
}

// On the host, a block at a time: compiling a kernel would take longer than most sweeps take to upload.
Storage linspace(const Device& device, ElementType type, double first, double last, std::size_t count) {
  if (!std::isfinite((last - first) * static_cast<double>(count))) {
    refuse("linspace: cannot divide the interval from {} to {}", first, last);
  }
  exec::Context& context = Access::context(device);
  Storage storage = array::allocate(context, array::ir_type(type), count);
  ir::with_type(array::ir_type(type), [&](auto zero) {
    using T = std::conditional_t<std::is_same_v<decltype(zero), float>, float, double>;
    constexpr std::size_t block_size = 1 << 18;
    std::vector<T> block;
    for (std::size_t start = 0; start < count; start += block_size) {
      block.resize(std::min(block_size, count - start));
      for (std::size_t i = start; T & value : block)
        value = static_cast<T>(evenly_spaced(first, last, count, i++));
      context.backend().upload(storage.allocation->at(start * sizeof(T)), block.data(),
                               block.size() * sizeof(T));
    }
  });
  return storage;
}

}  // namespace detail
}  // namespace separatrix
