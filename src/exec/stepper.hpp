#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/staged_steps.hpp"
#include "plan/tile/tiling.hpp"

namespace separatrix::exec {

/// Applies a map many times: in tiles if it is a stencil and that is quicker, and else with a kernel for each
/// stage. The bits are the same either way.
class Stepper {
 public:
  /// `inputs` has one entry for each of the map's, and those for the fields are ignored.
  Stepper(Context& context, const plan::StepMap& map, std::vector<Shape> shapes, std::vector<Operand> inputs);

  /// Changes a scalar that is no shift's distance.
  void set_input(std::size_t position, ir::Bits value) { slots_[position].value = value; }

  /// Changes an array that is no field, between single steps.
  void set_array(std::size_t position, Operand array) { slots_[position] = std::move(array); }

  /// Queues one step or more, and returns the outputs of the last. It lets go of each state as soon as it has
  /// the next, so there are two at a time if the caller keeps none.
  std::vector<Operand> advance(std::vector<Operand> fields, std::int64_t first_step, std::int64_t count);

  /// Steps are quickest in multiples of this.
  std::int64_t depth() const { return depth_; }

 private:
  void launch_tiles(std::int64_t first_step, std::int64_t count);

  Context& context_;
  std::vector<Operand> slots_;
  std::size_t inputs_;
  std::size_t fields_;
  std::size_t size_;
  std::vector<ir::Type> types_;
  std::optional<StagedSteps> stages_;
  std::optional<plan::TileKernel> tiles_;
  std::shared_ptr<const device::Kernel> tile_kernel_;
  std::int64_t depth_ = 1;
};

}  // namespace separatrix::exec
