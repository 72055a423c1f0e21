#pragma once

#include <separatrix/shape.hpp>
#include <span>
#include <string>

#include "plan/step_map.hpp"

namespace separatrix::plan {

/// Identifies a step on its shapes in a cache of plans.
///
/// `values` has the bits of each scalar input. Of floats, the key holds only what the planner looks at: which
/// are equal, and which halve. So most changes of a parameter leave it the same.
std::string step_key(const StepMap& map, std::span<const Shape> shapes, std::span<const ir::Bits> values);

}  // namespace separatrix::plan
