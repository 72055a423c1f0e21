#pragma once

#include <separatrix/detail/storage.hpp>

#include "exec/context.hpp"
#include "ir/type.hpp"

namespace separatrix::array {

using detail::Storage;

constexpr ir::Type ir_type(detail::ElementType type) { return static_cast<ir::Type>(type); }
constexpr detail::ElementType element_type(ir::Type type) { return static_cast<detail::ElementType>(type); }
static_assert(ir_type(detail::ElementType::UInt32) == ir::Type::U32 &&
              ir_type(detail::ElementType::Double) == ir::Type::F64);

/// Uninitialised memory for `rows` times `columns` elements.
Storage allocate(exec::Context& context, ir::Type type, std::size_t rows, std::size_t columns = 1);

inline Storage row_of(const Storage& whole, std::size_t row, std::size_t columns) {
  return {whole.type, whole.allocation, whole.offset + row * columns, columns};
}

inline std::size_t bytes_of(const Storage& storage) { return storage.size * size_of(ir_type(storage.type)); }

inline device::Place place_of(const Storage& storage) {
  return storage.allocation->at(storage.offset * size_of(ir_type(storage.type)));
}

void fill_bytes(const Storage& storage, unsigned char byte);

}  // namespace separatrix::array
