#pragma once

#include <vector>

#include "exec/steps.hpp"

namespace separatrix::exec {

/// Applies a map many times: in tiles if it is a stencil and that is quicker, and else with a kernel for each
/// stage. The bits are the same either way.
class Stepper {
 public:
  /// `inputs` has one entry for each of the map's, and those for the fields are ignored.
  Stepper(Context& context, const plan::StepMap& map, std::vector<Shape> shapes, std::vector<Operand> inputs);

  /// Changes a scalar that is no shift's distance.
  void set_input(std::size_t position, ir::Bits value) { inputs_[position].value = value; }
  /// Changes an array that is no field, between single steps.
  void set_array(std::size_t position, Operand array) { inputs_[position] = std::move(array); }

  /// Queues one step or more, and returns the outputs of the last. It lets go of each state as soon as it has
  /// the next, so there are two at a time if the caller keeps none.
  std::vector<Operand> advance(std::vector<Operand> fields, std::int64_t first_step, std::int64_t count) {
    return steps_->advance(inputs_, std::move(fields), first_step, count);
  }

  /// Steps are quickest in multiples of this.
  std::int64_t depth() const { return steps_->depth(); }

 private:
  std::vector<Operand> inputs_;
  std::unique_ptr<Steps> steps_;
};

}  // namespace separatrix::exec
