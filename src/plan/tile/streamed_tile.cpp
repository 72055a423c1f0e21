// A box that fits in registers would be nearly all halo. So a team holds a few planes of a tall one, and
// walks up it for one step: at each turn it loads a plane, and each phase computes a plane some way behind
// that.
#include "ir/notation.hpp"
#include "plan/tile/exchange.hpp"

namespace separatrix::plan {
namespace {

using namespace ir;

Read within_plane(const Read& read) { return {read.held, {0, read.move[1], read.move[2]}}; }

class Pipeline {
 public:
  // What comes from memory or from another thread is a turn old. So loads have a turn in which to arrive, and
  // one exchange serves all the phases.
  explicit Pipeline(const Phases& phases) : phases_(phases) {
    for (const auto& [input, id] : phases.held_inputs) made_at_[id] = 0;
    for (const Phase& phase : phases.list) {
      std::int64_t lag = lags_.empty() ? 0 : lags_.back();
      for (const auto& [id, read] : phase.reads) {
        const bool must_wait =
            within_plane(read).move != Triple{} || phases.function[read.held].op == Op::Input;
        lag = std::max(lag, made_at_.at(read.held) + read.move[0] + (must_wait ? 1 : 0));
      }
      lags_.push_back(lag);
      for (const auto& [id, read] : phase.reads)
        oldest_[read.held] = std::max(oldest_[read.held], age(lags_.size() - 1, read));
      for (const Id result : phase.results) made_at_.emplace(result, lag);
    }
  }

  std::int64_t lag() const { return lags_.back(); }
  std::int64_t age(std::size_t phase, const Read& read) const {
    return lags_[phase] - made_at_.at(read.held) - read.move[0];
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
  std::vector<std::int64_t> lags_;
  std::map<Id, std::int64_t> made_at_;
  std::map<Id, std::int64_t> oldest_;
};

void write_stream(const TileFrame& frame, const Phases& phases, const Tiling& plane, Exchange& exchange) {
  Builder& kernel = frame.kernel();
  const Pipeline pipeline(phases);
  const std::int64_t cells = volume(plane.block);
  const std::vector<Cell> history = pipeline.history(cells);
  const auto place_of = [&](std::int64_t cell, Value height) {
    return Place{height, exchange.place_of(cell)[1], exchange.place_of(cell)[2]};
  };
  const auto uniform_input = [&](std::size_t input) {
    return frame.uniform_input(phases, input, like(frame.steps(), 0));
  };
  Values carried;
  for (const Cell& cell : history) carried.push_back(kernel.bits(phases.function[cell.held].type, 0));

  kernel.repeat(
      frame.halo()[0] + frame.owned()[0] + pipeline.lag(), carried, [&](Value turn, const Values& now) {
        Registers held;
        for (std::size_t i = 0; i < history.size(); ++i) held[history[i]] = now[i];
        for (std::int64_t cell = 0; cell < cells; ++cell) {
          for (const auto& [input, id] : phases.held_inputs)
            held[{id, cell}] = frame.load(phases, input, place_of(cell, at_most(turn, frame.cells()[0] - 1)));
        }
        exchange.publish(pipeline.passed(plane), held, turn);
        std::vector<Values> results(static_cast<std::size_t>(cells));
        for (std::size_t number = 0; number < phases.list.size(); ++number) {
          const Phase& phase = phases.list[number];
          for (std::int64_t cell = 0; Values & own : results) {
            own = phases.emit(
                kernel, phase,
                [&](const Read& read) {
                  return exchange.read(held, cell, within_plane(read), pipeline.age(number, read));
                },
                uniform_input);
            for (std::size_t i = 0; i < own.size(); ++i) held.emplace(Cell{phase.results[i], cell}, own[i]);
            ++cell;
          }
        }
        for (std::int64_t cell = 0; const Values& outputs : results) {
          const Place place = place_of(cell++, turn - pipeline.lag());
          frame.store(place, frame.owns(place), outputs);
        }
        Values next;
        for (const Cell& cell : history) next.push_back(held.at({cell.held, cell.number, cell.age - 1}));
        return next;
      });
}

}  // namespace

Tiling cross_section(Tiling tiling) {
  tiling.cells[0] = tiling.block[0] = 1;
  return tiling;
}

std::size_t stream_bytes(const Phases& phases) {
  std::size_t bytes = 0;
  for (const Cell& cell : Pipeline(phases).history(1))
    bytes += std::max<std::size_t>(size_of(phases.function[cell.held].type), 4);
  return bytes;
}

Traffic stream_traffic(const Stencil& stencil, const Tiling& tiling) {
  Traffic traffic;
  for (const Phases* phases : stencil.forms())
    traffic.add(Pipeline(*phases).passed(cross_section(tiling)), phases->function);
  return traffic;
}

void write_streamed_tile(const TileFrame& frame, const Stencil& stencil, const Tiling& tiling,
                         const Target& target) {
  const Tiling plane = cross_section(tiling);
  Exchange exchange(frame.kernel(), plane, stream_traffic(stencil, tiling), target);
  frame.for_each_form([&](const Phases& phases) { write_stream(frame, phases, plane, exchange); });
}

}  // namespace separatrix::plan
