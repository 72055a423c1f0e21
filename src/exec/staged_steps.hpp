#pragma once

#include <memory>
#include <vector>

#include "exec/recording.hpp"
#include "exec/steps.hpp"

namespace separatrix::exec {

/// Applies a map with a kernel for each stage. On small arrays, long runs of steps are recorded and replayed.
class StagedSteps : public Steps {
 public:
  StagedSteps(Context& context, const plan::StepMap& map, std::vector<Shape> shapes);

  std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                               std::int64_t first_step, std::int64_t count) override;

 private:
  /// The fields, and then the number of the step if the map reads it. That is on the device, so that a replay
  /// sees it change.
  using State = std::vector<Operand>;

  State step(const std::vector<Operand>& inputs, State state) const;
  void copy(const State& to, const State& from) const;
  State allocate_state() const;
  void record(const std::vector<Operand>& inputs);

  Context& context_;
  std::vector<Shape> shapes_;
  std::size_t fields_;
  bool counts_steps_;
  plan::Plan plan_;
  plan::ArrayGraph copies_;
  std::optional<plan::Plan> copying_;
  Memory faults_;
  std::unique_ptr<Recording> recording_;
  std::vector<ir::Bits> recorded_inputs_;
  State recorded_state_;
};

}  // namespace separatrix::exec
