#pragma once

#include <map>
#include <vector>

#include "ir/builder.hpp"
#include "plan/tile/grid.hpp"

namespace separatrix::plan {

/// Finds costly values that are shifted copies of each other, in a graph with only periodic shifts, as it is
/// built.
class Sharing {
 public:
  /// Says of each input whether it differs from cell to cell.
  explicit Sharing(std::vector<bool> varying_inputs) : varying_inputs_(std::move(varying_inputs)) {}

  ir::Value shifted(ir::Value value, const Triple& move);
  /// The value, or a shift of an earlier one that equals it.
  ir::Value shared(ir::Value value);

 private:
  /// Values of one kind differ only by a shift, which is the difference of their anchors.
  struct Identity {
    std::int64_t kind;
    bool varies;
    Triple anchor = {};
  };
  Identity identity_of(ir::Value value);
  Identity identify(const ir::Graph& graph, ir::Id id);

  std::vector<bool> varying_inputs_;
  std::vector<Identity> identities_;
  std::map<std::vector<std::int64_t>, std::int64_t> kinds_;
  std::map<std::int64_t, ir::Value> first_of_kind_;
};

}  // namespace separatrix::plan
