#pragma once

#include "ir/graph.hpp"

namespace separatrix::plan {

/// How a CPU runs a kernel: `copies` independent vectors of `lanes` indices each, in lockstep. With no
/// copies, it runs one index at a time.
struct VectorSchedule {
  int vector_bytes;
  int lanes;
  int copies;
  /// Faster to run and slower to compile.
  bool inlines_memory_access;

  int group() const { return copies == 0 ? 1 : lanes * copies; }
};

VectorSchedule schedule_vectors(const ir::Graph& kernel, int vector_bytes);

/// Whether the copies of a run of arithmetic should follow each other whole, instead of taking turns.
bool is_quicker_apart(const ir::Graph& kernel, std::span<const ir::Id> run, const VectorSchedule& schedule);

}  // namespace separatrix::plan
