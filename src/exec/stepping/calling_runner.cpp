#include "exec/stepping/calling_runner.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "ir/evaluate.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"
#include "plan/stencil_form/step_key.hpp"
#include "plan/tile/costs.hpp"

namespace separatrix::exec {
namespace {

using ir::Id;

// Passing a result through memory takes about as long as this many additions.
constexpr int work_of_a_result = 64;

/// What a call costs, and what it reads.
struct CallCost {
  int work = 0;
  bool has_shifts = false;
  bool has_reductions = false;
};

CallCost cost_of_call(const InlinedCall& call) {
  CallCost cost;
  for (const Id id : dependencies_of(*call.function, call.function->outputs)) {
    const ir::Op op = (*call.function)[id].op;
    cost.work += describe(op).cost;
    cost.has_shifts = cost.has_shifts || op == ir::Op::Shift;
    cost.has_reductions = cost.has_reductions || op == ir::Op::Reduce;
  }
  return cost;
}

/// The calls that are worth making, each with only the results that the map uses. A result that is older than
/// its call, such as an argument that is passed through, does not count.
std::vector<InlinedCall> used_calls(const ir::Graph& function, const std::vector<InlinedCall>& calls) {
  std::set<Id> fresh;
  for (const InlinedCall& call : calls) {
    for (const Id id : call.results) {
      if (id >= call.first_node && !function[id].operands().empty()) fresh.insert(id);
    }
  }
  // The nodes that are needed outside the calls, up to the results of those.
  std::set<Id> used;
  const auto use = [&](std::vector<Id> pending) {
    while (!pending.empty()) {
      const Id id = pending.back();
      pending.pop_back();
      if (!used.insert(id).second || fresh.contains(id)) continue;
      pending.insert(pending.end(), function[id].operands().begin(), function[id].operands().end());
    }
  };
  use(function.outputs);
  std::vector<InlinedCall> kept;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    ir::Graph part = *call->function;
    part.outputs.clear();
    std::vector<Id> results;
    for (std::size_t k = 0; k < call->results.size(); ++k) {
      const Id id = call->results[k];
      if (id < call->first_node || !fresh.contains(id) || !used.contains(id)) continue;
      part.outputs.push_back(call->function->outputs[k]);
      results.push_back(id);
    }
    if (results.empty()) continue;
    InlinedCall needed = {std::make_shared<const ir::Graph>(rewrite(part)), call->arguments, results,
                          call->first_node};
    if (cost_of_call(needed).work >= work_of_a_result * std::ssize(results)) {
      use(call->arguments);
      kept.push_back(std::move(needed));
      continue;
    }
    for (const Id id : results) {
      fresh.erase(id);
      used.erase(id);
    }
    use(results);
  }
  return {kept.rbegin(), kept.rend()};
}

/// How much repeated work is worth compiling. Calls pass each stage through memory, which loses time in
/// proportion to the state once that has outgrown the caches.
double most_inlined_work(const plan::StepMap& map, const std::vector<Shape>& shapes,
                         const plan::Target& target) {
  // Compilers take about a second for this much.
  constexpr double work_in_a_second = 2500;
  constexpr double most_seconds = 4;
  std::size_t site_bytes = 0;
  for (std::size_t field = 0; field < map.fields; ++field)
    site_bytes += size_of(map.graph.function.inputs[field]);
  const auto state_bytes = static_cast<double>(site_bytes * shapes[map.domain()].size());
  return work_in_a_second * std::min(1 + state_bytes / target.cpu_costs->shared_cache_bytes, most_seconds);
}

/// Empty unless calls repay their traffic.
std::vector<InlinedCall> calls_worth_making(const plan::StepMap& map, const std::vector<Shape>& shapes,
                                            const plan::Target& target,
                                            const std::vector<InlinedCall>& calls) {
  const auto is_long = [](const InlinedCall& call) { return cost_of_call(call).work >= work_of_a_result; };
  if (std::ranges::count_if(calls, is_long) < 2) return {};
  std::vector<InlinedCall> used = used_calls(map.graph.function, calls);
  int repeated_work = 0;
  bool is_stencil_after_reductions = false;
  std::set<std::string> seen;
  for (const InlinedCall& call : used) {
    const CallCost cost = cost_of_call(call);
    if (!seen.insert(fingerprint(*call.function)).second) repeated_work += cost.work;
    is_stencil_after_reductions = is_stencil_after_reductions || (cost.has_shifts && cost.has_reductions);
  }
  // Reductions between the stages rule out tiles, unless each stage is a map of its own.
  const bool gains = repeated_work > most_inlined_work(map, shapes, target) ||
                     (is_stencil_after_reductions && repeated_work > 0);
  if (!gains) used.clear();
  return used;
}

}  // namespace

/// Makes the pieces and the functions.
class CallingRunner::Cutter {
 public:
  Cutter(Context& context, const plan::StepMap& map, const std::vector<Shape>& shapes)
      : context_(context), map_(map), function_(map.graph.function), shapes_(shapes) {
    for (const ir::Node& node : function_.nodes) {
      const bool is_input = node.op == ir::Op::Input;
      const bool is_simple = is_input ? map.graph.sources[node.payload].kind == plan::Source::Kind::Scalar
                                      : node.op == ir::Op::Constant || is_primitive(node.op);
      is_scalar_.push_back(
          is_simple && std::ranges::all_of(node.operands(), [&](Id operand) { return is_scalar_[operand]; }));
    }
  }

  /// The host computes the nodes that are scalars, unless `are_outputs`.
  Piece piece(const std::vector<Id>& nodes, bool are_outputs) const {
    Piece piece;
    std::vector<Id> arrays, scalars;
    for (const Id id : nodes) {
      const ir::Node& node = function_[id];
      const bool is_array =
          node.op == ir::Op::Input && map_.graph.sources[node.payload].kind == plan::Source::Kind::Array;
      if (is_scalar_[id] && !are_outputs) {
        piece.places.emplace_back(false, scalars.size());
        scalars.push_back(id);
      } else if (is_array && !are_outputs && node.payload < map_.fields) {
        piece.places.emplace_back(true, node.payload);
      } else {
        piece.places.emplace_back(true, function_.inputs.size() + results_.size() + arrays.size());
        arrays.push_back(id);
      }
    }
    piece.scalars = graph_of(scalars).function;
    if (arrays.empty()) return piece;
    const plan::ArrayGraph graph = graph_of(arrays);
    piece.arrays.emplace(context_, graph, shapes_);
    const std::vector<bool> is_read = inputs_read(graph.function, graph.function.outputs);
    for (std::size_t slot = function_.inputs.size(); slot < is_read.size(); ++slot) {
      if (is_read[slot]) piece.reads.push_back(slot);
    }
    return piece;
  }

  /// The function as a map with no fields. Its inputs are the step's number, the arguments and the constants.
  plan::StepMap map_of(const InlinedCall& call, std::size_t first_constant) const {
    plan::StepMap map = {{{}, {{}}, map_.graph.domains, {}}, 0, false};
    for (const Id id : call.arguments)
      map.graph.sources.push_back(is_scalar_[id] ? plan::Source() : on_grid());
    map.graph.sources.insert(map.graph.sources.end(),
                             map_.graph.sources.begin() + static_cast<std::ptrdiff_t>(first_constant),
                             map_.graph.sources.end());
    ir::Builder builder("rates");
    builder.input(ir::Type::I64);
    ir::Values inputs;
    for (const ir::Type type : call.function->inputs) inputs.push_back(builder.input(type));
    map.graph.function =
        builder.finish(inline_graph(builder, *call.function, inputs, call.function->outputs));
    map.graph.output_domains.assign(call.results.size(), map_.domain());
    return map;
  }

  void add_results(const InlinedCall& call) {
    results_.insert(results_.end(), call.results.begin(), call.results.end());
  }

 private:
  plan::Source on_grid() const { return {plan::Source::Kind::Array, 1, map_.domain()}; }

  /// Its inputs are the map's, and then the results so far.
  plan::ArrayGraph graph_of(const std::vector<Id>& nodes) const {
    plan::ArrayGraph graph = {{}, map_.graph.sources, map_.graph.domains, {}};
    ir::Builder builder("stage");
    ir::Values inputs;
    for (const ir::Type type : function_.inputs) inputs.push_back(builder.input(type));
    std::map<Id, ir::Value> known;
    for (const Id id : results_) {
      known[id] = builder.input(function_[id].type);
      graph.sources.push_back(on_grid());
    }
    const ir::Boundary boundary = {
        [&](Id id) { return function_[id].op == ir::Op::Input || known.contains(id); },
        [&](Id id) { return known.contains(id) ? known.at(id) : inputs[function_[id].payload]; }};
    graph.function = builder.finish(inline_part(builder, function_, nodes, boundary, ir::copy_node));
    graph.output_domains.assign(nodes.size(), map_.domain());
    return graph;
  }

  Context& context_;
  const plan::StepMap& map_;
  const ir::Graph& function_;
  const std::vector<Shape>& shapes_;
  std::vector<bool> is_scalar_;
  std::vector<Id> results_;
};

std::unique_ptr<CallingRunner> CallingRunner::make(Context& context, const plan::StepMap& map,
                                                   const std::vector<Shape>& shapes,
                                                   const std::vector<Operand>& inputs,
                                                   std::size_t first_constant,
                                                   const std::vector<InlinedCall>& calls) {
  if (is_interpreter(context) || calls.size() < 2) return nullptr;
  const auto choose = [&] { return calls_worth_making(map, shapes, context.target(), calls); };
  const std::string key = fmt::format("{} {}", step_key(map, shapes, {}), first_constant);
  const auto chosen = context.caches().calls.get(key, choose);
  if (chosen->empty()) return nullptr;
  return std::make_unique<CallingRunner>(context, map, shapes, inputs, first_constant, *chosen);
}

CallingRunner::CallingRunner(Context& context, const plan::StepMap& map, const std::vector<Shape>& shapes,
                             const std::vector<Operand>& inputs, std::size_t first_constant,
                             const std::vector<InlinedCall>& calls)
    : fields_(map.fields) {
  Cutter cutter(context, map, shapes);
  for (const InlinedCall& call : calls) {
    plan::StepMap called = cutter.map_of(call, first_constant);
    std::string key = fmt::format("{} {}", fingerprint(called.graph.function), called.graph.function.outputs);
    for (const plan::Source& source : called.graph.sources) key += static_cast<char>(source.kind);
    std::unique_ptr<StepProgram>& function = functions_[key];
    if (!function) {
      std::vector<Operand> operands(1 + call.arguments.size());
      operands.insert(operands.end(), inputs.begin() + static_cast<std::ptrdiff_t>(first_constant),
                      inputs.end());
      function = std::make_unique<StepProgram>(context, std::move(called), shapes, operands,
                                               1 + call.arguments.size());
    }
    pieces_.push_back(cutter.piece(call.arguments, false));
    pieces_.back().passed_to = function.get();
    cutter.add_results(call);
  }
  pieces_.push_back(cutter.piece(map.graph.function.outputs, true));
  std::set<std::size_t> read_later;
  for (auto piece = pieces_.rbegin(); piece != pieces_.rend(); ++piece) {
    for (const std::size_t slot : piece->reads) {
      if (read_later.insert(slot).second) piece->last_reads.push_back(slot);
    }
  }
}

std::vector<Operand> CallingRunner::run(const Piece& piece, std::vector<Operand>& slots) {
  const std::vector<ir::Bits> values = values_of_operands(slots);
  const std::vector<ir::Bits> scalars = evaluate(piece.scalars, values);
  if (piece.arrays) piece.arrays->run(slots);
  std::vector<Operand> nodes;
  for (const auto& [is_array, place] : piece.places)
    nodes.push_back(is_array ? slots[place] : Operand{nullptr, scalars[place]});
  slots.resize(values.size());
  for (const std::size_t slot : piece.last_reads) slots[slot] = {};
  return nodes;
}

std::vector<Operand> CallingRunner::advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                                            std::int64_t first_step, std::int64_t count) {
  for (std::int64_t step = first_step; step < first_step + count; ++step) {
    std::vector<Operand> slots = inputs;
    std::move(fields.begin(), fields.begin() + static_cast<std::ptrdiff_t>(fields_), slots.begin());
    slots[fields_].value = ir::to_bits(step);
    for (const Piece& piece : pieces_) {
      fields.clear();
      fields = run(piece, slots);
      if (piece.passed_to == nullptr) continue;
      // The step's number comes before the arguments.
      fields.emplace(fields.begin());
      for (Operand& result : piece.passed_to->advance(fields, {}, step, 1))
        slots.push_back(std::move(result));
    }
  }
  for (const Piece& piece : pieces_) {
    if (piece.arrays) piece.arrays->report();
  }
  return fields;
}

}  // namespace separatrix::exec
