#pragma once

#include <cstdint>
#include <numeric>
#include <separatrix/sparse.hpp>
#include <span>
#include <vector>

#include "base/large_vector.hpp"
#include "base/parallel.hpp"
#include "base/span.hpp"

namespace separatrix::array {

/// A matrix on the host, in compressed sparse row format.
struct CsrMatrix {
  std::size_t column_count = 0;
  LargeVector<std::int64_t> starts = {0};
  LargeVector<std::int32_t> columns = {};
  LargeVector<double> values = {};

  std::size_t count() const { return starts.size() - 1; }
  std::size_t start(std::size_t row) const { return static_cast<std::size_t>(starts[row]); }
  std::size_t length(std::size_t row) const { return start(row + 1) - start(row); }
  std::size_t column(std::size_t entry) const { return static_cast<std::size_t>(columns[entry]); }

  /// Calls `visit(column, value)` for each entry of a row.
  template <class Visit>
  void for_each_in(std::size_t row, const Visit& visit) const {
    for (std::size_t entry = start(row), end = start(row + 1); entry < end; ++entry)
      visit(column(entry), values[entry]);
  }

  CsrMatrix part(Span rows) const;

  void add(std::size_t column, double value) {
    columns.push_back(static_cast<std::int32_t>(column));
    values.push_back(value);
  }
  void end_row() { starts.push_back(static_cast<std::int64_t>(columns.size())); }
};

/// Makes a matrix on the host's threads. `list_row(row, add)` calls `add(column, value)` for each entry of a
/// row. It is called twice for each: to count the entries, and to store them.
template <class ListRow>
CsrMatrix make_rows(std::size_t rows, std::size_t columns, const ListRow& list_row) {
  CsrMatrix made = {columns, LargeVector<std::int64_t>(rows + 1)};
  made.starts[0] = 0;
  in_parallel(rows, [&](std::size_t first, std::size_t end) {
    for (std::size_t row = first; row < end; ++row) {
      std::int64_t length = 0;
      list_row(row, [&](std::size_t, double) { ++length; });
      made.starts[row + 1] = length;
    }
  });
  std::partial_sum(made.starts.begin(), made.starts.end(), made.starts.begin());
  made.columns.resize(made.start(rows));
  made.values.resize(made.start(rows));
  in_parallel(rows, [&](std::size_t first, std::size_t end) {
    std::size_t entry = made.start(first);
    for (std::size_t row = first; row < end; ++row) {
      list_row(row, [&](std::size_t column, double value) {
        made.columns[entry] = static_cast<std::int32_t>(column);
        made.values[entry] = value;
        ++entry;
      });
    }
  });
  return made;
}

void check_matrix_shape(const char* operation, const Shape& shape);

/// Refuses a user's lists unless they make a matrix of this shape.
void check_csr(const Shape& shape, const std::vector<std::int64_t>& starts,
               const std::vector<std::int64_t>& columns, const std::vector<double>& values);

// Both return the wanted rows as a canonical matrix: columns are sorted within each row, duplicates are
// added, values are rounded to `type`, and zeros are dropped.

/// The lists must have passed check_csr().
CsrMatrix rows_from_csr(detail::ElementType type, const Shape& shape, Span wanted,
                        const std::vector<std::int64_t>& starts, const std::vector<std::int64_t>& columns,
                        const std::vector<double>& values);
/// It checks the triplets itself.
CsrMatrix rows_from_triplets(const char* operation, detail::ElementType type, const Shape& shape, Span wanted,
                             const std::vector<Triplet>& triplets);

/// Uploads values as float or double.
detail::Storage upload_as(const Device& device, detail::ElementType type, std::span<const double> values);
/// Downloads floats or doubles, as doubles.
LargeVector<double> download_doubles(const detail::Storage& storage);

template <class T>
LargeVector<T> downloaded(const detail::Storage& storage) {
  LargeVector<T> values(storage.size());
  download(storage, values.data());
  return values;
}

}  // namespace separatrix::array
