#include "exec/stepping/tiled_runner.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <set>

#include "exec/stepping/tiling_choice.hpp"

namespace separatrix::exec {
namespace {

std::string key_of(const plan::Tiling& tiling) {
  return fmt::format(" {} {} {} {} {} {} {} {} {} {}", tiling.cells, tiling.block, tiling.depth,
                     tiling.streamed_axis.value_or(SIZE_MAX), tiling.unroll_factor, tiling.resident_teams,
                     tiling.is_resident, tiling.rows_per_iteration, tiling.threads, tiling.pieces_at_edges);
}

std::string key_of(const plan::Subdomain& share) {
  return fmt::format(" {} {} {} {} {}", share.axis, share.elements.first, share.elements.end,
                     share.leading_boundary, share.trailing_boundary);
}

}  // namespace

std::unique_ptr<TiledRunner> TiledRunner::make(Context& context, const plan::StepMap& map,
                                               const plan::Stencil& stencil,
                                               const std::vector<plan::Tiling>& tilings,
                                               const std::optional<plan::Subdomain>& share) {
  for (const plan::Tiling& tiling : tilings) {
    auto steps = std::make_unique<TiledRunner>(context, map, stencil, tiling, share);
    // Only after compiling does a driver say how large a team the kernel's registers allow.
    bool can_launch = true;
    for (std::size_t pass = 0; can_launch && pass < steps->pass_count(); ++pass)
      can_launch = steps->compiled_for(pass, tiling.depth).kernel->program->can_launch();
    if (can_launch) return steps;
  }
  return nullptr;
}

TiledRunner::TiledRunner(Context& context, plan::StepMap map, plan::Stencil stencil,
                         const plan::Tiling& tiling, const std::optional<plan::Subdomain>& share)
    : context_(context),
      map_(std::move(map)),
      stencil_(std::move(stencil)),
      tiling_(tiling),
      share_(share),
      key_(stencil_key(stencil_) + (share ? key_of(*share) : "")),
      size_(static_cast<std::size_t>(stencil_.grid.size)) {}

std::size_t TiledRunner::spilled_bytes() {
  std::size_t most = 0;
  for (std::size_t pass = 0; pass < pass_count(); ++pass)
    most = std::max(most, compiled_for(pass, depth()).kernel->program->spilled_bytes());
  return most;
}

const TiledRunner::Compiled& TiledRunner::compiled_for(std::size_t pass, std::int64_t count) {
  const std::int64_t depth = tiling_.streamed_axis ? count : tiling_.depth;
  if (const auto known = compiled_.find({pass, depth}); known != compiled_.end()) return known->second;
  plan::Tiling tiling = tiling_.passes.empty() ? tiling_ : tiling_.passes[pass];
  tiling.depth = depth;
  std::optional<plan::TileKernel> written;
  const auto write = [&]() -> const plan::TileKernel& {
    if (!written) written = write_kernel(pass, tiling);
    return *written;
  };
  const std::string key = fmt::format("{}{} {} {}", key_, key_of(tiling), tiling_.pass_ends, pass);
  auto tiles = context_.caches().tile_launches.get(key, [&] { return write().launch; });
  auto kernel = context_.kernel(tiles->fingerprint, [&] { return write().kernel; });
  return compiled_.emplace(std::pair(pass, depth), Compiled{std::move(tiles), std::move(kernel)})
      .first->second;
}

// The last pass reads the earlier ones' results in a partition's halos too, so only it keeps to the share.
plan::TileKernel TiledRunner::write_kernel(std::size_t pass, const plan::Tiling& tiling) {
  if (tiling_.passes.empty()) return tile_kernel(map_, stencil_, tiling, context_.target(), share_);
  if (passes_.empty()) passes_ = split_into_passes(map_, stencil_, tiling_.pass_ends);
  return tile_kernel(passes_[pass].map, passes_[pass].stencil, tiling, context_.target(),
                     pass + 1 == pass_count() ? share_ : std::nullopt);
}

std::vector<Operand> TiledRunner::advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                                          std::int64_t first_step, std::int64_t count) {
  for (std::int64_t done = 0; done < count; done += depth()) {
    std::vector<Operand> slots = inputs;
    std::move(fields.begin(), fields.begin() + static_cast<std::ptrdiff_t>(map_.fields), slots.begin());
    fields.clear();
    const PreparedLaunch prepared =
        prepare(std::move(slots), first_step + done, std::min(depth(), count - done), true);
    launch(prepared, Tiles::All);
    while (fields.size() < map_.graph.function.outputs.size())
      fields.push_back({prepared.arguments.buffers[fields.size()]});
  }
  return fields;
}

TiledRunner::PreparedLaunch TiledRunner::prepare(std::vector<Operand> inputs, std::int64_t first_step,
                                                 std::int64_t count, bool may_share) {
  const std::size_t last = pass_count() - 1;
  for (std::size_t pass = 0; pass < last; ++pass) {
    const PreparedLaunch prepared = prepare_pass(compiled_for(pass, count), inputs, first_step, count, true);
    launch(prepared, Tiles::All);
    for (std::size_t output = 0; output < prepared.compiled->tiles->output_bytes.size(); ++output)
      inputs.push_back({prepared.arguments.buffers[output]});
    release_after(pass, inputs);
  }
  return prepare_pass(compiled_for(last, count), inputs, first_step, count, may_share);
}

/// Lets go of the arrays that no later pass reads.
void TiledRunner::release_after(std::size_t pass, std::vector<Operand>& slots) {
  std::set<plan::Slot> needed;
  for (std::size_t later = pass + 1; later < pass_count(); ++later) {
    const plan::TileLaunch& tiles = *compiled_for(later, 1).tiles;
    needed.insert(tiles.bindings.buffers.begin(), tiles.bindings.buffers.end());
    for (const std::optional<plan::Slot>& input : tiles.unchanged_inputs) {
      if (input) needed.insert(*input);
    }
  }
  for (plan::Slot slot = 0; slot < slots.size(); ++slot) {
    if (!needed.contains(slot)) slots[slot].memory.reset();
  }
}

TiledRunner::PreparedLaunch TiledRunner::prepare_pass(const Compiled& compiled,
                                                      const std::vector<Operand>& slots,
                                                      std::int64_t first_step, std::int64_t count,
                                                      bool may_share) const {
  const plan::TileLaunch& tiles = *compiled.tiles;
  Arguments arguments = {{}, {ir::to_bits(count), ir::to_bits(first_step)}};
  arguments.inputs.insert(arguments.inputs.end(), tiles.geometry.begin(), tiles.geometry.end());
  for (const plan::Binding& input : tiles.bindings.inputs) arguments.inputs.push_back(slots[input.id].value);
  for (std::size_t output = 0; output < tiles.output_bytes.size(); ++output) {
    const std::size_t bytes = tiles.output_bytes[output];
    const std::optional<plan::Slot> input = tiles.unchanged_inputs[output];
    arguments.buffers.push_back(input ? repeated(slots[*input], bytes, may_share)
                                      : context_.allocate(size_, bytes));
  }
  for (const plan::Slot slot : tiles.bindings.buffers) arguments.buffers.push_back(slots[slot].memory);
  return {&compiled, std::move(arguments)};
}

// An output starts at the front of its memory, and must not change when a user writes to memory of their own.
Memory TiledRunner::repeated(const Operand& input, std::size_t element_bytes, bool may_share) const {
  if (may_share && input.value == 0 && !input.memory->is_foreign()) return input.memory;
  const Memory copy = context_.allocate(size_, element_bytes);
  context_.backend().copy(copy->at(), input.memory->at(input.value * element_bytes), size_ * element_bytes);
  return copy;
}

void TiledRunner::launch(const PreparedLaunch& prepared, Tiles which) const {
  const plan::TileLaunch& tiles = *prepared.compiled->tiles;
  const std::int64_t first = which == Tiles::Interior ? tiles.boundary_indices : 0;
  const std::int64_t end = which == Tiles::Boundary ? tiles.boundary_indices : tiles.indices;
  const double part = static_cast<double>(end - first) / static_cast<double>(tiles.indices);
  context_.launch(*prepared.compiled->kernel, prepared.arguments, first, end,
                  static_cast<std::size_t>(part * static_cast<double>(size_ * tiles.bytes_per_cell)));
}

}  // namespace separatrix::exec
