#pragma once

#include "plan/tile/exchange.hpp"

namespace separatrix::plan {

/// How many turns each phase of a streamed tile runs behind the loads, and so what a thread must keep.
class Pipeline {
 public:
  Pipeline(const Phases& phases, std::size_t axis);

  Read within_plane(Read read) const { return read.move.at(axis_) = 0, read; }
  std::int64_t lag() const { return lags_.back(); }
  std::int64_t age(std::size_t phase, const Read& read) const {
    return lags_[phase] - made_at_.at(read.held) - read.move.at(axis_);
  }

  /// What lasts from one turn to the next.
  std::vector<Cell> history(std::int64_t cells) const;
  /// What a group of the phases reads of other threads.
  std::set<Cell> passed(const Tiling& plane, Span group) const;
  /// How many turns pass before the group computes anything that matters to what is stored.
  std::int64_t idle_turns(Span group, std::int64_t halo) const;

 private:
  const Phases& phases_;
  std::size_t axis_;
  std::vector<std::int64_t> lags_;
  std::map<ir::Id, std::int64_t> made_at_;
  std::map<ir::Id, std::int64_t> oldest_;
};

}  // namespace separatrix::plan
