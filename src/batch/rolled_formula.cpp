#include "batch/rolled_formula.hpp"

#include <algorithm>
#include <array>

#include "batch/protocol.hpp"
#include "batch/routines.hpp"
#include "ir/notation.hpp"
#include "plan/word.hpp"

namespace separatrix::ode {
namespace {

/// Which of a formula's lists an input is in. A loop can step through any one of them but the last.
enum class InputList : std::uint8_t { State, Auxiliary, Scalars, Numbers, Arrays };

InputList list_of_input(const ArgumentCounts& takes, std::size_t input, const array::Trace& trace) {
  if (input < takes.state) return InputList::State;
  if (input < takes.state + takes.auxiliary) return InputList::Auxiliary;
  if (input < takes.size()) return InputList::Scalars;
  const bool is_number = trace.leaves()[input - takes.size()].term->kind == detail::TermNode::Kind::Scalar;
  return is_number ? InputList::Numbers : InputList::Arrays;
}

/// Numbers the nodes alike if they are the same tree of operations, on inputs from the same lists.
std::vector<std::size_t> number_by_tree(const Formula& formula, const array::Trace& trace) {
  std::map<std::array<std::size_t, 6>, std::size_t> known;
  std::vector<std::size_t> numbers;
  for (const ir::Node& node : formula.graph.nodes) {
    std::array<std::size_t, 6> tree = {static_cast<std::size_t>(node.op), static_cast<std::size_t>(node.type),
                                       node.payload};
    for (std::size_t k = 0; k < node.operands().size(); ++k) tree.at(3 + k) = numbers[node.slots.at(k)];
    if (node.op == ir::Op::Input) {
      const InputList list = list_of_input(formula.takes, node.payload, trace);
      tree[2] = list == InputList::Arrays ? node.payload : 0;
      tree[3] = static_cast<std::size_t>(list);
    }
    numbers.push_back(known.try_emplace(tree, known.size()).first->second);
  }
  return numbers;
}

bool is_one_node(const std::vector<ir::Id>& pack) {
  return std::ranges::count(pack, pack.front()) == std::ssize(pack);
}

std::vector<ir::Id> operands_in(const ir::Graph& graph, std::vector<ir::Id> pack, std::size_t which) {
  for (ir::Id& id : pack) id = graph[id].slots.at(which);
  return pack;
}

}  // namespace

std::optional<RolledFormula> RolledFormula::of(const Formula& formula, std::size_t results,
                                               const array::Trace& trace) {
  constexpr std::size_t fewest_results = 16;
  constexpr std::size_t fewest_trips = 4;
  const ir::Graph& graph = formula.graph;
  const auto reads_memory = [](const ir::Node& node) { return reads_history(node.op); };
  if (results < fewest_results || graph.regions.size() > 1 || std::ranges::any_of(graph.nodes, reads_memory))
    return std::nullopt;

  const std::vector<std::size_t> trees = number_by_tree(formula, trace);
  std::map<std::size_t, std::vector<std::size_t>> families;
  for (std::size_t k = 0; k < results; ++k) families[trees[graph.outputs[k]]].push_back(k);

  const std::size_t size = dependencies_of(graph, graph.outputs).size() + results;
  // Neighbours in a stencil each compute again what they share.
  const std::size_t most_work = 3 * size;
  constexpr std::size_t longest_code = 3000;
  RolledFormula rolled(formula, results);
  for (const auto& [tree, family] : families) {
    if (family.size() < fewest_trips) {
      for (const std::size_t k : family) {
        rolled.singles_.push_back(k);
        rolled.before_loops_.push_back(graph.outputs[k]);
      }
      continue;
    }
    Loop& loop = rolled.loops_[family.size()];
    loop.families.push_back(family);
    if (!rolled.add_packs(loop, rolled.pack_of(family), most_work / family.size())) return std::nullopt;
  }
  rolled.before_loops_ = dependencies_of(graph, rolled.before_loops_);

  const auto is_operation = [&](ir::Id id) { return is_pure(graph[id].op); };
  std::size_t code = rolled.singles_.size() +
                     static_cast<std::size_t>(std::ranges::count_if(rolled.before_loops_, is_operation));
  std::size_t work = code;
  for (const auto& [trips, loop] : rolled.loops_) {
    code += loop.packs.size() + loop.families.size();
    work += trips * loop.packs.size();
  }
  if (work > most_work || code > std::min(size / 4, longest_code)) return std::nullopt;
  return rolled;
}

RolledFormula::Pack RolledFormula::pack_of(const std::vector<std::size_t>& family) const {
  Pack pack;
  for (const std::size_t k : family) pack.push_back(formula_.graph.outputs[k]);
  return pack;
}

bool RolledFormula::add_packs(Loop& loop, Pack root, std::size_t most) {
  const ir::Graph& graph = formula_.graph;
  std::vector<Pack> pending = {std::move(root)};
  while (!pending.empty() && loop.packs.size() <= most) {
    const Pack pack = std::move(pending.back());
    pending.pop_back();
    if (is_one_node(pack)) {
      before_loops_.push_back(pack.front());
    } else if (loop.packs.insert(pack).second) {
      for (std::size_t k = 0; k < graph[pack.front()].operands().size(); ++k)
        pending.push_back(operands_in(graph, pack, k));
    }
  }
  return pending.empty();
}

class RolledFormula::Writer {
 public:
  Writer(const RolledFormula& rolled, const RoutineFrame& frame, const array::LeafParameters& leaves,
         Value member)
      : rolled_(rolled),
        graph_(rolled.formula_.graph),
        takes_(rolled.formula_.takes),
        frame_(frame),
        scratch_(frame.scratch),
        leaves_(leaves),
        member_(member),
        rule_(reading_tables(rolled.formula_, leaves, no_memory_)),
        once_(graph_.nodes.size()) {}

  // Every lane of a team computes what comes before the loops.
  void write() {
    for (const ir::Id id : rolled_.before_loops_) once_[id] = compute_once(graph_[id]);
    const Value results = frame_.arguments[2];
    if (!rolled_.singles_.empty()) {
      scratch_.write([&] {
        for (const std::size_t k : rolled_.singles_) scratch_.store(results + k, once_[graph_.outputs[k]]);
      });
    }
    for (const auto& [trips, loop] : rolled_.loops_) write_loop(trips, loop);
  }

 private:
  /// The row of an argument, less its position among the arguments.
  Value row_offset(std::size_t input) const {
    if (input < takes_.state) return frame_.arguments[0];
    if (input < takes_.state + takes_.auxiliary) return frame_.arguments[1] - takes_.state;
    return frame_.arguments[2] + rolled_.results_ - (takes_.state + takes_.auxiliary);
  }

  Value compute_once(const ir::Node& node) const {
    if (node.op == ir::Op::Constant) return scratch_.builder().bits(node.type, node.payload);
    if (node.op == ir::Op::Input && node.payload < takes_.size())
      return scratch_.load(row_offset(node.payload) + node.payload);
    if (node.op == ir::Op::Input) return leaves_.at(node.payload - takes_.size(), member_);
    Values operands;
    for (const ir::Id operand : node.operands()) operands.push_back(once_[operand]);
    return rule_(node, operands);
  }

  /// One of some numbers in each trip. They come from a table unless they are evenly spaced.
  Value number_in_trip(const std::vector<std::size_t>& numbers, Value trip) const {
    const auto spacing = static_cast<std::int64_t>(numbers[1] - numbers[0]);
    const auto is_uneven = [&](std::size_t a, std::size_t b) {
      return static_cast<std::int64_t>(b - a) != spacing;
    };
    if (std::ranges::adjacent_find(numbers, is_uneven) == numbers.end()) return trip * spacing + numbers[0];
    const std::size_t first = frame_.table.append({numbers.begin(), numbers.end()});
    return cast(frame_.table.load(cast(trip, ir::Type::I64) + first), trip.type());
  }

  Value load_inputs(const Pack& pack, Value trip) const {
    std::vector<std::size_t> inputs;
    for (const ir::Id id : pack) inputs.push_back(graph_[id].payload);
    const Value input = number_in_trip(inputs, trip);
    if (inputs.front() < takes_.size()) return scratch_.load(row_offset(inputs.front()) + input);
    const Value word = cast(input, ir::Type::I64) - takes_.size() + std::size_t{protocol::TableHeader};
    return plan::from_word(frame_.table.load(word), graph_[pack.front()].type);
  }

  /// One result for each family.
  Values compute_trip(const Loop& loop, Value trip) const {
    std::map<Pack, Value> values;
    const auto value_of = [&](const Pack& pack) {
      return is_one_node(pack) ? once_[pack.front()] : values.at(pack);
    };
    for (const Pack& pack : loop.packs) {
      const ir::Node& node = graph_[pack.front()];
      Values operands;
      for (std::size_t k = 0; k < node.operands().size(); ++k)
        operands.push_back(value_of(operands_in(graph_, pack, k)));
      values[pack] = node.op == ir::Op::Input ? load_inputs(pack, trip) : rule_(node, operands);
    }
    Values results;
    for (const std::vector<std::size_t>& family : loop.families)
      results.push_back(value_of(rolled_.pack_of(family)));
    return results;
  }

  void store_trip(const Loop& loop, Value trip, const Values& results) const {
    for (std::size_t k = 0; k < results.size(); ++k)
      scratch_.store(frame_.arguments[2] + number_in_trip(loop.families[k], trip), results[k]);
  }

  // Members that share a block have few other warps to hide their latency, so a lane overlaps short trips.
  void write_loop(std::size_t trips, const Loop& loop) const {
    constexpr std::size_t longest_unrolled = 200;
    const std::size_t lanes = scratch_.lanes();
    const std::size_t passes = (trips + lanes - 1) / lanes;
    if (scratch_.members_in_block() == 1 || passes * loop.packs.size() > longest_unrolled) {
      scratch_.spread(like(frame_.arguments[2], trips),
                      [&](Value trip) { store_trip(loop, trip, compute_trip(loop, trip)); });
      return;
    }
    scratch_.spread_once([&] {
      std::vector<Values> results;
      const Value last = scratch_.lane() + (passes - 1) * lanes;
      while (results.size() + 1 < passes)
        results.push_back(compute_trip(loop, scratch_.lane() + results.size() * lanes));
      results.push_back(compute_trip(loop, at_most(last, trips - 1)));
      for (std::size_t pass = 0; pass + 1 < passes; ++pass)
        store_trip(loop, scratch_.lane() + pass * lanes, results[pass]);
      scratch_.builder().when(last < trips, [&] { store_trip(loop, last, results.back()); });
    });
  }

  const RolledFormula& rolled_;
  const ir::Graph& graph_;
  ArgumentCounts takes_;
  const RoutineFrame& frame_;
  const Scratch& scratch_;
  const array::LeafParameters& leaves_;
  Value member_;
  std::optional<FormulaMemory> no_memory_;
  ir::Rule rule_;
  /// By node.
  Values once_;
};

void RolledFormula::write(const RoutineFrame& frame, const array::LeafParameters& leaves,
                          Value member) const {
  Writer(*this, frame, leaves, member).write();
}

}  // namespace separatrix::ode
