#pragma once

#include <charconv>
#include <cmath>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace separatrix::io {

/// No cell is longer.
inline constexpr std::size_t longest_cell = 32;

struct Column {
  std::string name;
  /// Writes a row's cell at `out` and returns its end. Several threads call it at once.
  std::function<char*(std::size_t row, char* out)> print;
};

/// The shortest text that reads back as the same number, in any locale. Every NaN is "nan".
template <class T>
char* print_number(T value, char* out) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return out + std::string_view("nan").copy(out, longest_cell);
  }
  return std::to_chars(out, out + longest_cell, value).ptr;
}

/// Formats on all cores, and gives `write` the text in order, in large pieces.
void write_csv(const std::vector<Column>& columns, std::size_t rows,
               const std::function<void(std::string_view)>& write);

}  // namespace separatrix::io
