#pragma once

#include <memory>
#include <vector>

#include "exec/launch_graph.hpp"
#include "exec/stepping/step_runner.hpp"

namespace separatrix::exec {

/// Applies a map with a kernel for each stage. On small arrays, where launches dominate, a few steps are
/// captured as a LaunchGraph and replayed.
class StagedRunner : public StepRunner {
 public:
  StagedRunner(Context& context, const plan::StepMap& map, std::vector<Shape> shapes);

  std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                               std::int64_t first_step, std::int64_t count) override;

 private:
  /// The fields, and then the step number if the map reads it. That number is in device memory, so that it
  /// advances within a replay.
  using State = std::vector<Operand>;

  State step(const std::vector<Operand>& inputs, State state) const;
  void copy(const State& to, const State& from) const;
  State allocate_state() const;
  void capture(const std::vector<Operand>& inputs);

  Context& context_;
  std::vector<Shape> shapes_;
  std::size_t fields_;
  bool counts_steps_;
  std::shared_ptr<const plan::Plan> plan_;
  /// Copies a state. A replay must end in the memory that it started from.
  plan::ArrayGraph copy_graph_;
  std::shared_ptr<const plan::Plan> copy_plan_;
  Memory faults_;
  std::unique_ptr<LaunchGraph> launch_graph_;
  std::vector<ir::Bits> captured_inputs_;
  State captured_state_;
};

}  // namespace separatrix::exec
