// A partition's window is its own rows and their halos. Its tiles take that for the whole grid, and store
// only its own. At a true edge the window ends too, so the edge's rule applies there, and nowhere else does
// what the tiles assume of the window's ends reach its own rows.
#include "exec/partition/partitioned_plan.hpp"
#include "exec/partition/partitioned_steps.hpp"
#include "exec/tiled_steps.hpp"

namespace separatrix::exec {

namespace {

using plan::Source;

bool shifts_first_axis(const ir::Graph& function, bool periodically) {
  return std::ranges::any_of(function.nodes, [&](const ir::Node& node) {
    const ir::Crossing crossing = ir::Crossing::from_payload(node.payload);
    return node.op == ir::Op::Shift && crossing.axis == 0 &&
           (crossing.edge == ir::EdgeRule::Periodic) == periodically;
  });
}

/// A window's positions are not the array's, so the tiles read those like any other array.
Operand stored_indices(Context& context, const plan::StepMap& map, const std::vector<Shape>& shapes) {
  ir::Builder builder("indices");
  const ir::Value index = builder.input(ir::Type::I64);
  const plan::ArrayGraph graph = {builder.finish(std::array{index}),
                                  {{Source::Kind::Index, 0, map.domain()}},
                                  map.graph.domains,
                                  {map.domain()}};
  std::vector<Operand> slots(1);
  PartitionedPlan(context, graph, shapes).run(shapes, slots);
  return slots[1];
}

class PartitionedTiles : public Steps {
 public:
  PartitionedTiles(Context& context, const plan::StepMap& map, const plan::Stencil& stencil,
                   const std::vector<Shape>& shapes)
      : context_(context),
        group_(*context.group()),
        map_(map),
        shapes_(shapes),
        own_(group_.elements(shapes[map.domain()])),
        size_(shapes[map.domain()].size()),
        axis_(outermost_axis(stencil.grid, shapes[map.domain()])),
        sources_(map.graph.sources.size()),
        windows_of_(sources_.size()) {
    for (std::size_t i = 0; Source & source : map_.graph.sources) {
      if (source.kind == Source::Kind::Index) index_inputs_.push_back(i);
      if (source.kind != Source::Kind::Scalar) source = {Source::Kind::Array, 1, source.domain};
      ++i;
    }
  }

  /// Returns whether every partition can.
  bool make_tiles(const plan::Stencil& stencil) {
    std::map<std::size_t, std::vector<plan::Tiling>> tilings;
    double depth = 1 << 30;
    for (const std::size_t p : busy_partitions()) {
      tilings[p] = tilings_for(group_.context(p), map_, resized(stencil, own_[p]), true);
      depth = std::min(depth, tilings[p].empty() ? 0 : static_cast<double>(tilings[p][0].depth));
    }
    depth_ = static_cast<std::int64_t>(-group_.messenger().most(-depth));
    if (depth_ == 0) return false;

    const Span reach = {-halo(stencil, stencil.before), halo(stencil, stencil.after)};
    const bool has_edges = shifts_first_axis(map_.graph.function, false);
    for (const Span& own : own_) {
      const Span window = own.empty() ? own : Span{own.first + reach.first, own.end + reach.end};
      windows_.push_back(has_edges ? Span::of(0, size_).overlap(window) : window);
      if (windows_.back().size() > plan::most_tiled_cells) return false;
    }

    bool has_failed = false;
    for (auto& [p, list] : tilings) {
      std::erase_if(list, [&](const plan::Tiling& tiling) { return tiling.depth < depth_; });
      for (plan::Tiling& tiling : list) tiling.depth = depth_;
      const plan::Share share = {axis_, own_[p].moved(-windows_[p].first), reach.end, -reach.first};
      tiles_[p] = TiledSteps::make(group_.context(p), map_, resized(stencil, windows_[p]), list, share);
      has_failed = has_failed || !tiles_[p];
    }
    return !group_.messenger().any(has_failed);
  }

  std::int64_t depth() const override { return depth_; }

  std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                               std::int64_t first_step, std::int64_t count) override {
    return group_.messenger().guard([&] {
      fetch_windows(inputs, std::exchange(fields, {}));
      for (std::int64_t done = 0; done < count; done += depth_) {
        fields.clear();
        fields = launch(inputs, first_step + done, std::min(depth_, count - done));
      }
      std::fill_n(windows_of_.begin(), map_.fields, Locals());
      return fields;
    });
  }

 private:
  static std::size_t outermost_axis(const plan::Grid& grid, const Shape& shape) {
    if (grid.is_wound) return grid.extents[0] > 1 ? 0 : 1;
    return grid.extents[plan::last_axis] == grid.size && shape[0] > 1 ? plan::last_axis
                                                                      : plan::tile_axis(shape, 0);
  }

  std::vector<std::size_t> busy_partitions() const {
    std::vector<std::size_t> busy = group_.local();
    std::erase_if(busy, [&](std::size_t p) { return own_[p].empty(); });
    return busy;
  }

  plan::Stencil resized(plan::Stencil stencil, Span span) const {
    const std::int64_t stride = stencil.grid.stride(axis_);
    stencil.grid.size = span.end - span.first;
    stencil.grid.extents.at(axis_) = (stencil.grid.size + stride - 1) / stride;
    return stencil;
  }

  /// In elements, and whole rows of the grid.
  std::int64_t halo(const plan::Stencil& stencil, const plan::Triple& step) const {
    const plan::Grid& grid = stencil.grid;
    std::int64_t elements = 0;
    for (std::size_t axis = axis_; axis <= (grid.is_wound ? plan::last_axis : axis_); ++axis)
      elements += depth_ * step.at(axis) * grid.stride(axis);
    return (elements + grid.stride(axis_) - 1) / grid.stride(axis_) * grid.stride(axis_);
  }

  void fetch_windows(std::vector<Operand> inputs, const std::vector<Operand>& fields) {
    if (!index_inputs_.empty() && !indices_.memory) indices_ = stored_indices(context_, map_, shapes_);
    for (const std::size_t i : index_inputs_) inputs[i] = indices_;
    std::copy_n(fields.begin(), map_.fields, inputs.begin());
    Transfer transfer(group_);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const bool is_known = inputs[i].memory == sources_[i].memory && inputs[i].value == sources_[i].value;
      if (!inputs[i].memory || is_known) continue;
      const PartitionedArray array = {inputs[i], size_, size_of(map_.graph.function.inputs[i])};
      windows_of_[i] = array.fetch(transfer, windows_);
      if (i >= map_.fields) sources_[i] = inputs[i];
    }
    transfer.run();
  }

  // The tiles at the ends go first, so that their rows travel while the rest are computed.
  std::vector<Operand> launch(std::vector<Operand> inputs, std::int64_t first_step, std::int64_t count) {
    const ir::Graph& function = map_.graph.function;
    const auto overlaps = [&](std::size_t p) { return group_[p].is_gpu || group_.messenger().ranks() > 1; };
    std::vector<std::pair<std::size_t, TiledSteps::Round>> launches;
    std::vector<Locals> windows(function.outputs.size(), Locals(group_.size()));
    for (const std::size_t p : busy_partitions()) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!windows_of_[i].empty()) inputs[i] = windows_of_[i][p];
      }
      const TiledSteps::Round& round =
          launches.emplace_back(p, tiles_[p]->prepare(inputs, first_step, count)).second;
      for (std::size_t i = 0; i < windows.size(); ++i) windows[i][p].memory = round.arguments.buffers[i];
      tiles_[p]->launch(round, true, !overlaps(p));
      group_.context(p).backend().flush();
    }

    Transfer transfer(group_);
    std::vector<Operand> outputs;
    for (const Locals& each : windows) outputs.push_back({own_rows_of(each)});
    for (std::size_t i = 0; i < map_.fields; ++i) {
      copy_halos(transfer, {outputs[i], size_, size_of(function.inputs[i])}, windows[i]);
      outputs[i].memory->pieces()->add_copy({windows_, windows[i]});
    }
    transfer.start();
    for (const auto& [p, round] : launches) {
      tiles_[p]->launch(round, false, overlaps(p));
      group_.context(p).backend().flush();
    }
    transfer.finish();
    std::move(windows.begin(), windows.begin() + static_cast<std::ptrdiff_t>(map_.fields),
              windows_of_.begin());
    return outputs;
  }

  Memory own_rows_of(Locals windows) const {
    for (std::size_t p = 0; p < windows.size(); ++p)
      windows[p].value = static_cast<ir::Bits>(own_[p].first - windows_[p].first);
    return assemble(context_, own_, windows);
  }

  void copy_halos(Transfer& transfer, const PartitionedArray& field, const Locals& windows) const {
    for (std::size_t p = 0; p < windows.size(); ++p) {
      const Span window = windows_[p];
      for (const Span halo : {Span{window.first, own_[p].first}, Span{own_[p].end, window.end}})
        field.copy(transfer, {p, windows[p].memory, halo.moved(-window.first).start() * field.element_bytes},
                   halo);
    }
  }

  Context& context_;
  const Group& group_;
  plan::StepMap map_;
  std::vector<Shape> shapes_;
  Spans own_, windows_;
  std::size_t size_;
  /// The axis of the tiles' grid that is shared out.
  std::size_t axis_;
  std::int64_t depth_ = 0;
  std::map<std::size_t, std::unique_ptr<TiledSteps>> tiles_;
  std::vector<std::size_t> index_inputs_;
  Operand indices_;
  /// For each input that is an array: what its windows were taken from, and those.
  std::vector<Operand> sources_;
  std::vector<Locals> windows_of_;
};

}  // namespace

std::unique_ptr<Steps> make_partitioned_tiles(Context& context, const plan::StepMap& map,
                                              const plan::Stencil& stencil,
                                              const std::vector<Shape>& shapes) {
  // A window cannot both wrap round and end.
  if (shifts_first_axis(map.graph.function, true) && shifts_first_axis(map.graph.function, false))
    return nullptr;
  auto tiles = std::make_unique<PartitionedTiles>(context, map, stencil, shapes);
  return context.messenger().guard([&] { return tiles->make_tiles(stencil); }) ? std::move(tiles) : nullptr;
}

}  // namespace separatrix::exec
