#pragma once

#include <map>
#include <set>
#include <tuple>

#include "plan/tile/frame.hpp"

// On a GPU each thread keeps a block of cells in registers, and passes those at its faces through local
// memory.
namespace separatrix::plan {

/// A held value of one of a block's cells. A streamed tile holds it for several planes, told apart by their
/// age.
struct Cell {
  ir::Id held;
  std::int64_t number;
  std::int64_t age = 0;

  friend bool operator<(const Cell& a, const Cell& b) {
    return std::tie(a.held, a.number, a.age) < std::tie(b.held, b.number, b.age);
  }
};

using Registers = std::map<Cell, ir::Value>;

/// Adds what other threads need of a block for a read.
void add_passed(std::set<Cell>& passed, const Tiling& tiling, const Read& read, std::int64_t age = 0);

/// How many values each thread passes at once, at most, and a type that holds any of them.
struct Traffic {
  std::size_t count = 0;
  ir::Type word = ir::Type::U32;

  void add(const std::set<Cell>& passed, const ir::Graph& function);
  std::size_t bytes(const Tiling& tiling) const {
    return count * static_cast<std::size_t>(team_of(tiling)) * size_of(word);
  }
};

class Exchange {
 public:
  /// With two halves to write in turn, one barrier serves each `publish`.
  Exchange(ir::Builder& kernel, const Tiling& tiling, const Traffic& traffic, bool has_two_halves);

  /// Where one of this thread's cells is in the tile.
  Place place_of(std::int64_t cell) const;

  /// Calls must alternate between even and odd turns, or have a barrier between them if `has_two_halves`.
  void publish(const std::set<Cell>& passed, const Registers& registers, ir::Value turn);
  bool has_two_halves() const { return has_two_halves_; }

  /// The same a value at a time, with the caller's own barriers.
  void make_room(const std::set<Cell>& passed, ir::Value half);
  void send(const Cell& cell, ir::Value value) const;

  /// From this thread's registers, or from what was last published.
  ir::Value read(const Registers& registers, std::int64_t cell, const Read& read, std::int64_t age = 0) const;

 private:
  ir::Builder& kernel_;
  Tiling tiling_;
  Traffic traffic_;
  bool has_two_halves_;
  ir::BufferId buffer_ = 0;
  ir::Value thread_;
  Place corner_;
  std::map<Cell, ir::Value> starts_;
};

/// For a tile that is held whole.
Traffic block_traffic(const Stencil& stencil, const Tiling& tiling);

/// With `count` steps as one in each form, which is how a streamed tile takes them.
Stencil in_steps(Stencil stencil, std::size_t fields, std::int64_t count);
std::size_t stream_local_bytes(const Stencil& steps, const Tiling& tiling);

/// A streamed tile's one plane or row. Any other tile is left as it is.
Tiling cross_section(Tiling tiling);
/// How much each cell of that holds, at most.
std::size_t stream_bytes(const Phases& phases, const Tiling& tiling);

}  // namespace separatrix::plan
