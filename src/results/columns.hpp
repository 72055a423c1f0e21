#pragma once

#include <set>
#include <string_view>

#include "results/layout.hpp"

// The results as a flat table, with one row for each member and time.
namespace separatrix::results {

struct Column {
  std::string name;
  Type type;
  /// Copies a cell's bytes. Several threads call it at once.
  std::function<void(const Chunk&, std::size_t member, std::size_t row, char* out)> read;
  /// Whether it is member, status or steps, which a model may also have named something.
  bool is_ours = false;
};

std::vector<Column> columns_of(const Layout& layout);

void store_real(double value, Type type, char* out);

/// Adds underscores to a name until it is not among `taken`, and then takes it.
std::string unique_name(std::string name, std::set<std::string>& taken);

using Write = std::function<void(std::string_view)>;

/// Has `format` write each row, in at most `row_bytes`, on all cores. `write` gets them in order, in large
/// pieces.
using FormatRow = std::function<char*(std::size_t member, std::size_t row, char* out)>;
void write_rows(std::size_t members, std::size_t rows, std::size_t row_bytes, const FormatRow& format,
                const Write& write);

}  // namespace separatrix::results
