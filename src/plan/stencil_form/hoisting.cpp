#include "plan/stencil_form/hoisting.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/notation.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::plan {
namespace {

using namespace ir;

Values same_inputs(StepWriter& writer, const KnownStep& step) {
  Values inputs;
  while (inputs.size() < step.map.graph.sources.size()) inputs.push_back(writer.same_input(inputs.size()));
  return inputs;
}

/// Has a prologue compute the `chosen` nodes. One that is a single number is then read as a table.
RewrittenStep hoisted(const KnownStep& step, const std::vector<NodeFacts>& facts,
                      const std::set<Id>& chosen) {
  const Graph& function = step.map.graph.function;
  ArrayGraph prologue = step.map.graph;
  prologue.function.outputs.assign(chosen.begin(), chosen.end());
  prologue.function = rewrite(prologue.function);
  prologue.output_domains.clear();

  StepWriter writer(step);
  Builder& builder = writer.builder();
  const Values inputs = same_inputs(writer, step);
  std::map<Id, Value> loaded;
  for (const Id id : chosen) {
    const DomainId domain = facts[id].domain;
    const auto slot = static_cast<Slot>(inputs.size() + prologue.output_domains.size());
    prologue.output_domains.push_back(domain);
    Value value = writer.input(stored_type(function[id].type), {Source::Kind::Array, 0, domain}, {slot});
    if (domain == uniform_domain) {
      value = builder.non_local(Op::At, std::array{value, builder.constant(Type::I64, 0)},
                                NonLocalAccess{.lookup = Lookup::Trusted});
    }
    loaded[id] = function[id].type == Type::Bool ? converted(value, Type::Bool) : value;
  }
  const Boundary boundary = {
      [&](Id id) { return function[id].op == Op::Input || chosen.contains(id); },
      [&](Id id) { return chosen.contains(id) ? loaded.at(id) : inputs[function[id].payload]; }};
  RewrittenStep rewritten =
      writer.finish(inline_part(builder, function, function.outputs, boundary, copy_node), step.map.domain());
  rewritten.prologue = std::move(prologue);
  return rewritten;
}

/// Whether it is better to load a constant array than to compute it in every stage.
bool is_worth_storing(const KnownStep& step, const std::vector<NodeFacts>& facts, Id root) {
  // A load from memory takes about as long as this many additions.
  constexpr int work_of_a_load = 16;
  const Graph& function = step.map.graph.function;
  if (function[root].operands().empty() && facts[root].domain == uniform_domain) return false;
  int work = 0;
  std::size_t bytes_read = 0;
  for (const Id id : dependencies_of(function, std::array{root})) {
    const Node& node = function[id];
    if (node.op == Op::At || node.op == Op::Reduce) return true;
    if (facts[id].domain == uniform_domain) continue;
    work += describe(node.op).cost;
    if (node.op != Op::Input) continue;
    const Source::Kind kind = step.map.graph.sources[node.payload].kind;
    if (kind == Source::Kind::Coordinate) return true;
    // Tiles find a single site, such as a point source, by themselves.
    if (kind != Source::Kind::Index || function[root].op != Op::Equal) bytes_read += size_of(node.type);
  }
  // A mask takes one byte.
  const bool is_smaller = bytes_read > size_of(stored_type(function[root].type));
  return work > work_of_a_load || (is_smaller && (function[root].type == Type::Bool || bytes_read > 16));
}

/// Whether the node looks up an array that is an input and no field.
bool reads_a_table(const KnownStep& step, const Node& node) {
  if (node.op != Op::At || NonLocalAccess::from_payload(node.payload).lookup == Lookup::Checked) return false;
  const Node& subject = step.map.graph.function[node.slots[0]];
  return subject.op == Op::Input && subject.payload >= step.first_constant &&
         step.map.graph.sources[subject.payload].kind == Source::Kind::Array;
}

bool is_global_access(const KnownStep& step, const Node& node) {
  return is_non_local(node.op) && node.op != Op::Shift && !reads_a_table(step, node);
}

/// The hoisted nodes without those that only the others read.
std::set<Id> read_by_step(const Graph& function, const std::set<Id>& chosen) {
  std::set<Id> needed(function.outputs.begin(), function.outputs.end());
  std::set<Id> read;
  for (Id id = static_cast<Id>(function.nodes.size()); id-- > 0;) {
    if (!needed.contains(id)) continue;
    if (chosen.contains(id)) {
      read.insert(id);
    } else {
      needed.insert(function[id].operands().begin(), function[id].operands().end());
    }
  }
  return read;
}

}  // namespace

std::optional<RewrittenStep> with_constants_hoisted(const KnownStep& step) {
  const Graph& function = step.map.graph.function;
  std::vector<NodeFacts> facts = facts_of_nodes(step);
  // Tests of the edges stay, since the interior does without them.
  for (Id id = 0; id < function.nodes.size(); ++id) {
    const auto stays = [&](Id operand) { return !facts[operand].is_constant; };
    if (is_edge_test(function, function[id]) || std::ranges::any_of(function[id].operands(), stays))
      facts[id].is_constant = false;
  }
  std::set<Id> used(function.outputs.begin(), function.outputs.end());
  std::set<Id> chosen;
  for (Id id = 0; id < function.nodes.size(); ++id) {
    if (facts[id].is_constant) continue;
    const Node& node = function[id];
    used.insert(node.operands().begin(), node.operands().end());
    const bool has_computed_table = node.op == Op::At && facts[node.slots[0]].is_constant &&
                                    facts[node.slots[0]].domain != uniform_domain &&
                                    function[node.slots[0]].op != Op::Input;
    if (has_computed_table) chosen.insert(node.slots[0]);
  }
  for (const Region& region : std::span(function.regions).subspan(1)) {
    used.insert(region.condition);
    used.insert(region.updates.begin(), region.updates.end());
  }
  for (const Id id : used) {
    if (facts[id].is_constant && is_worth_storing(step, facts, id)) chosen.insert(id);
  }
  return chosen.empty() ? std::nullopt : std::optional(hoisted(step, facts, chosen));
}

std::optional<RewrittenStep> with_reductions_hoisted(const KnownStep& step) {
  const Graph& function = step.map.graph.function;
  const std::vector<NodeFacts> facts = facts_of_nodes(step);
  std::set<Id> chosen;
  bool has_shifts = false;
  int work = 0;
  for (const Id id : dependencies_of(function, function.outputs)) {
    const Node& node = function[id];
    has_shifts = has_shifts || node.op == Op::Shift;
    work += describe(node.op).cost;
    if (!is_global_access(step, node)) continue;
    if (facts[id].domain != uniform_domain || function.regions.size() > 1) return std::nullopt;
    chosen.insert(id);
  }
  if (chosen.empty() || !has_shifts) return std::nullopt;
  chosen = read_by_step(function, chosen);
  // What the prologue computes on the way, the step may compute again.
  int repeated = 0;
  for (const Id id : dependencies_of(function, std::vector(chosen.begin(), chosen.end()))) {
    if (facts[id].domain != uniform_domain) repeated += describe(function[id].op).cost;
  }
  return 4 * repeated > work ? std::nullopt : std::optional(hoisted(step, facts, chosen));
}

std::optional<RewrittenStep> with_tables_listed(const KnownStep& step) {
  const Graph& function = step.map.graph.function;
  const auto any_node = [&](bool (*test)(const KnownStep&, const Node&)) {
    return std::ranges::any_of(function.nodes, [&](const Node& node) { return test(step, node); });
  };
  if (!any_node(reads_a_table) || any_node(is_global_access)) return std::nullopt;

  StepWriter writer(step);
  const Values inputs = same_inputs(writer, step);
  // A table has an input of its own, since the same array may be read in place too.
  std::vector<StepMap::Table> tables;
  std::map<Id, Value> table_inputs;
  const auto rule = [&](const Node& node, std::span<const Value> operands) {
    if (node.op != Op::At) return copy_node(node, operands);
    const auto slot = static_cast<Slot>(function[node.slots[0]].payload);
    const Source& source = step.map.graph.sources[slot];
    const std::size_t size = step.shapes[source.domain].size();
    const auto [table, is_new] = table_inputs.try_emplace(node.slots[0]);
    if (is_new) {
      tables.push_back({static_cast<Slot>(writer.origins().size()), size});
      table->second = writer.input(node.type, source, {slot});
    }
    const Value position = operands[1].constant() == 0 ? operands[1] : writer.within(operands[1], size);
    return copy_node(node, std::array{table->second, position});
  };
  RewrittenStep rewritten = writer.finish(
      inline_graph(writer.builder(), function, inputs, function.outputs, rule), step.map.domain());
  rewritten.map.tables = std::move(tables);
  return rewritten;
}

}  // namespace separatrix::plan
