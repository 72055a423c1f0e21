#include "plan/tile/pipeline.hpp"

namespace separatrix::plan {

// What comes from memory or from another thread is a turn old. So loads have a turn in which to arrive, and
// many phases need no barrier between them.
Pipeline::Pipeline(const Phases& phases, std::size_t axis) : phases_(phases), axis_(axis) {
  for (const auto& [input, id] : phases.held_inputs) made_at_[id] = 0;
  for (const Phase& phase : phases.list) {
    std::int64_t lag = lags_.empty() ? 0 : lags_.back();
    for (const auto& [id, read] : phase.reads) {
      const bool must_wait =
          within_plane(read).move != Triple{} || phases.function[read.held].op == ir::Op::Input;
      lag = std::max(lag, made_at_.at(read.held) + read.move.at(axis) + (must_wait ? 1 : 0));
    }
    lags_.push_back(lag);
    for (const auto& [id, read] : phase.reads)
      oldest_[read.held] = std::max(oldest_[read.held], age(lags_.size() - 1, read));
    for (const ir::Id result : phase.results) made_at_.emplace(result, lag);
  }
}

std::vector<Cell> Pipeline::history(std::int64_t cells) const {
  std::vector<Cell> all;
  for (const auto& [id, oldest] : oldest_) {
    for (std::int64_t i = 0; i < oldest * cells; ++i) all.push_back({id, i % cells, 1 + i / cells});
  }
  return all;
}

std::set<Cell> Pipeline::passed(const Tiling& plane, Span group) const {
  std::set<Cell> all;
  for (auto phase = group.start(); phase < group.start() + group.size(); ++phase) {
    for (const auto& [id, read] : phases_.list[phase].reads)
      add_passed(all, plane, within_plane(read), age(phase, read));
  }
  return all;
}

std::int64_t Pipeline::idle_turns(Span group, std::int64_t halo) const {
  const std::vector<Margin> margins = find_margins(phases_);
  std::int64_t turns = halo + lag();
  for (auto phase = group.start(); phase < group.start() + group.size(); ++phase)
    turns = std::min(turns, lags_[phase] + halo - margins[phase].before.at(axis_));
  return turns;
}

}  // namespace separatrix::plan
