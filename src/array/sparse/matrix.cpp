#include <algorithm>

#include "array/sparse/format.hpp"
#include "array/term.hpp"

namespace separatrix::detail {

struct Sparse {
  SparseFacts facts;
  std::unique_ptr<array::SparseFormat> format;
};

namespace {

SparsePointer make_sparse(const Device& device, ElementType type, const array::Rows& rows) {
  std::vector<double> diagonal(std::min(rows.count(), rows.column_count));
  for (std::size_t row = 0; row < diagonal.size(); ++row) {
    for (std::size_t entry = rows.start(row); entry < rows.start(row + 1); ++entry) {
      if (rows.column(entry) == row) diagonal[row] = rows.values[entry];
    }
  }
  std::unique_ptr<array::SparseFormat> format = as_diagonals(device, type, rows);
  if (!format) format = as_slices(device, type, rows);
  const SparseFacts facts = {{rows.count(), rows.column_count},
                             rows.values.size(),
                             format->description(),
                             array::upload_as(device, type, diagonal)};
  return std::make_shared<const Sparse>(Sparse{facts, std::move(format)});
}

}  // namespace

SparsePointer sparse_from_csr(const Device& device, ElementType type, const Shape& shape,
                              std::vector<std::int64_t> row_starts, const std::vector<std::int64_t>& columns,
                              std::vector<double> values) {
  return make_sparse(device, type,
                     array::rows_from_csr(type, shape, std::move(row_starts), columns, std::move(values)));
}

SparsePointer sparse_from_triplets(const Device& device, ElementType type, const Shape& shape,
                                   const std::vector<Triplet>& triplets) {
  return make_sparse(device, type, array::rows_from_triplets(type, shape, triplets));
}

const SparseFacts& facts_of(const Sparse& matrix) { return matrix.facts; }

Term multiply(const Sparse& matrix, const Term& x) {
  const SparseFacts& facts = matrix.facts;
  array::Extent extent = {&facts.diagonal.allocation->context()};
  merge(extent, array::array_extent(x, "A * x"), "A * x");
  if (*extent.shape != facts.shape[1])
    refuse("A * x: the matrix is {}, but x is {}", to_string(facts.shape), to_string(*extent.shape));
  return matrix.format->times(convert(x, facts.diagonal.type));
}

}  // namespace separatrix::detail
