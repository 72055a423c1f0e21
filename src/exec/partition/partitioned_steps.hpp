#pragma once

#include "exec/partition/group.hpp"
#include "exec/steps.hpp"
#include "plan/tile/stencil.hpp"

namespace separatrix::exec {

/// Each partition keeps its rows with halos as deep as one launch of its tiles reads. Null unless all the
/// devices can tile the stencil.
std::unique_ptr<Steps> make_partitioned_tiles(Context& context, const plan::StepMap& map,
                                              const plan::Stencil& stencil, const std::vector<Shape>& shapes);

/// For any map. Partitions hear from each other before each stage.
std::unique_ptr<Steps> make_partitioned_stages(Context& context, const plan::StepMap& map,
                                               std::vector<Shape> shapes);

}  // namespace separatrix::exec
