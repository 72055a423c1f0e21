#pragma once

#include <optional>

#include "exec/stepping/planned_graph.hpp"
#include "exec/stepping/stepper.hpp"
#include "plan/stencil_form/known_step.hpp"

namespace separatrix::exec {

/// The interpreter runs a map as it was written, and so is a check on all that rewrites one.
inline bool is_interpreter(const Context& context) {
  return context.group() == nullptr && context.target().kind == plan::Target::Kind::Scalar;
}

/// Applies a map with a Stepper, once it has been brought as near as it can be to a stencil, by the passes in
/// plan/stencil_form. It runs their prologues, and splits and joins a state that they have taken apart.
class StepProgram : public StepRunner {
 public:
  /// As Stepper's, but the map may have dead nodes. The inputs from `first_constant` on must never be
  /// changed.
  StepProgram(Context& context, plan::StepMap map, std::vector<Shape> shapes, std::vector<Operand> inputs,
              std::size_t first_constant);

  /// It reads only the inputs that may change.
  std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                               std::int64_t first_step, std::int64_t count) override;
  std::int64_t depth() const override { return stepper_->depth(); }

 private:
  void set_input(std::size_t position, const Operand& array);
  void take_inputs_of(const plan::RewrittenStep& rewritten);
  std::vector<Operand> advance_after_reductions(std::vector<Operand> fields, std::int64_t step);
  std::vector<Operand> split(const std::vector<Operand>& fields) const;
  std::vector<Operand> joined(std::vector<Operand> parts) const;

  Context& context_;
  std::vector<Shape> shapes_;
  /// Those of the rewritten map.
  std::vector<Operand> inputs_;
  /// For each of the caller's inputs that may change, and then for their end, its place among `inputs_`.
  std::vector<std::size_t> places_;
  std::size_t fields_;
  /// Into how many arrays each of the caller's is split, and the size of each.
  std::size_t parts_ = 1, part_size_ = 0;
  std::vector<std::size_t> output_bytes_;
  /// It runs before each step, on the first so many inputs, and gives the tables that are listed.
  std::optional<PlannedGraph> reductions_;
  std::size_t inputs_of_reductions_ = 0;
  std::vector<std::pair<std::size_t, plan::Slot>> reduced_tables_;
  std::optional<Stepper> stepper_;
};

}  // namespace separatrix::exec
