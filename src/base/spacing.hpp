#pragma once

#include <cstddef>

namespace separatrix {

/// The i-th of `count` evenly spaced values, with both ends exact.
inline double evenly_spaced(double first, double last, std::size_t count, std::size_t i) {
  if (i == 0) return first;
  if (i + 1 == count) return last;
  // Multiplying before dividing gives 0.3, not 0.30000000000000004, on the way from 0 to 1.
  return first + (last - first) * static_cast<double>(i) / static_cast<double>(count - 1);
}

}  // namespace separatrix
