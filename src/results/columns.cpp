#include "results/columns.hpp"

#include <fmt/core.h>

#include <omp.h>
#include <algorithm>
#include <atomic>
#include <exception>

namespace separatrix::results {
namespace {

void add_columns(std::vector<Column>& columns, const Field& field) {
  const bool is_list = field.span == Field::Span::List;
  for (std::size_t k = 0; k < (is_list ? field.length : 1); ++k) {
    const auto read = [&field, k](const Chunk& chunk, std::size_t member, std::size_t row, char* out) {
      const char* cell = chunk.at(field, member, field.span == Field::Span::Row ? row : k);
      size_of(field.type) == 8 ? std::memcpy(out, cell, 8) : std::memcpy(out, cell, 4);
    };
    columns.push_back({is_list ? fmt::format("{}[{}]", field.name, k + 1) : field.name, field.type, read,
                       field.kind >= Field::Kind::Status});
  }
}

}  // namespace

void store_real(double value, Type type, char* out) {
  const auto single = static_cast<float>(value);
  type == Type::Float ? std::memcpy(out, &single, sizeof(single)) : std::memcpy(out, &value, sizeof(value));
}

std::vector<Column> columns_of(const Layout& layout) {
  const auto number = [](const Chunk& chunk, std::size_t member, std::size_t, char* out) {
    const auto value = static_cast<std::int64_t>(chunk.first + member);
    std::memcpy(out, &value, sizeof(value));
  };
  std::vector<Column> columns = {{"member", Type::Count, number, true}};
  for (std::size_t k = 0; k < layout.coordinates.size(); ++k) {
    columns.push_back({layout.coordinates[k].name, layout.real,
                       [&layout, k](const Chunk& chunk, std::size_t member, std::size_t, char* out) {
                         store_real(layout.coordinate(k, chunk.first + member), layout.real, out);
                       }});
  }
  if (!layout.times.empty()) {
    columns.push_back({"t", layout.real, [&layout](const Chunk&, std::size_t, std::size_t row, char* out) {
                         store_real(layout.times[row], layout.real, out);
                       }});
  }
  for (const Field& field : layout.fields) {
    if (field.kind != Field::Kind::EndTime) add_columns(columns, field);
  }
  return columns;
}

std::string unique_name(std::string name, std::set<std::string>& taken) {
  while (!taken.insert(name).second) name += '_';
  return name;
}

void write_rows(std::size_t members, std::size_t rows, std::size_t row_bytes, const FormatRow& format,
                const Write& write) {
  constexpr std::size_t piece_bytes = 4 << 20;
  const std::size_t piece = std::max<std::size_t>(piece_bytes / row_bytes, 1);
  const std::size_t all = members * rows;
  // An exception may not leave a parallel region.
  std::exception_ptr problem;
  std::atomic<bool> has_failed = false;
  // More threads than this only wait for the disk.
#pragma omp parallel if (all > piece) num_threads(std::min(omp_get_max_threads(), 16))
  {
    std::vector<char> room;
#pragma omp for ordered schedule(dynamic)
    for (std::size_t first = 0; first < all; first += piece) {
      if (has_failed) continue;
      const std::size_t count = std::min(piece, all - first);
      room.resize(std::max(room.size(), count * row_bytes));
      char* out = room.data();
      for (std::size_t i = 0, member = first / rows, row = first % rows; i < count; ++i) {
        out = format(member, row, out);
        if (++row == rows) row = 0, ++member;
      }
#pragma omp ordered
      try {
        if (!has_failed) write({room.data(), static_cast<std::size_t>(out - room.data())});
      } catch (...) {
        problem = std::current_exception();
        has_failed = true;
      }
    }
  }
  if (problem) std::rethrow_exception(problem);
}

}  // namespace separatrix::results
