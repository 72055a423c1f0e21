// On a CPU a tile is a few arrays that stay in the cache. A team is some vectors in lockstep, and a neighbour
// is a fixed distance away. The phases pass over the tile together, each a band behind the last, so that they
// hand on their results in the first cache.
#include <algorithm>
#include <numeric>
#include <set>

#include "ir/notation.hpp"
#include "plan/tile/frame.hpp"

namespace separatrix::plan {
namespace {

using namespace ir;

/// Which of a tile's arrays holds each value. Arrays are reused as soon as they can be.
struct Arrays {
  Arrays(const Phases& phases, std::size_t fields) {
    std::map<Id, std::size_t> live;
    const auto take = [&](Type type) {
      const auto spare = std::find_if(unused.begin(), unused.end(),
                                      [&](std::size_t array) { return types[array] == stored_type(type); });
      if (spare == unused.end()) return types.push_back(stored_type(type)), types.size() - 1;
      const std::size_t array = *spare;
      unused.erase(spare);
      return array;
    };
    for (const auto& [input, id] : phases.held_inputs)
      of_inputs[input] = live[id] = take(phases.function[id].type);
    for (std::size_t number = 0; number < phases.list.size(); ++number) {
      const Phase& phase = phases.list[number];
      read_in.push_back(live);
      // An array that this phase reads only at the cell itself may take the phase's results.
      const auto release = [&](bool even_if_shifted) {
        std::erase_if(live, [&](const auto& entry) {
          const Node& node = phases.function[entry.first];
          const auto shifts_it = [&](const auto& read) {
            return read.second.held == entry.first && read.second.move != Triple{};
          };
          const bool stays =
              (node.op == Op::Input && node.payload >= fields) || phases.is_read_after(number, entry.first) ||
              (!even_if_shifted && std::any_of(phase.reads.begin(), phase.reads.end(), shifts_it));
          if (!stays) unused.push_back(entry.second);
          return !stays;
        });
      };
      release(false);
      written_in.emplace_back();
      for (const Id id : phase.results) written_in.back().push_back(take(phases.function[id].type));
      release(true);
      for (std::size_t i = 0; i < phase.results.size(); ++i) live[phase.results[i]] = written_in.back()[i];
    }
  }

  std::vector<Type> types;
  std::vector<std::size_t> unused;
  std::map<std::size_t, std::size_t> of_inputs;
  std::vector<std::map<Id, std::size_t>> read_in;
  std::vector<std::vector<std::size_t>> written_in;
};

/// How far beyond a step's outputs a phase must be computed.
struct Margin {
  Triple before = {};
  Triple after = {};
};

std::vector<Margin> find_margins(const Phases& phases) {
  std::vector<Margin> margins(phases.list.size());
  for (std::size_t reader = margins.size(); reader-- > 0;) {
    for (const auto& [id, read] : phases.list[reader].reads) {
      for (std::size_t writer = 0; writer < reader; ++writer) {
        if (std::ranges::count(phases.list[writer].results, read.held) == 0) continue;
        for (std::size_t axis = 0; axis <= last_axis; ++axis) {
          auto& [before, after] = margins[writer];
          before.at(axis) = std::max(before.at(axis), margins[reader].before.at(axis) - read.move.at(axis));
          after.at(axis) = std::max(after.at(axis), margins[reader].after.at(axis) + read.move.at(axis));
        }
      }
    }
  }
  return margins;
}

/// A tile that is the whole grid has its ends copied round before they are read.
struct Ring {
  Value plane, row, runs_reached;
};

class CachedTile {
 public:
  CachedTile(const TileFrame& frame, const Phases& phases, std::int64_t capacity, int team,
             const std::optional<Ring>& ring = {})
      : frame_(frame),
        kernel_(frame.kernel()),
        phases_(phases),
        arrays_(phases, frame.map().fields),
        team_(team),
        ring_(ring),
        lane_(kernel_.index() - kernel_.index(Position::FirstInLockstep)) {
    // Reads past a tile's ends land in a margin or in another array, and spoil only the halo. The gap keeps
    // arrays from starting alike within their pages.
    constexpr std::int64_t gap = 80;
    const Value cells = frame.cells()[0] * frame.cells()[1] * frame.cells()[2];
    runs_ = cells / team;
    const Value spacing = (ring ? cells + 2 * team * ring->runs_reached : cells) + gap;
    std::map<Type, std::int64_t> counts;
    for (const Type type : arrays_.types) starts_.push_back(spacing * counts[type]++ + margin_for(capacity));
    for (const auto& [type, count] : counts)
      buffers_[type] = kernel_.local_buffer(
          type, static_cast<std::size_t>(count * (capacity + gap) + 2 * margin_for(capacity)));
  }

  void write() const {
    load();
    Values carried = starts_;
    for (const std::size_t array : arrays_.written_in.back()) carried.push_back(starts_[array]);
    carried = kernel_.repeat(frame_.steps(), carried, [&](Value step, const Values& starts) {
      ring_ ? run_step_round(*ring_, starts, step) : run_step(starts, step);
      return starts_after_step(starts);
    });
    store(std::span(carried).subspan(starts_.size()));
  }

 private:
  // The model takes a tile only if it is longer than its halo, so no read goes further than this.
  static std::int64_t margin_for(std::int64_t capacity) { return (capacity + 63) / 64 * 64; }

  Value get(std::size_t array, Value position, Type type) const {
    return kernel_.apply(Op::Convert, {kernel_.load(buffers_.at(arrays_.types[array]), position)}, type);
  }
  void put(std::size_t array, Value position, Value value) const {
    kernel_.store(buffers_.at(arrays_.types[array]), position,
                  kernel_.apply(Op::Convert, {value}, arrays_.types[array]));
  }

  void for_each_row(const Place& counts, const std::function<void(Value, Value)>& body) const {
    kernel_.for_each(counts[0],
                     [&](Value plane) { kernel_.for_each(counts[1], [&](Value row) { body(plane, row); }); });
  }
  Value row_start(Value plane, Value row) const {
    return (plane * frame_.cells()[1] + row) * frame_.cells()[2];
  }

  // A row comes in stretches, between which a run goes round the grid.
  void load() const {
    const Value runs = frame_.cells()[2] / team_;
    for_each_row(frame_.cells(), [&](Value plane, Value number) {
      const TileFrame::Row row = frame_.row(plane, number);
      const auto copy = [&](Value run, Value along) {
        for (const auto& [input, array] : arrays_.of_inputs)
          put(array, lane_ + (starts_[array] + row_start(plane, number) + run * team_),
              frame_.load(phases_, input, row, along));
      };
      kernel_.loop(
          {like(runs, 0)}, [&](const Values& done) { return done[0] < runs; },
          [&](const Values& done) {
            const Value first = frame_.wrapped(row.start + done[0] * team_, row.period);
            const Value stretch = at_most((row.period - first) / team_, runs - done[0]);
            kernel_.for_each(stretch, [&](Value run) { copy(done[0] + run, lane_ + (first + run * team_)); });
            kernel_.when(stretch == 0, [&] { copy(done[0], frame_.wrapped(lane_ + first, row.period)); });
            return Values{done[0] + at_least(stretch, 1)};
          });
    });
  }

  Value distance_of(const Triple& move) const {
    if (ring_) return ring_->plane * move[0] + ring_->row * move[1] + move[2];
    return row_start(like(runs_, move[0]), like(runs_, move[1])) + move[2];
  }

  // A band is as long as any read is far, so a phase never overtakes the one before it, or overwrites what
  // that has yet to read. What no later step needs is left out.
  void run_step(const Values& starts, Value step) const {
    const Value band =
        at_least((distance_of(phases_.longest_move()) + (team_ - 1)) / team_, shortest_band / team_);
    const Value later_steps = frame_.steps() - 1 - cast(step, frame_.steps().type());
    const Place& halo = frame_.halo();
    const Place& owned = frame_.owned();
    const Value first_owned = row_start(halo[0], halo[1]) + halo[2];
    const Value first = first_owned - cast(later_steps, band.type()) * distance_of(phases_.before);
    const Value last = first_owned + row_start(owned[0] - 1, owned[1] - 1) + (owned[2] - 1) +
                       cast(later_steps, band.type()) * distance_of(phases_.after);
    const std::vector<Margin> margins = find_margins(phases_);
    kernel_.for_each((runs_ - 1) / band + margins.size(), [&](Value front) {
      for (std::size_t phase = 0; phase < margins.size(); ++phase) {
        const Value first_run = at_least((first - distance_of(margins[phase].before)) / team_, 0);
        const Value end_run = at_most((last + distance_of(margins[phase].after)) / team_ + 1, runs_);
        const Value start = (front - phase) * band;
        run_phase(phase, starts, step, at_least(start, first_run), at_most(start + band, end_run));
      }
    });
  }

  void run_step_round(const Ring& ring, const Values& starts, Value step) const {
    const Value size = frame_.owned()[2];
    for (std::size_t phase = 0; phase < phases_.list.size(); ++phase) {
      std::set<std::size_t> shifted;
      for (const auto& [id, read] : phases_.list[phase].reads) {
        if (read.move != Triple{}) shifted.insert(arrays_.read_in[phase].at(read.held));
      }
      kernel_.for_each(ring.runs_reached, [&](Value run) {
        for (const std::size_t array : shifted) {
          const Value front = starts[array] + run * team_;
          const Value back = starts[array] + size - (run + 1) * team_;
          put(array, lane_ + (front + size), get(array, lane_ + front, arrays_.types[array]));
          put(array, lane_ + (back - size), get(array, lane_ + back, arrays_.types[array]));
        }
      });
      run_phase(phase, starts, step, like(runs_, 0), runs_);
    }
  }

  void run_phase(std::size_t number, const Values& starts, Value step, Value first_run, Value end_run) const {
    kernel_.for_each(end_run - first_run, [&](Value run) {
      const Value cell = lane_ + (first_run + run) * team_;
      const auto read = [&](const Read& wanted) {
        const std::size_t array = arrays_.read_in[number].at(wanted.held);
        return get(array, cell + (starts[array] + distance_of(wanted.move)),
                   phases_.function[wanted.held].type);
      };
      const Values results = phases_.emit(kernel_, phases_.list[number], read, [&](std::size_t input) {
        return frame_.uniform_input(phases_, input, step);
      });
      for (std::size_t i = 0; const std::size_t array : arrays_.written_in[number])
        put(array, cell + starts[array], results[i++]);
    });
  }

  // The arrays change places, so that each field is where the next step looks for it. The outputs' places
  // follow.
  Values starts_after_step(const Values& starts) const {
    std::vector<std::size_t> order(starts_.size());
    std::iota(order.begin(), order.end(), 0);
    for (const auto& [input, array] : arrays_.of_inputs) {
      if (input < frame_.map().fields)
        std::iter_swap(order.begin() + static_cast<std::ptrdiff_t>(array),
                       std::find(order.begin(), order.end(), arrays_.written_in.back()[input]));
    }
    order.insert(order.end(), arrays_.written_in.back().begin(), arrays_.written_in.back().end());
    Values next;
    for (const std::size_t array : order) next.push_back(starts[array]);
    return next;
  }

  void store(std::span<const Value> output_starts) const {
    const Place& halo = frame_.halo();
    for_each_row(frame_.owned(), [&](Value plane, Value row) {
      const auto store_run = [&](Value run) {
        const Place cell = {halo[0] + plane, halo[1] + row, lane_ + (halo[2] + run * team_)};
        Values outputs;
        for (const std::size_t array : arrays_.written_in.back())
          outputs.push_back(get(array,
                                cell[2] + (output_starts[outputs.size()] + row_start(cell[0], cell[1])),
                                arrays_.types[array]));
        frame_.store(cell, outputs);
      };
      const Value count = at_least(frame_.stored_from({halo[0] + plane, halo[1] + row, halo[2]}), 0);
      const Value whole_runs = count / team_;
      kernel_.for_each(whole_runs, store_run);
      kernel_.when(lane_ + whole_runs * team_ < count, [&] { store_run(whole_runs); });
    });
  }

  const TileFrame& frame_;
  Builder& kernel_;
  const Phases& phases_;
  Arrays arrays_;
  int team_;
  std::optional<Ring> ring_;
  Value lane_;
  Value runs_;
  Values starts_;
  std::map<Type, BufferId> buffers_;
};

}  // namespace

void write_ring(TileFrame& frame, const Stencil& stencil, const Target& target) {
  const int team = cpu_team(frame.map(), target);
  frame.kernel().set_pace({.team = team});
  const Ring ring = {frame.known(stencil.grid.stride(0)), frame.known(stencil.grid.stride(1)),
                     frame.known(runs_reached(stencil, team))};
  CachedTile(frame, *stencil.forms().back(), cpu_tile_capacity(stencil, target), team, ring).write();
}

void write_cached_tile(const TileFrame& frame, const Stencil& stencil, const Target& target) {
  const int team = cpu_team(frame.map(), target);
  frame.kernel().set_pace({.team = team});
  frame.for_each_form(stencil, [&](const Phases& phases) {
    CachedTile(frame, phases, cpu_tile_capacity(stencil, target), team).write();
  });
}

}  // namespace separatrix::plan
