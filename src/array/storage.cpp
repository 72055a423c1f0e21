#include "array/storage.hpp"

#include "exec/partition/pieces.hpp"

namespace separatrix {

detail::Storage array::allocate(exec::Context& context, ir::Type type, const Shape& shape) {
  return {element_type(type),
          context.group() != nullptr ? allocate_in_pieces(context, shape, size_of(type))
                                     : context.allocate(shape.size(), size_of(type)),
          0, shape};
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

}  // namespace detail
}  // namespace separatrix
