#pragma once

#include <vector>

#include "exec/run_plan.hpp"
#include "plan/step_map.hpp"

namespace separatrix::exec {

/// One strategy for applying a map many times. Stepper chooses among them.
class StepRunner {
 public:
  StepRunner() = default;
  StepRunner(const StepRunner&) = delete;
  StepRunner& operator=(const StepRunner&) = delete;
  virtual ~StepRunner() = default;

  /// As Stepper::advance. `inputs` has an entry for each input of the map, and those for the fields and the
  /// step number are ignored.
  virtual std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                                       std::int64_t first_step, std::int64_t count) = 0;
  virtual std::int64_t depth() const { return 1; }
};

inline std::vector<ir::Bits> values_of_operands(const std::vector<Operand>& operands) {
  std::vector<ir::Bits> values;
  for (const Operand& operand : operands) values.push_back(operand.value);
  return values;
}

}  // namespace separatrix::exec
