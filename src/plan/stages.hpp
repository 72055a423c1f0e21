#pragma once

#include <map>
#include <vector>

#include "plan/array_graph.hpp"

namespace separatrix::plan {

/// A value in memory. A uniform one has one element.
struct Stored {
  Slot slot;
  ir::DomainId domain;
};

/// The part of an array graph that one kernel computes.
struct Stage {
  /// What it runs over.
  ir::DomainId domain;
  /// If so, its results are Reduce nodes that differ only in their subjects and folds.
  bool reduces;
  std::vector<ir::Id> results = {};
  std::vector<Stored> destinations = {};
  /// The nodes that it takes from earlier stages.
  std::map<ir::Id, Stored> reads = {};
};

/// Cuts a graph without dead code into as few stages as it can, in the order that they run.
std::vector<Stage> cut_into_stages(const ArrayGraph& graph, const MustStore& must_store = {});

}  // namespace separatrix::plan
