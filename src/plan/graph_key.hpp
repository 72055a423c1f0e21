#pragma once

#include <string>

#include "plan/array_graph.hpp"

namespace separatrix::plan {

/// Identifies a graph in a cache of plans.
std::string graph_key(const ArrayGraph& graph);

}  // namespace separatrix::plan
