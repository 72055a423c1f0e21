#include "exec/stepper.hpp"

#include "exec/partition/partitioned_steps.hpp"
#include "exec/staged_steps.hpp"
#include "exec/tiled_steps.hpp"

namespace separatrix::exec {

Stepper::Stepper(Context& context, const plan::StepMap& map, std::vector<Shape> shapes,
                 std::vector<Operand> inputs)
    : inputs_(std::move(inputs)) {
  std::vector<ir::Bits> values;
  for (const Operand& input : inputs_) values.push_back(input.value);
  const Group* const group = context.group();
  const std::optional<plan::Stencil> stencil =
      find_stencil(map, shapes[map.domain()], values, group != nullptr ? group->size() : 1);
  if (group != nullptr) {
    if (stencil) steps_ = make_partitioned_tiles(context, map, *stencil, shapes);
    if (!steps_) steps_ = make_partitioned_stages(context, map, std::move(shapes));
    return;
  }
  if (stencil) steps_ = TiledSteps::make(context, map, *stencil, tilings_for(context, map, *stencil));
  if (!steps_) steps_ = std::make_unique<StagedSteps>(context, map, std::move(shapes));
}

}  // namespace separatrix::exec
