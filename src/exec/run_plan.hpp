#pragma once

#include <separatrix/shape.hpp>
#include <span>
#include <vector>

#include "exec/context.hpp"
#include "plan/plan.hpp"

namespace separatrix::exec {

/// What a slot holds.
struct Operand {
  Memory memory = {};
  /// A scalar's bits, or the element at which an array starts.
  ir::Bits value = 0;
};

/// `slots` holds the inputs, and receives the outputs after them. If it already has memory for an output,
/// that may be used, but only where nothing can fail once it is written. `shapes` has one entry for each
/// domain.
///
/// Given `faults`, it leaves them for the caller to report. With `must_use_memory` it always writes to what
/// it is given.
void run_plan(Context& context, const plan::Plan& plan, std::span<const Shape> shapes,
              std::vector<Operand>& slots, const Memory& faults = {}, bool must_use_memory = false);

/// Where kernels note positions that are out of range.
Memory make_faults(Context& context, std::span<const Shape> shapes);
/// Waits, and throws if there is one.
void report_faults(Context& context, const Memory& faults, std::span<const Shape> shapes);

}  // namespace separatrix::exec
