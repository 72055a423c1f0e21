#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <separatrix/sparse.hpp>

#include "baseline.hpp"

namespace bench {

/// `columns(row, random)` lists a row's columns. The values are random.
template <class Columns>
Csr make_matrix(int size, Columns columns) {
  std::minstd_rand random(1);
  Csr matrix;
  for (int row = 0; row < size; ++row) {
    std::vector<int> chosen = columns(row, random);
    std::sort(chosen.begin(), chosen.end());
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
    for (const int column : chosen) {
      if (column < 0 || column >= size) continue;
      matrix.columns.push_back(column);
      matrix.values.push_back(static_cast<double>(random()) * 0x1p-31 - 0.5);
    }
    matrix.starts.push_back(static_cast<int>(matrix.columns.size()));
  }
  return matrix;
}

inline Csr five_point_matrix(int side) {
  return make_matrix(side * side, [&](int row, auto&) {
    return std::vector{row - side, row % side == 0 ? row : row - 1, row,
                       row % side == side - 1 ? row : row + 1, row + side};
  });
}

/// Rows of 8 to 24 entries, or with `is_power_law` of 2 or more, with a tail that falls as the length to the
/// -2.2.
inline Csr random_matrix(int size, bool is_power_law) {
  return make_matrix(size, [&](int, auto& random) {
    const double unit = static_cast<double>(random()) * 0x1p-31;
    std::vector<int> columns(static_cast<std::size_t>(
        is_power_law ? std::min(2 * std::pow(unit, -1 / 1.2), size / 4.0) : 8 + 17 * unit));
    for (int& column : columns) column = static_cast<int>(random() % static_cast<unsigned>(size));
    return columns;
  });
}

template <class T = double>
separatrix::SparseMatrix<T> on_device(const separatrix::Device& device, const Csr& matrix) {
  return separatrix::SparseMatrix<T>::from_csr(device, {matrix.size(), matrix.size()}, matrix.starts,
                                               matrix.columns, matrix.values);
}

}  // namespace bench
