#pragma once

#include "plan/array_graph.hpp"

namespace separatrix::plan {

/// One step of a map that is applied many times. Its first inputs are the fields and then the number of the
/// step. Its first outputs are the fields' next values; only the last step's further outputs are kept. All
/// have one domain.
struct StepMap {
  ArrayGraph graph;
  std::size_t fields;

  ir::DomainId domain() const { return graph.output_domains[0]; }
};

}  // namespace separatrix::plan
