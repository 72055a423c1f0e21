// On a GPU each thread keeps a block of cells in registers, and passes those at its faces through local
// memory.
#include <algorithm>
#include <set>

#include "ir/notation.hpp"
#include "plan/tile/frame.hpp"

namespace separatrix::plan {
namespace {

using namespace ir;

/// A held value of one of a block's cells.
using Cell = std::pair<Id, std::int64_t>;

Triple place_in(const Triple& extents, std::int64_t number) {
  return {number / (extents[1] * extents[2]), number / extents[2] % extents[1], number % extents[2]};
}

/// Where a read lands: a cell of the thread that is `threads` further on.
struct Landing {
  std::int64_t cell = 0;
  std::int64_t threads = 0;
  bool is_own = true;
};

Landing land(const Tiling& tiling, std::int64_t cell, const Triple& move) {
  Landing landing;
  const Triple from = place_in(tiling.block, cell);
  for (std::size_t axis = 0; axis <= last_axis; ++axis) {
    const std::int64_t size = tiling.block.at(axis);
    const std::int64_t to = from.at(axis) + move.at(axis);
    const std::int64_t within = (to % size + size) % size;
    landing.cell = landing.cell * size + within;
    landing.threads = landing.threads * (tiling.cells.at(axis) / size) + (to - within) / size;
    landing.is_own = landing.is_own && to == within;
  }
  return landing;
}

std::set<Cell> passed_in(const Phase& phase, const Tiling& tiling) {
  std::set<Cell> passed;
  for (const auto& [id, read] : phase.reads) {
    for (std::int64_t cell = 0; cell < volume(tiling.block); ++cell) {
      if (const Landing landing = land(tiling, cell, read.move); !landing.is_own)
        passed.emplace(read.held, landing.cell);
    }
  }
  return passed;
}

/// How many values each thread passes at once, at most, and a type that holds any of them.
struct Traffic {
  std::size_t count = 0;
  Type word = Type::U32;

  void add(const Phases& phases, const Tiling& tiling) {
    for (const Phase& phase : phases.list) {
      const std::set<Cell> passed = passed_in(phase, tiling);
      count = std::max(count, passed.size());
      for (const Cell& cell : passed)
        word = size_of(phases.function[cell.first].type) == 8 ? Type::U64 : word;
    }
  }
};

class RegisterTile {
 public:
  RegisterTile(const TileFrame& frame, const Stencil& stencil, const Tiling& tiling, const Target& target)
      : frame_(frame),
        kernel_(frame.kernel()),
        tiling_(tiling),
        team_(team_of(tiling)),
        thread_(kernel_.index(Position::Thread)) {
    traffic_.add(stencil.interior, tiling);
    if (stencil.at_edges) traffic_.add(*stencil.at_edges, tiling);
    const std::size_t words = traffic_.count * static_cast<std::size_t>(team_);
    // With two halves to write in turn, one barrier serves a phase.
    alternates_ = 2 * words * size_of(traffic_.word) <= target.local_bytes;
    if (words > 0) exchange_ = kernel_.local_buffer(traffic_.word, (alternates_ ? 2 : 1) * words);
    kernel_.set_pace({.team = static_cast<int>(team_), .resident_teams = tiling.resident_teams});
    Value rest = thread_;
    for (std::size_t axis = last_axis + 1; axis-- > 0;) {
      const auto threads = static_cast<std::uint64_t>(tiling.cells.at(axis) / tiling.block.at(axis));
      corner_.at(axis) = (rest & (threads - 1)) * tiling.block.at(axis);
      rest = rest >> std::countr_zero(threads);
    }
  }

  void write(const Phases& phases) const {
    const std::int64_t cells = volume(tiling_.block);
    const std::size_t outputs = phases.function.outputs.size();
    std::map<Cell, Value> held;
    for (std::int64_t cell = 0; cell < cells; ++cell) {
      const Place place = place_of(cell);
      const TileFrame::Row row = frame_.row(place[0], place[1]);
      for (const auto& [input, id] : phases.held_inputs)
        held[{id, cell}] = frame_.load(phases, input, row, frame_.wrapped(row.start + place[2], row.period));
    }
    const auto field = [&](std::size_t carry) -> std::optional<Cell> {
      const std::size_t input = carry % outputs;
      if (input >= frame_.map().fields || !phases.held_inputs.contains(input)) return std::nullopt;
      return Cell(phases.held_inputs.at(input), carry / outputs);
    };
    Values state;
    while (state.size() < outputs * static_cast<std::size_t>(cells)) {
      const std::optional<Cell> cell = field(state.size());
      state.push_back(
          cell ? held.at(*cell)
               : kernel_.bits(phases.function[phases.function.outputs[state.size() % outputs]].type, 0));
    }
    state = kernel_.repeat(frame_.steps(), state, [&](Value step, const Values& now) {
      for (std::size_t carry = 0; carry < now.size(); ++carry) {
        if (const std::optional<Cell> cell = field(carry)) held[*cell] = now[carry];
      }
      return take_step(phases, held, step);
    });
    for (std::int64_t cell = 0; cell < cells; ++cell) {
      const Place place = place_of(cell);
      Value is_owned = kernel_.constant(Type::Bool, true);
      for (std::size_t axis = 0; axis <= last_axis; ++axis)
        is_owned =
            is_owned & (bits_of(place.at(axis) - frame_.halo().at(axis)) < bits_of(frame_.owned().at(axis)));
      const auto first = state.begin() + cell * static_cast<std::int64_t>(outputs);
      frame_.store(place, is_owned,
                   [&] { return Values(first, first + static_cast<std::int64_t>(outputs)); });
    }
  }

 private:
  Place place_of(std::int64_t cell) const {
    const Triple within = place_in(tiling_.block, cell);
    return {corner_[0] + within[0], corner_[1] + within[1], corner_[2] + within[2]};
  }

  // Returns the outputs, cell by cell.
  Values take_step(const Phases& phases, std::map<Cell, Value>& held, Value step) const {
    Values results;
    std::size_t exchanges = 0;
    for (const Phase& phase : phases.list) {
      const std::map<Cell, std::int64_t> starts = publish(passed_in(phase, tiling_), held, exchanges);
      results.clear();
      for (std::int64_t cell = 0; cell < volume(tiling_.block); ++cell) {
        const auto read = [&](const Read& wanted) {
          const Landing landing = land(tiling_, cell, wanted.move);
          const Cell source = {wanted.held, landing.cell};
          if (landing.is_own) return held.at(source);
          // A thread at the tile's side reads another's value, which spoils only the halo.
          const Value word =
              kernel_.load(exchange_, ((thread_ + landing.threads) & (team_ - 1)) + starts.at(source));
          const Type type = held.at(source).type();
          return kernel_.apply(Op::Convert, {bitcast(cast(word, unsigned_like(type)), stored_type(type))},
                               type);
        };
        const Values own = phases.emit(kernel_, phase, read, [&](std::size_t input) {
          return frame_.uniform_input(phases, input, step);
        });
        results.insert(results.end(), own.begin(), own.end());
      }
      for (std::size_t i = 0; i < results.size(); ++i)
        held[{phase.results[i % phase.results.size()], i / phase.results.size()}] = results[i];
    }
    if (alternates_ && exchanges % 2 == 1) kernel_.barrier();
    return results;
  }

  std::map<Cell, std::int64_t> publish(const std::set<Cell>& passed, const std::map<Cell, Value>& held,
                                       std::size_t& exchanges) const {
    std::map<Cell, std::int64_t> starts;
    if (passed.empty()) return starts;
    if (!alternates_) kernel_.barrier();
    auto row = static_cast<std::int64_t>(alternates_ && exchanges++ % 2 == 1 ? traffic_.count : 0);
    for (const Cell& cell : passed) {
      const Value value = held.at(cell);
      starts[cell] = team_ * row++;
      kernel_.store(
          exchange_, thread_ + starts[cell],
          cast(bits_of(kernel_.apply(Op::Convert, {value}, stored_type(value.type()))), traffic_.word));
    }
    kernel_.barrier();
    return starts;
  }

  const TileFrame& frame_;
  Builder& kernel_;
  const Tiling& tiling_;
  std::int64_t team_;
  Value thread_;
  Place corner_;
  Traffic traffic_;
  bool alternates_ = false;
  BufferId exchange_ = 0;
};

}  // namespace

std::size_t exchange_bytes(const Phases& phases, const Tiling& tiling) {
  Traffic traffic;
  traffic.add(phases, tiling);
  return traffic.count * static_cast<std::size_t>(team_of(tiling)) * size_of(traffic.word);
}

void write_register_tile(const TileFrame& frame, const Stencil& stencil, const Tiling& tiling,
                         const Target& target) {
  const RegisterTile tile(frame, stencil, tiling, target);
  frame.for_each_form([&](const Phases& phases) { tile.write(phases); });
}

}  // namespace separatrix::plan
