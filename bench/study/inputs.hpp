#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>

#include "baseline.hpp"

// The workloads' data on the host. They are stated apart from the program's, so that each checks the other.
namespace study {

inline double uniform(std::uint64_t i) {
  std::uint64_t z = (i + 1) * 0x9e3779b97f4a7c15;
  for (const auto& round : {std::make_pair(30, 0xbf58476d1ce4e5b9), std::make_pair(27, 0x94d049bb133111eb)})
    z = (z ^ z >> round.first) * round.second;
  return static_cast<double>((z ^ z >> 31) >> 11) / 9007199254740992;
}

template <class Formula>
std::vector<double> listed(int size, Formula formula) {
  std::vector<double> values(size);
  for (int i = 0; i < size; ++i) values[i] = formula(i);
  return values;
}

inline std::vector<double> rayleigh_numbers(int size) {
  return listed(size, [=](int i) { return 0.1 + 49.9 * i / (size - 1); });
}
inline std::vector<double> phases(int size) {
  return listed(size, [](int i) { return 2 * M_PI * uniform(i); });
}
inline std::vector<double> frequencies(int size) {
  return listed(size, [=](int i) { return 6.0 * (size - i) / size / size; });
}
inline std::vector<double> positions(int size) {
  return listed(size, [](int i) { return uniform(i) - 0.5; });
}
inline std::vector<double> diagonal(int size) {
  return listed(size, [=](int i) { return -uniform(size + i) - 0.4; });
}
inline int side_of(int size) { return static_cast<int>(std::sqrt(size)); }

/// The system "shuffled" has its sites renumbered within blocks, so that it is no stencil.
inline bench::Csr lattice_matrix(const std::string& system, int size) {
  const int block = std::min(1024, size), side = side_of(size);
  std::vector<int> sites(size), numbers(size);
  std::iota(sites.begin(), sites.end(), 0);
  std::mt19937 random(1);
  for (int first = 0; system == "shuffled" && first + block <= size; first += block)
    std::shuffle(sites.begin() + first, sites.begin() + first + block, random);
  for (int row = 0; row < size; ++row) numbers[sites[row]] = row;

  const std::vector<double> own = diagonal(size);
  bench::Csr matrix;
  for (const int site : sites) {
    std::array<int, 5> columns = {0, 1, side, size - side, size - 1};
    for (int& column : columns) column = numbers[(site + column) % size];
    std::sort(columns.begin(), columns.end());
    for (const int column : columns) {
      matrix.columns.push_back(column);
      matrix.values.push_back(column == numbers[site] ? own[site] : 0.1);
    }
    matrix.starts.push_back(static_cast<int>(matrix.columns.size()));
  }
  return matrix;
}

}  // namespace study
