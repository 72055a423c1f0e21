#include "array/sparse/csr_matrix.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace separatrix::array {
namespace {

using detail::ElementType;

/// Sorts the entries from `first` up to `end` by column. Those of one column keep their order.
void sort_by_column(CsrMatrix& rows, std::size_t first, std::size_t end) {
  constexpr std::size_t longest_insertion_sort = 32;
  std::int32_t* const columns = rows.columns.data();
  double* const values = rows.values.data();
  if (end - first <= longest_insertion_sort) {
    for (std::size_t next = first + 1; next < end; ++next) {
      for (std::size_t k = next; k > first && columns[k] < columns[k - 1]; --k) {
        std::swap(columns[k], columns[k - 1]);
        std::swap(values[k], values[k - 1]);
      }
    }
    return;
  }
  if (std::is_sorted(columns + first, columns + end)) return;
  std::vector<std::pair<std::int32_t, double>> entries;
  for (std::size_t k = first; k < end; ++k) entries.emplace_back(columns[k], values[k]);
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.first; });
  for (std::size_t k = first; k < end; ++k) std::tie(columns[k], values[k]) = entries[k - first];
}

// It works in place, since a row can only shrink.
CsrMatrix canonical(ElementType type, CsrMatrix rows) {
  std::size_t kept = 0;
  std::size_t entry = 0;
  for (std::size_t row = 0; row < rows.count(); ++row) {
    const std::size_t end = rows.start(row + 1);
    sort_by_column(rows, entry, end);
    while (entry < end) {
      const std::int32_t column = rows.columns[entry];
      double sum = 0;
      for (; entry < end && rows.columns[entry] == column; ++entry) sum += rows.values[entry];
      if (type == ElementType::Float) sum = static_cast<float>(sum);
      if (sum == 0) continue;
      rows.columns[kept] = column;
      rows.values[kept] = sum;
      ++kept;
    }
    rows.starts[row + 1] = static_cast<std::int64_t>(kept);
  }
  rows.columns.resize(kept);
  rows.values.resize(kept);
  return rows;
}

}  // namespace

void check_matrix_shape(const char* operation, const Shape& shape) {
  if (shape.rank() != 2)
    refuse("{}: the shape is {}; give rows and columns, as in {{3, 4}}", operation, to_string(shape));
  if (std::max(shape[0], shape[1]) > INT32_MAX)
    refuse("{}: the matrix is {}, and the limit is {} rows and columns", operation, to_string(shape),
           INT32_MAX);
}

CsrMatrix CsrMatrix::part(Span rows) const {
  const std::int64_t first = starts[rows.start()];
  const std::int64_t end = starts[rows.start() + rows.size()];
  CsrMatrix some = {column_count,
                    {starts.begin() + rows.first, starts.begin() + rows.end + 1},
                    {columns.begin() + first, columns.begin() + end},
                    {values.begin() + first, values.begin() + end}};
  for (std::int64_t& start : some.starts) start -= first;
  return some;
}

void check_csr(const Shape& shape, const std::vector<std::int64_t>& starts,
               const std::vector<std::int64_t>& columns, const std::vector<double>& values) {
  check_matrix_shape("from_csr", shape);
  if (starts.size() != shape[0] + 1)
    refuse("from_csr: {} rows need {} row starts, not {}", shape[0], shape[0] + 1, starts.size());
  if (columns.size() != values.size())
    refuse("from_csr: there are {} columns for {} values", columns.size(), values.size());
  if (starts[0] != 0) refuse("from_csr: row_starts[0] is {}; it must be 0", starts[0]);
  for (std::size_t row = 1; row < starts.size(); ++row) {
    if (starts[row] < starts[row - 1])
      refuse("from_csr: row_starts[{}] is {}, after {}; they must not fall", row, starts[row],
             starts[row - 1]);
  }
  if (static_cast<std::size_t>(starts.back()) != values.size())
    refuse("from_csr: the last row ends at {}, but there are {} values", starts.back(), values.size());
  for (std::size_t k = 0; k < columns.size(); ++k) {
    if (static_cast<std::size_t>(columns[k]) >= shape[1])
      refuse("from_csr: columns[{}] is {}, and the matrix is {}", k, columns[k], to_string(shape));
  }
}

CsrMatrix rows_from_csr(ElementType type, const Shape& shape, Span wanted,
                        const std::vector<std::int64_t>& starts, const std::vector<std::int64_t>& columns,
                        const std::vector<double>& values) {
  const std::int64_t first = starts[wanted.start()];
  const std::int64_t end = starts[wanted.start() + wanted.size()];
  CsrMatrix rows = {shape[1],
                    {starts.begin() + wanted.first, starts.begin() + wanted.end + 1},
                    {columns.begin() + first, columns.begin() + end},
                    {values.begin() + first, values.begin() + end}};
  for (std::int64_t& start : rows.starts) start -= first;
  return canonical(type, std::move(rows));
}

CsrMatrix rows_from_triplets(const char* operation, ElementType type, const Shape& shape, Span wanted,
                             const std::vector<Triplet>& triplets) {
  CsrMatrix rows = {shape[1], LargeVector<std::int64_t>(wanted.size() + 1, 0),
                    LargeVector<std::int32_t>(triplets.size()), LargeVector<double>(triplets.size())};
  for (std::size_t i = 0; i < triplets.size(); ++i) {
    const Triplet& entry = triplets[i];
    if (static_cast<std::size_t>(entry.row) >= shape[0] || static_cast<std::size_t>(entry.column) >= shape[1])
      refuse("{}: triplet {} is at ({}, {}), and the matrix is {}", operation, i, entry.row, entry.column,
             to_string(shape));
    if (entry.row < wanted.first || entry.row >= wanted.end)
      refuse("{}: triplet {} is in row {}, but the rows from {} up to {} were asked for", operation, i,
             entry.row, wanted.first, wanted.end);
    ++rows.starts[static_cast<std::size_t>(entry.row - wanted.first)];
  }
  // A counting sort. Each row is filled from its end, which leaves `starts` at its start.
  std::partial_sum(rows.starts.begin(), rows.starts.end(), rows.starts.begin());
  for (auto entry = triplets.rbegin(); entry != triplets.rend(); ++entry) {
    const auto place =
        static_cast<std::size_t>(--rows.starts[static_cast<std::size_t>(entry->row - wanted.first)]);
    rows.columns[place] = static_cast<std::int32_t>(entry->column);
    rows.values[place] = entry->value;
  }
  return canonical(type, std::move(rows));
}

detail::Storage upload_as(const Device& device, ElementType type, std::span<const double> values) {
  return type == ElementType::Float ? Array<float>(device, values).storage()
                                    : Array<double>(device, values).storage();
}

LargeVector<double> download_doubles(const detail::Storage& storage) {
  if (storage.type == ElementType::Double) return downloaded<double>(storage);
  const LargeVector<float> values = downloaded<float>(storage);
  return {values.begin(), values.end()};
}

}  // namespace separatrix::array
