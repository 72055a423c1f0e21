#include "array/sparse/matrix.hpp"

#include <algorithm>

#include "array/digest.hpp"
#include "array/host.hpp"
#include "array/sparse/row_blocks.hpp"
#include "array/term.hpp"
#include "array/transposed_access.hpp"

namespace separatrix {

exec::Communicator& array::LocalRows::communicator() const {
  return detail::Access::context(device).communicator();
}

namespace detail {

namespace {

Term times_transpose(const array::SparseFormat& format, const Shape& shape, const Term& y) {
  const array::CsrMatrix rows = format.entries();
  std::vector<Triplet> entries;
  for (std::size_t row = 0; row < rows.count(); ++row) {
    rows.for_each_in(row, [&](std::size_t column, double value) {
      entries.push_back({static_cast<std::int64_t>(column), static_cast<std::int64_t>(row), value});
    });
  }
  const Device device = Access::device(*y->extent.context);
  return multiply(
      *sparse_from_triplets(device, array::element_type(y->type), Shape(shape[1], shape[0]), entries), y);
}

std::unique_ptr<array::SparseFormat> general_format_for(const array::LocalRows& local) {
  if (Access::context(local.device).group() != nullptr) return as_partitioned_slices(local);
  const array::CsrMatrix& rows = local.rows;
  return array::as_slices(
      local.device, local.type,
      {rows, is_scattered(local) ? array::band_starts(rows.column_count) : std::vector<std::size_t>()});
}

template <class T>
T sum_over_ranks(const Device& device, T own) {
  const std::vector<T> each = Access::context(device).communicator().all_gather(std::vector{own});
  return std::reduce(each.begin(), each.end());
}

/// `own_rows` gives this rank's rows. It is called only if the matrix is not a few diagonals.
SparsePointer from_blocks(const Device& device, ElementType type, const Shape& shape, Span own,
                          const array::RowBlocks::Read& read,
                          const std::function<array::CsrMatrix()>& own_rows) {
  const array::RowBlocks blocks(shape, own, read);
  SparseFacts facts = {
      shape, sum_over_ranks(device, blocks.entry_count()), {}, blocks.upload(device, type, 0)};
  facts.diagonal.shape = std::min(shape[0], shape[1]);
  std::unique_ptr<array::SparseFormat> format = as_diagonals(blocks, facts);
  if (!format) format = general_format_for({device, type, own_rows(), own.start(), shape[0]});
  facts.format = format->description();
  return std::make_shared<const Sparse>(
      Sparse{facts, std::move(format), sum_over_ranks(device, blocks.digest())});
}

/// `rows_in` gives this rank's rows.
SparsePointer make_sparse(const Device& device, ElementType type, const Shape& shape,
                          const std::function<array::CsrMatrix(Span)>& rows_in) {
  const exec::Context& context = Access::context(device);
  return context.communicator().guard([&] {
    const Span own = array::local_span(context, shape[0]);
    array::CsrMatrix rows = rows_in(own);
    const auto read = [&](Span /*block*/, array::CsrMatrix& /*scratch*/) {
      return std::pair(&rows, own.start());
    };
    return from_blocks(device, type, shape, own, read, [&] { return std::move(rows); });
  });
}

/// `rows_in` gives any of this rank's rows. A matrix of a few diagonals is never asked for whole.
SparsePointer make_sparse_in_blocks(const Device& device, ElementType type, const Shape& shape,
                                    const std::function<array::CsrMatrix(Span)>& rows_in) {
  const auto read = [&](Span block, array::CsrMatrix& scratch) {
    scratch = rows_in(block);
    return std::pair(&scratch, block.start());
  };
  const exec::Context& context = Access::context(device);
  return context.communicator().guard([&] {
    const Span own = array::local_span(context, shape[0]);
    return from_blocks(device, type, shape, own, read, [&] { return rows_in(own); });
  });
}

}  // namespace

SparsePointer from_all_rows(const Device& device, ElementType type, const Shape& shape,
                            array::CsrMatrix rows) {
  return make_sparse(device, type, shape,
                     [&](Span own) { return own.size() == rows.count() ? std::move(rows) : rows.part(own); });
}

SparsePointer sparse_from_csr(const Device& device, ElementType type, const Shape& shape,
                              const std::vector<std::int64_t>& row_starts,
                              const std::vector<std::int64_t>& columns, const std::vector<double>& values) {
  array::check_csr(shape, row_starts, columns, values);
  return make_sparse_in_blocks(device, type, shape, [&](Span rows) {
    return array::rows_from_csr(type, shape, rows, row_starts, columns, values);
  });
}

SparsePointer sparse_from_triplets(const Device& device, ElementType type, const Shape& shape,
                                   const std::vector<Triplet>& triplets) {
  array::check_matrix_shape("from_triplets", shape);
  return from_all_rows(
      device, type, shape,
      array::rows_from_triplets("from_triplets", type, shape, Span::of(0, shape[0]), triplets));
}

SparsePointer sparse_from_rows(const Device& device, ElementType type, const Shape& shape,
                               const EntriesOfRows& entries) {
  array::check_matrix_shape("from_rows", shape);
  return make_sparse(device, type, shape, [&](Span own) {
    return array::rows_from_triplets("from_rows", type, shape, own, entries(own.first, own.end));
  });
}

SparsePointer sparse_from_row_blocks(const Device& device, ElementType type, const Shape& shape,
                                     const EntriesOfRows& entries) {
  array::check_matrix_shape("from_row_blocks", shape);
  const auto rows_in = [&](Span rows) {
    return array::rows_from_triplets("from_row_blocks", type, shape, rows, entries(rows.first, rows.end));
  };
  return make_sparse_in_blocks(device, type, shape, rows_in);
}

const SparseFacts& facts_of(const Sparse& matrix) { return matrix.facts; }

void check_complex_parts(const Sparse& real, const Sparse& imaginary) {
  array::Extent extent = {&real.facts.diagonal.allocation->context(), real.facts.shape};
  merge(extent, {&imaginary.facts.diagonal.allocation->context(), imaginary.facts.shape},
        "the parts of a complex matrix");
}

Term multiply(const Sparse& matrix, const Term& x) {
  const SparseFacts& facts = matrix.facts;
  array::Extent extent = {&facts.diagonal.allocation->context()};
  merge(extent, array::array_extent(x, "A * x"), "A * x");
  if (*extent.shape != facts.shape[1])
    refuse("A * x: the matrix is {}, but x is {}", to_string(facts.shape), to_string(*extent.shape));
  const Term product = matrix.format->times(convert(x, facts.diagonal.type));
  if (!x->has_placeholder) return product;
  if (matrix.format->is_stencil()) return array::known_as(product, matrix.digest, x);
  const auto note = std::make_shared<array::LinearMapNote>();
  note->matrix = std::make_shared<const Sparse>(matrix);
  note->diagonal = read(facts.diagonal);
  if (extent.context->group() == nullptr) {
    note->times_transpose = [format = matrix.format, shape = facts.shape](const Term& y) {
      return times_transpose(*format, shape, y);
    };
  }
  return array::known_as(product, matrix.digest, x, note);
}

}  // namespace detail

}  // namespace separatrix
