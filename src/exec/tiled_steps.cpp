#include "exec/tiled_steps.hpp"

#include <algorithm>

namespace separatrix::exec {

std::vector<plan::Tiling> tilings_for(const Context& context, const plan::StepMap& map,
                                      const plan::Stencil& stencil, bool includes_slow) {
  std::vector<plan::Tiling> tilings =
      list_tilings(map, stencil, context.target(), includes_slow || context.choose_tiling != nullptr);
  if (!context.choose_tiling) return tilings;
  const std::optional<plan::Tiling> chosen = context.choose_tiling(tilings);
  return chosen ? std::vector{*chosen} : std::vector<plan::Tiling>();
}

std::unique_ptr<TiledSteps> TiledSteps::make(Context& context, const plan::StepMap& map,
                                             const plan::Stencil& stencil,
                                             const std::vector<plan::Tiling>& tilings,
                                             const std::optional<plan::Share>& share) {
  for (const plan::Tiling& tiling : tilings) {
    plan::TileKernel tiles = tile_kernel(map, stencil, tiling, context.target(), share);
    auto kernel = context.kernel(fingerprint(tiles.kernel), [&] { return tiles.kernel; });
    // A driver says only now how large a team the kernel's registers allow.
    if (kernel->program->can_launch())
      return std::make_unique<TiledSteps>(context, map, static_cast<std::size_t>(stencil.grid.size),
                                          tiling.depth, std::move(tiles), std::move(kernel));
  }
  return nullptr;
}

TiledSteps::TiledSteps(Context& context, const plan::StepMap& map, std::size_t size, std::int64_t depth,
                       plan::TileKernel tiles, std::shared_ptr<const device::Kernel> kernel)
    : context_(context),
      fields_(map.fields),
      size_(size),
      depth_(depth),
      tiles_(std::move(tiles)),
      kernel_(std::move(kernel)) {
  const ir::Graph& function = map.graph.function;
  for (const ir::Id output : function.outputs)
    bytes_a_cell_ += output_bytes_.emplace_back(size_of(plan::stored_type(function[output].type)));
  for (const plan::Slot slot : tiles_.bindings.buffers) bytes_a_cell_ += size_of(function.inputs[slot]);
}

std::vector<Operand> TiledSteps::advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                                         std::int64_t first_step, std::int64_t count) {
  std::vector<Operand> slots = inputs;
  for (std::int64_t done = 0; done < count; done += depth_) {
    std::move(fields.begin(), fields.begin() + static_cast<std::ptrdiff_t>(fields_), slots.begin());
    fields.clear();
    const Arguments arguments = prepare(slots, first_step + done, std::min(depth_, count - done));
    launch(arguments, true, true);
    while (fields.size() < output_bytes_.size()) fields.push_back({arguments.buffers[fields.size()]});
  }
  return fields;
}

Arguments TiledSteps::prepare(const std::vector<Operand>& inputs, std::int64_t first_step,
                              std::int64_t count) const {
  Arguments arguments = {{}, {ir::to_bits(count), ir::to_bits(first_step)}};
  arguments.inputs.insert(arguments.inputs.end(), tiles_.geometry.begin(), tiles_.geometry.end());
  for (const plan::Binding& input : tiles_.bindings.inputs)
    arguments.inputs.push_back(inputs[input.of].value);
  for (const std::size_t bytes : output_bytes_) arguments.buffers.push_back(context_.allocate(size_, bytes));
  for (const plan::Slot slot : tiles_.bindings.buffers) arguments.buffers.push_back(inputs[slot].memory);
  return arguments;
}

void TiledSteps::launch(const Arguments& arguments, bool ends, bool middle) const {
  const std::int64_t first = ends ? 0 : tiles_.indices_at_ends;
  const std::int64_t end = middle ? tiles_.indices : tiles_.indices_at_ends;
  const double part = static_cast<double>(end - first) / static_cast<double>(tiles_.indices);
  context_.launch(*kernel_, arguments, first, end,
                  static_cast<std::size_t>(part * static_cast<double>(size_ * bytes_a_cell_)));
}

}  // namespace separatrix::exec
