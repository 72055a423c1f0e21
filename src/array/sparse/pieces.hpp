#pragma once

#include "array/sparse/block.hpp"

// A row is summed in pieces, so that no lane has much more to do than another. Where they end depends on the
// matrix alone.
namespace separatrix::array {

inline constexpr std::size_t longest_piece = 32;

/// Whether a product would miss the cache on most of what it reads from x.
bool is_scattered(const Block& block);
/// The first column of each band but the first.
std::vector<std::size_t> band_starts(std::size_t columns);

struct Pieces {
  /// A row for each piece, in an order that is quick to multiply.
  Rows pieces;
  /// A row of ones for each row with several pieces, which sums those.
  Rows totals;
  /// For each row: its one piece, or -1 if it was not cut, or -2 less its place among the totals.
  std::vector<std::int32_t> places;
};

struct RowCutter {
  const Rows& rows;
  /// Pieces also end between bands of columns, and are multiplied a band at a time, while its part of x is
  /// cached.
  std::vector<std::size_t> band_starts = {};

  bool is_one_piece(std::size_t row) const;
  Pieces cut(const std::vector<std::size_t>& chosen_rows) const;
};

}  // namespace separatrix::array
