#include "exec/stepping/stepper.hpp"

#include "exec/group.hpp"
#include "exec/stepping/row_runner.hpp"
#include "exec/stepping/schedules.hpp"
#include "plan/stencil_form/step_key.hpp"

namespace separatrix::exec {

Stepper::Stepper(Context& context, const plan::StepMap& map, std::vector<Shape> shapes,
                 std::vector<Operand> inputs)
    : inputs_(std::move(inputs)) {
  const std::vector<ir::Bits> values = values_of_operands(inputs_);
  runner_ = make_row_runner(context, map, shapes[map.domain()], values);
  if (runner_) return;
  const std::string key = step_key(map, shapes, values);
  const auto find = [&]() -> std::shared_ptr<const plan::Stencil> {
    const std::size_t partitions = context.group() != nullptr ? context.group()->size() : 1;
    std::optional<plan::Stencil> found = find_stencil(map, shapes[map.domain()], values, partitions);
    return found ? std::make_shared<plan::Stencil>(std::move(*found)) : nullptr;
  };
  const std::shared_ptr<const plan::Stencil> stencil = *context.caches().stencils.get(key, find);
  runner_ = stencil ? make_stencil_runner(context, map, *stencil, std::move(shapes))
                    : make_staged_runner(context, map, std::move(shapes));
}

}  // namespace separatrix::exec
