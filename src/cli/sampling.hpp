#pragma once

#include <bit>
#include <cstdint>

// Each sample is a function of its position, so any part of a sweep can be made alone. Stored runs are
// repeated from their seeds, so these numbers must never change.
namespace separatrix::cli {

/// SplitMix64's output at a position.
inline std::uint64_t random_word(std::uint64_t key, std::uint64_t position) {
  std::uint64_t x = key + (position + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline double random_fraction(std::uint64_t key, std::uint64_t position) {
  return static_cast<double>(random_word(key, position) >> 11) * 0x1p-53;
}

/// A random permutation of the numbers below `count`: a Feistel network, applied until it lands among them.
inline std::uint64_t shuffled(std::uint64_t key, std::uint64_t position, std::uint64_t count) {
  constexpr std::uint64_t rounds = 6;
  const auto half = static_cast<int>(std::bit_width(count) / 2 + 1);
  const std::uint64_t mask = (1ULL << half) - 1;
  do {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const std::uint64_t low = position & mask;
      position = low << half | ((position >> half ^ random_word(key, low * rounds + round)) & mask);
    }
  } while (position >= count);
  return position;
}

/// Each of `count` equal parts of the unit interval gets exactly one.
inline double latin_fraction(std::uint64_t key, std::uint64_t position, std::uint64_t count) {
  return (static_cast<double>(shuffled(~key, position, count)) + random_fraction(key, position)) /
         static_cast<double>(count);
}

}  // namespace separatrix::cli
