#include "plan/tile/streamed_tile.hpp"

#include <algorithm>

#include "ir/notation.hpp"
#include "plan/tile/pipeline.hpp"

namespace separatrix::plan {
namespace {

using namespace ir;

// The phases are split into an early and a late group, each with its own exchange. While the threads compute
// one group they send the faces that the other will read, so communication overlaps arithmetic, and an
// iteration needs only two barriers.
constexpr std::size_t early = 0;
constexpr std::size_t late = 1;

std::array<Span, 2> groups_of(const Phases& phases) {
  const std::int64_t count = std::ssize(phases.list);
  return {Span{0, count / 2}, Span{count / 2, count}};
}

ExchangeSize exchange_size(const Stencil& stencil, const Tiling& plane, std::size_t group) {
  ExchangeSize size;
  for (const Phases* phases : stencil.variants()) {
    const Pipeline pipeline(*phases, plane.streamed_axis.value());
    size.make_room_for(pipeline.faces(plane, groups_of(*phases).at(group)), phases->function);
  }
  return size;
}

class StreamedTile {
 public:
  StreamedTile(const TileGeometry& geometry, const Phases& phases, const Tiling& plane,
               std::span<Exchange, 2> exchanges)
      : geometry_(geometry),
        phases_(phases),
        plane_(plane),
        exchanges_(exchanges),
        axis_(plane.streamed_axis.value()),
        cells_(volume(plane.block)),
        pipeline_(phases, axis_),
        queues_(pipeline_.queues(cells_)) {
    for (std::int64_t cell = 0; cell < cells_; ++cell)
      columns_.push_back(geometry.column(coordinates_of(cell, like(geometry.steps(), 0)), axis_));
    for (const std::size_t group : {early, late}) {
      faces_.at(group) = pipeline_.faces(plane, groups_.at(group));
      exchanges[group].lay_out(faces_.at(group), like(geometry.steps(), 0));
    }
  }

  // The loop carries the queues of registers, and then each cell's position in its column. Advancing a queue
  // copies its registers, but within an unrolled round that is mere renaming. The last round may run past the
  // end of the tile, where it stores nothing.
  void write(std::int64_t halo) const {
    Values carried;
    for (const Register& entry : queues_) carried.push_back(placeholder(entry));
    for (const TileGeometry::Column& column : columns_) carried.push_back(column.start);
    for (const Register& face : faces_[early]) exchanges_[early].send(face, placeholder(face));
    geometry_.kernel().barrier();
    const int unroll = plane_.unroll_factor;
    const auto run_rounds = [&](std::int64_t first, Value count, bool runs_late_group) {
      carried = geometry_.kernel().repeat(count, carried, [&](Value round, Values now) {
        for (int k = 0; k < unroll; ++k)
          now = run_iteration(round * unroll + (first + k), now, runs_late_group);
        return now;
      });
    };
    const Value iterations = geometry_.halo().at(axis_) + geometry_.owned().at(axis_) + pipeline_.lag();
    // The pipeline's prologue leaves out the late group, which has nothing to do yet.
    const std::int64_t prologue_rounds = pipeline_.idle_iterations(groups_[late], halo) / unroll;
    if (prologue_rounds > 0) run_rounds(0, like(iterations, prologue_rounds), false);
    run_rounds(prologue_rounds * unroll, (iterations + (unroll - 1)) / unroll - prologue_rounds, true);
  }

 private:
  /// What a register holds before the pipeline has filled. No stored cell depends on it.
  Value placeholder(const Register& entry) const {
    return geometry_.kernel().bits(phases_.function[entry.held].type, 0);
  }

  Coordinates coordinates_of(std::int64_t cell, Value height) const {
    Coordinates place = exchanges_[early].coordinates_of(cell);
    place.at(axis_) = height;
    return place;
  }

  /// Loads the inputs of a cell whose position in its column is `along`, and returns its next position there.
  Value load(std::int64_t cell, Value iteration, Value along, Registers& held) const {
    // Memory takes about an iteration to answer. There are no registers for loading earlier, so planes
    // further ahead are prefetched into the cache.
    constexpr int prefetch_distance = 3;
    const TileGeometry::Column& column = columns_[static_cast<std::size_t>(cell)];
    const auto unsigned_min = [](Value a, Value b) {
      return bitcast(at_most(bits_of(a), bits_of(b)), a.type());
    };
    for (const auto& [input, id] : phases_.held_inputs) {
      if (geometry_.is_coordinate(input)) {
        held[{id, cell}] = geometry_.load(
            phases_, input, coordinates_of(cell, at_most(iteration, geometry_.cells().at(axis_) - 1)));
        continue;
      }
      held[{id, cell}] = geometry_.load_at(phases_, input, column.base + along);
      if (cell % plane_.block[last_axis] == 0)
        geometry_.prefetch(
            phases_, input,
            column.base + unsigned_min(along + column.stride * prefetch_distance, column.period - 1));
    }
    // Until the column wraps round, the second is negative, and so as an unsigned number it is the larger.
    return unsigned_min(along + column.stride, along + (column.stride - column.period));
  }

  // A column keeps its coordinates within the plane. So they need no queue, and the tests of edges that read
  // them leave the loop.
  void bypass_queues_of_fixed_coordinates(Registers& held) const {
    const std::size_t along_stream = geometry_.map().graph.sources.size() + axis_;
    for (const auto& [input, id] : phases_.held_inputs) {
      if (!geometry_.is_coordinate(input) || input == along_stream || geometry_.is_reshaped()) continue;
      for (const Register& entry : queues_) {
        if (entry.held == id) held[entry] = held.at({id, entry.cell});
      }
    }
  }

  Values run_iteration(Value iteration, const Values& now, bool runs_late_group) const {
    Registers held;
    for (std::size_t i = 0; i < queues_.size(); ++i) held[queues_[i]] = now[i];
    Values positions(now.begin() + std::ssize(queues_), now.end());
    for (std::int64_t cell = 0; cell < cells_; ++cell)
      positions[cell] = load(cell, iteration, positions[cell], held);
    bypass_queues_of_fixed_coordinates(held);

    run_group(early, held, {.computes = true, .sends = runs_late_group});
    const std::vector<Values> outputs = run_group(late, held, {.computes = runs_late_group, .sends = true});
    for (std::int64_t cell = 0; cell < std::ssize(outputs); ++cell)
      geometry_.store_if_owned(coordinates_of(cell, iteration - pipeline_.lag()), outputs[cell]);

    // Each queue advances by one place.
    Values next;
    for (const Register& entry : queues_) {
      const auto newer = held.find({entry.held, entry.cell, entry.delay - 1});
      next.push_back(newer == held.end() ? placeholder(entry) : newer->second);
    }
    next.insert(next.end(), positions.begin(), positions.end());
    return next;
  }

  struct GroupWork {
    bool computes;
    bool sends;
  };

  /// Computes a group's phases, and spreads evenly among them the sending of the other group's faces. Returns
  /// the results of its last phase, for each cell.
  std::vector<Values> run_group(std::size_t group, Registers& held, GroupWork work) const {
    const Span phases = groups_.at(group);
    const std::size_t other = group == early ? late : early;
    // The early group reads its faces in the next iteration, by when their delays are 1 more than now.
    const std::int64_t iterations_until_read = other == early ? 1 : 0;
    std::vector<Register> unsent;
    if (work.sends) unsent.assign(faces_.at(other).begin(), faces_.at(other).end());
    const auto send_all_but = [&](std::size_t count) {
      while (unsent.size() > count) {
        const Register face = unsent.back();
        exchanges_[other].send(face, held.at({face.held, face.cell, face.delay - iterations_until_read}));
        unsent.pop_back();
      }
    };
    const std::size_t total = unsent.size();
    std::vector<Values> results;
    for (std::size_t done = 0; work.computes && done < phases.size(); ++done) {
      results.clear();
      for (std::int64_t cell = 0; cell < cells_; ++cell)
        results.push_back(compute(exchanges_[group], phases.start() + done, cell, held));
      send_all_but(total - total * (done + 1) / phases.size());
    }
    send_all_but(0);
    geometry_.kernel().barrier();
    return results;
  }

  /// Runs phase `number` on one cell, and adds its results to `held`.
  Values compute(const Exchange& exchange, std::size_t number, std::int64_t cell, Registers& held) const {
    const Phase& phase = phases_.list[number];
    Values results = phases_.emit(
        geometry_.kernel(), phase,
        [&](const Read& read) {
          return exchange.read(held, cell, pipeline_.within_plane(read), pipeline_.delay(number, read));
        },
        [&](std::size_t input) {
          return geometry_.uniform_input(phases_, input, like(geometry_.steps(), 0));
        });
    for (std::size_t i = 0; i < results.size(); ++i)
      held.emplace(Register{phase.results[i], cell}, results[i]);
    return results;
  }

  const TileGeometry& geometry_;
  const Phases& phases_;
  const Tiling& plane_;
  std::span<Exchange, 2> exchanges_;
  std::size_t axis_;
  /// How many cells of a plane each thread has.
  std::int64_t cells_;
  Pipeline pipeline_;
  std::vector<Register> queues_;
  std::vector<TileGeometry::Column> columns_;
  std::array<Span, 2> groups_ = groups_of(phases_);
  std::array<Faces, 2> faces_;
};

}  // namespace

std::size_t streamed_cell_bytes(const Phases& phases, const Tiling& tiling) {
  std::size_t bytes = 0;
  for (const Register& entry : Pipeline(phases, tiling.streamed_axis.value()).queues(1))
    bytes += std::max<std::size_t>(size_of(phases.function[entry.held].type), 4);
  return bytes * static_cast<std::size_t>(tiling.depth);
}

std::size_t streamed_tile_shared_bytes(const Stencil& composed, const Tiling& tiling) {
  const Tiling plane = cross_section(tiling);
  return exchange_size(composed, plane, early).bytes(plane) +
         exchange_size(composed, plane, late).bytes(plane);
}

Stencil compose_steps(Stencil stencil, std::size_t fields, std::int64_t count) {
  stencil.interior = composed(stencil.interior, fields, count);
  if (stencil.at_edges) stencil.at_edges = composed(*stencil.at_edges, fields, count);
  return stencil;
}

void write_streamed_tile(const TileGeometry& geometry, const Stencil& stencil, const Tiling& tiling) {
  const Stencil steps = compose_steps(stencil, geometry.map().fields, tiling.depth);
  const Tiling plane = cross_section(tiling);
  std::array exchanges = {Exchange(geometry.kernel(), plane, exchange_size(steps, plane, early), false),
                          Exchange(geometry.kernel(), plane, exchange_size(steps, plane, late), false)};
  const std::int64_t halo = tiling.depth * stencil.before.at(tiling.streamed_axis.value());
  geometry.for_each_variant(
      steps, [&](const Phases& phases) { StreamedTile(geometry, phases, plane, exchanges).write(halo); });
}

}  // namespace separatrix::plan
