// A box that fits in registers would be nearly all halo, and a square that does has room for few steps. So a
// team holds a few planes of a tall tile, and walks up it: at each turn it loads a plane, and each phase of
// each step computes a plane some way behind that. In two dimensions, the planes are rows.
#include "ir/notation.hpp"
#include "plan/tile/exchange.hpp"

namespace separatrix::plan {
namespace {

using namespace ir;

class Pipeline {
 public:
  // What comes from memory or from another thread is a turn old. So loads have a turn in which to arrive, and
  // one exchange serves all the phases.
  Pipeline(const Phases& phases, std::size_t axis) : phases_(phases), axis_(axis) {
    for (const auto& [input, id] : phases.held_inputs) made_at_[id] = 0;
    for (const Phase& phase : phases.list) {
      std::int64_t lag = lags_.empty() ? 0 : lags_.back();
      for (const auto& [id, read] : phase.reads) {
        const bool must_wait =
            within_plane(read).move != Triple{} || phases.function[read.held].op == Op::Input;
        lag = std::max(lag, made_at_.at(read.held) + read.move.at(axis) + (must_wait ? 1 : 0));
      }
      lags_.push_back(lag);
      for (const auto& [id, read] : phase.reads)
        oldest_[read.held] = std::max(oldest_[read.held], age(lags_.size() - 1, read));
      for (const Id result : phase.results) made_at_.emplace(result, lag);
    }
  }

  Read within_plane(Read read) const { return read.move.at(axis_) = 0, read; }
  std::int64_t lag() const { return lags_.back(); }
  std::int64_t age(std::size_t phase, const Read& read) const {
    return lags_[phase] - made_at_.at(read.held) - read.move.at(axis_);
  }

  /// What lasts from one turn to the next.
  std::vector<Cell> history(std::int64_t cells) const {
    std::vector<Cell> all;
    for (const auto& [id, oldest] : oldest_) {
      for (std::int64_t i = 0; i < oldest * cells; ++i) all.push_back({id, i % cells, 1 + i / cells});
    }
    return all;
  }

  std::set<Cell> passed(const Tiling& plane) const {
    std::set<Cell> all;
    for (std::size_t phase = 0; phase < lags_.size(); ++phase) {
      for (const auto& [id, read] : phases_.list[phase].reads)
        add_passed(all, plane, within_plane(read), age(phase, read));
    }
    return all;
  }

 private:
  const Phases& phases_;
  std::size_t axis_;
  std::vector<std::int64_t> lags_;
  std::map<Id, std::int64_t> made_at_;
  std::map<Id, std::int64_t> oldest_;
};

class Stream {
 public:
  Stream(const TileFrame& frame, const Phases& phases, const Tiling& plane, Exchange& exchange)
      : frame_(frame),
        phases_(phases),
        plane_(plane),
        exchange_(exchange),
        axis_(plane.streamed_axis.value()),
        cells_(volume(plane.block)),
        pipeline_(phases, axis_),
        history_(pipeline_.history(cells_)) {}

  // What ages moves from register to register, but only once for turns that are written out together. Turns
  // past the last store nothing.
  void write() const {
    Values carried;
    for (const Cell& cell : history_)
      carried.push_back(frame_.kernel().bits(phases_.function[cell.held].type, 0));
    const Value turns = frame_.halo().at(axis_) + frame_.owned().at(axis_) + pipeline_.lag();
    const int together = plane_.turns_together;
    frame_.kernel().repeat((turns + (together - 1)) / together, carried, [&](Value round, Values now) {
      for (int k = 0; k < together; ++k) now = take_turn(round * together + k, now);
      return now;
    });
  }

 private:
  Place place_of(std::int64_t cell, Value height) const {
    Place place = exchange_.place_of(cell);
    place.at(axis_) = height;
    return place;
  }

  Values take_turn(Value turn, const Values& now) const {
    Registers held;
    for (std::size_t i = 0; i < history_.size(); ++i) held[history_[i]] = now[i];
    for (std::int64_t cell = 0; cell < cells_; ++cell) {
      for (const auto& [input, id] : phases_.held_inputs)
        held[{id, cell}] =
            frame_.load(phases_, input, place_of(cell, at_most(turn, frame_.cells().at(axis_) - 1)));
    }
    exchange_.publish(pipeline_.passed(plane_), held, turn);
    std::vector<Values> results(static_cast<std::size_t>(cells_));
    for (std::size_t phase = 0; phase < phases_.list.size(); ++phase) {
      for (std::int64_t cell = 0; Values & own : results) own = compute(phase, cell++, held);
    }
    for (std::int64_t cell = 0; const Values& outputs : results) {
      const Place place = place_of(cell++, turn - pipeline_.lag());
      frame_.store(place, frame_.owns(place), outputs);
    }
    Values next;
    for (const Cell& cell : history_) next.push_back(held.at({cell.held, cell.number, cell.age - 1}));
    return next;
  }

  Values compute(std::size_t number, std::int64_t cell, Registers& held) const {
    const Phase& phase = phases_.list[number];
    Values results = phases_.emit(
        frame_.kernel(), phase,
        [&](const Read& read) {
          return exchange_.read(held, cell, pipeline_.within_plane(read), pipeline_.age(number, read));
        },
        [&](std::size_t input) { return frame_.uniform_input(phases_, input, like(frame_.steps(), 0)); });
    for (std::size_t i = 0; i < results.size(); ++i) held.emplace(Cell{phase.results[i], cell}, results[i]);
    return results;
  }

  const TileFrame& frame_;
  const Phases& phases_;
  const Tiling& plane_;
  Exchange& exchange_;
  std::size_t axis_;
  std::int64_t cells_;
  Pipeline pipeline_;
  std::vector<Cell> history_;
};

}  // namespace

Tiling cross_section(Tiling tiling) {
  if (const auto axis = tiling.streamed_axis) tiling.cells.at(*axis) = tiling.block.at(*axis) = 1;
  return tiling;
}

std::size_t stream_bytes(const Phases& phases, const Tiling& tiling) {
  std::size_t bytes = 0;
  for (const Cell& cell : Pipeline(phases, tiling.streamed_axis.value()).history(1))
    bytes += std::max<std::size_t>(size_of(phases.function[cell.held].type), 4);
  return bytes * static_cast<std::size_t>(tiling.depth);
}

Traffic stream_traffic(const Stencil& stencil, const Tiling& tiling) {
  Traffic traffic;
  for (const Phases* phases : stencil.forms())
    traffic.add(Pipeline(*phases, tiling.streamed_axis.value()).passed(cross_section(tiling)),
                phases->function);
  traffic.count *= static_cast<std::size_t>(tiling.depth);
  return traffic;
}

void write_streamed_tile(const TileFrame& frame, const Stencil& stencil, const Tiling& tiling,
                         const Target& target) {
  Stencil steps = stencil;
  steps.interior = repeated(stencil.interior, frame.map().fields, tiling.depth);
  if (stencil.at_edges) steps.at_edges = repeated(*stencil.at_edges, frame.map().fields, tiling.depth);
  Tiling plane = cross_section(tiling);
  plane.depth = 1;
  Exchange exchange(frame.kernel(), plane, stream_traffic(steps, plane), target);
  frame.for_each_form(steps, [&](const Phases& phases) { Stream(frame, phases, plane, exchange).write(); });
}

}  // namespace separatrix::plan
