#include "array/storage.hpp"

#include <cmath>

#include "base/spacing.hpp"

namespace separatrix {

detail::Storage array::allocate(exec::Context& context, ir::Type type, std::size_t rows,
                                std::size_t columns) {
  std::size_t count = 0;
  if (__builtin_mul_overflow(rows, columns, &count))
    refuse("an array of {} by {} is too large", rows, columns);
  return {element_type(type), context.allocate(count, size_of(type)), 0, count};
}

void array::fill_bytes(const Storage& storage, unsigned char byte) {
  if (storage.size > 0)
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
  if (storage.size == 0) return;
  storage.allocation->context().backend().download(values, array::place_of(storage),
                                                   array::bytes_of(storage));
}

void require_size(std::string_view operation, std::size_t a, std::size_t b) {
  if (a != b) refuse("{}: sizes differ ({} and {})", operation, a, b);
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
