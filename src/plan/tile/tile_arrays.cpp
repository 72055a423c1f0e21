#include "plan/tile/tile_arrays.hpp"

#include <algorithm>

#include "plan/array_graph.hpp"

namespace separatrix::plan {

using namespace ir;

TileArrays::TileArrays(const Phases& phases, std::size_t fields) {
  std::map<Id, std::size_t> live;
  std::vector<std::size_t> unused;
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

}  // namespace separatrix::plan
