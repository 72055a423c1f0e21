#pragma once

#include "plan/stencil_form/known_step.hpp"

namespace separatrix::plan {

/// A step after all the passes that apply to it. It holds no float's value, and so serves every step with the
/// same step_key().
struct StencilForm {
  StepMap map;
  /// Where each pass takes its inputs from, in the order of the passes. Their own maps are empty.
  std::optional<RewrittenStep> views = {}, constants = {}, reductions = {}, tables = {};
  /// The constant inputs that the map no longer reads. It has them as scalars.
  std::vector<std::size_t> unread_inputs = {};
};

/// With `may_split_state`, a state that stacks several grids may become a field for each.
StencilForm stencil_form(KnownStep step, bool may_split_state);

}  // namespace separatrix::plan
