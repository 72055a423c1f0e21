#pragma once

#include <vector>

#include "exec/run_plan.hpp"
#include "plan/step_map.hpp"

namespace separatrix::exec {

/// One way to apply a map many times.
class Steps {
 public:
  Steps() = default;
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  virtual ~Steps() = default;

  /// As Stepper::advance, where `inputs` has all the map's but the fields and the number of the step.
  virtual std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                                       std::int64_t first_step, std::int64_t count) = 0;
  virtual std::int64_t depth() const { return 1; }
};

}  // namespace separatrix::exec
