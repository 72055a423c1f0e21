#pragma once

#include <cstddef>

namespace separatrix::plan {

/// What a schedule needs to know about a device. It never changes a result.
struct Target {
  enum class Kind {
    Scalar,  ///< Each index runs by itself.
    Vector,  ///< Up to `most_in_lockstep` indices run in lockstep, and those are fastest on adjacent memory.
    Gpu,     ///< Teams of threads share local memory.
  };
  static constexpr int most_in_lockstep = 64;
  static constexpr int warp = 32;

  Kind kind = Kind::Scalar;
  /// For each team.
  std::size_t local_bytes = 32 << 10;
  int largest_team = 1024;
  int vector_bytes = 16;
  /// Cores, or a GPU's multiprocessors.
  int units = 1;
  /// How much a CPU's core can keep in caches of its own.
  std::size_t cache_bytes = 512 << 10;
};

}  // namespace separatrix::plan
