#include "results/layout.hpp"

#include <algorithm>

namespace separatrix::results {

const Field& Layout::field(Field::Kind kind) const { return *std::ranges::find(fields, kind, &Field::kind); }

void Layout::add(std::string name, Field::Kind kind, Type type, Field::Span span, std::size_t length) {
  const std::size_t offset =
      fields.empty() ? 0 : fields.back().offset + fields.back().length * size_of(fields.back().type);
  fields.push_back({std::move(name), kind, type, span, span == Field::Span::Row ? rows : length, offset});
}

}  // namespace separatrix::results
