#pragma once

#include <optional>

#include "ir/graph.hpp"
#include "plan/target.hpp"

// One pass of a stable sort on eight bits of the keys. The keys are cut into chunks, and a team takes a
// chunk. The first kernel counts each digit in each chunk; once those counts are scanned, the second moves
// the keys.
namespace separatrix::plan {

inline constexpr int radix_bits = 8;
inline constexpr int radix = 1 << radix_bits;

struct SortSchedule {
  int team;
  /// A chunk is whole tiles.
  std::size_t tile;
};
SortSchedule schedule_sort(const Target& target);

// Both take as inputs: the count of keys, the size of a chunk, the count of chunks, the digit's first bit,
// and where the keys and the values start. Both have the counts, as u32 with a row for each digit, and the
// keys as buffers.

ir::Graph count_digits_kernel(ir::Type key, const Target& target);

/// Its further buffers are the sorted keys and then, if there are values, those and the sorted ones.
ir::Graph move_keys_kernel(ir::Type key, std::optional<ir::Type> value, const Target& target);

}  // namespace separatrix::plan
