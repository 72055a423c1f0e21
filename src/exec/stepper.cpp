#include "exec/stepper.hpp"

#include <algorithm>

namespace separatrix::exec {
namespace {

std::vector<plan::Tiling> tilings_to_try(const Context& context, const plan::StepMap& map,
                                         const std::optional<plan::Stencil>& stencil) {
  if (!stencil) return {};
  std::vector<plan::Tiling> tilings =
      list_tilings(map, *stencil, context.target(), context.choose_tiling != nullptr);
  if (!context.choose_tiling) return tilings;
  const std::optional<plan::Tiling> chosen = context.choose_tiling(tilings);
  return chosen ? std::vector{*chosen} : std::vector<plan::Tiling>();
}

}  // namespace

Stepper::Stepper(Context& context, const plan::StepMap& map, std::vector<Shape> shapes,
                 std::vector<Operand> inputs)
    : context_(context),
      slots_(std::move(inputs)),
      inputs_(slots_.size()),
      fields_(map.fields),
      size_(shapes[map.domain()].size()),
      types_(map.graph.function.inputs) {
  for (const ir::Id output : map.graph.function.outputs)
    types_.push_back(plan::stored_type(map.graph.function[output].type));
  std::vector<ir::Bits> values;
  for (const Operand& input : slots_) values.push_back(input.value);
  const std::optional<plan::Stencil> stencil = find_stencil(map, shapes[map.domain()], values);
  for (const plan::Tiling& tiling : tilings_to_try(context, map, stencil)) {
    tiles_ = tile_kernel(map, *stencil, tiling, context.target());
    tile_kernel_ = context.kernel(fingerprint(tiles_->kernel), [&] { return tiles_->kernel; });
    // A driver says only now how large a team the kernel's registers allow.
    if (tile_kernel_->program->can_launch()) {
      depth_ = tiling.depth;
      return;
    }
  }
  stages_.emplace(context, map, std::move(shapes));
}

std::vector<Operand> Stepper::advance(std::vector<Operand> fields, std::int64_t first_step,
                                      std::int64_t count) {
  if (stages_) return stages_->advance(slots_, std::move(fields), first_step, count);
  for (std::int64_t done = 0; done < count; done += depth_) {
    slots_.resize(inputs_);
    std::move(fields.begin(), fields.begin() + static_cast<std::ptrdiff_t>(fields_), slots_.begin());
    fields.clear();
    launch_tiles(first_step + done, std::min(depth_, count - done));
    for (std::size_t i = inputs_; i < types_.size(); ++i) fields.push_back(std::move(slots_[i]));
    std::fill_n(slots_.begin(), fields_, Operand());
  }
  return fields;
}

void Stepper::launch_tiles(std::int64_t first_step, std::int64_t count) {
  Arguments arguments = {{}, {ir::to_bits(count), ir::to_bits(first_step)}};
  arguments.inputs.insert(arguments.inputs.end(), tiles_->geometry.begin(), tiles_->geometry.end());
  for (const plan::Binding& input : tiles_->bindings.inputs)
    arguments.inputs.push_back(slots_[input.of].value);
  std::size_t bytes = 0;
  while (slots_.size() < types_.size()) {
    const std::size_t element_bytes = size_of(types_[slots_.size()]);
    arguments.buffers.push_back(slots_.emplace_back(Operand{context_.allocate(size_, element_bytes)}).memory);
    bytes += size_ * element_bytes;
  }
  for (const plan::Slot slot : tiles_->bindings.buffers) {
    arguments.buffers.push_back(slots_[slot].memory);
    bytes += size_ * size_of(types_[slot]);
  }
  context_.launch(*tile_kernel_, arguments, 0, tiles_->indices, bytes);
}

}  // namespace separatrix::exec
