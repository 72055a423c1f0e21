#include "exec/stepping/staged_runner.hpp"

#include <algorithm>

#include "exec/procedure.hpp"
#include "exec/stepping/planned_graph.hpp"
#include "ir/notation.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::exec {
namespace {

using plan::ArrayGraph;

constexpr std::int64_t captured_steps = 8;
// On more elements than this, a kernel takes longer than its launch, so capturing would gain nothing.
constexpr std::size_t largest_captured = 1 << 17;

/// The map as a function from one State to the next or, with `only_copies`, the identity on a State. With
/// `counts_steps`, the step number is an array of one element, and its next value follows the fields.
ArrayGraph on_state(const plan::StepMap& map, bool counts_steps, bool only_copies) {
  ArrayGraph graph = map.graph;
  ir::Builder builder(graph.function.name);
  ir::Values inputs;
  for (const ir::Type type : graph.function.inputs) inputs.push_back(builder.input(type));
  const auto fields = static_cast<std::ptrdiff_t>(map.fields);
  ir::Values outputs = only_copies ? ir::Values(inputs.begin(), inputs.begin() + fields)
                                   : inline_graph(builder, graph.function, inputs, graph.function.outputs);
  graph.output_domains.resize(outputs.size());
  if (counts_steps) {
    graph.sources[map.fields].kind = plan::Source::Kind::Array;
    outputs.insert(outputs.begin() + fields, only_copies ? inputs[map.fields] : inputs[map.fields] + 1);
    graph.output_domains.insert(graph.output_domains.begin() + fields, ir::uniform_domain);
  }
  graph.function = builder.finish(outputs);
  return graph;
}

}  // namespace

StagedRunner::StagedRunner(Context& context, const plan::StepMap& map, std::vector<Shape> shapes)
    : context_(context),
      shapes_(std::move(shapes)),
      fields_(map.fields),
      counts_steps_(inputs_read(map.graph.function, map.graph.function.outputs)[map.fields]),
      plan_(cached_plan(context, on_state(map, counts_steps_, false))),
      copy_graph_(on_state(map, counts_steps_, true)) {
  if (plan_->has_bounds_checks) faults_ = make_faults(context, shapes_);
}

std::vector<Operand> StagedRunner::advance(const std::vector<Operand>& inputs, State state,
                                           std::int64_t first_step, std::int64_t count) {
  state.resize(fields_);
  if (counts_steps_) {
    const Memory step_number = context_.allocate(1, sizeof first_step);
    context_.backend().upload(step_number->at(), &first_step, sizeof first_step);
    state.push_back({step_number});
  }
  const auto is_small = [](const Shape& shape) { return shape.size() <= largest_captured; };
  if (count > 4 * captured_steps && is_small(shapes_[*plan_->domains[0]]) && !calls_procedure(*plan_)) {
    capture(inputs);
    copy(captured_state_, state);
    // The last step is not replayed, since its outputs must be new arrays.
    for (; count > captured_steps; count -= captured_steps) launch_graph_->replay();
    state = captured_state_;
  }
  for (; count > 0; --count) state = step(inputs, std::move(state));
  if (faults_) report_faults(context_, faults_, shapes_);
  if (counts_steps_) state.erase(state.begin() + static_cast<std::ptrdiff_t>(fields_));
  return state;
}

StagedRunner::State StagedRunner::step(const std::vector<Operand>& inputs, State state) const {
  std::vector<Operand> slots = inputs;
  std::move(state.begin(), state.begin() + std::ssize(copy_graph_.output_domains), slots.begin());
  state.clear();
  run_plan(context_, *plan_, shapes_, slots, faults_);
  const auto outputs = slots.begin() + std::ssize(inputs);
  return {outputs, outputs + static_cast<std::ptrdiff_t>(plan_->outputs)};
}

void StagedRunner::copy(const State& to, const State& from) const {
  std::vector<Operand> slots(captured_inputs_.size());
  std::copy_n(from.begin(), to.size(), slots.begin());
  slots.insert(slots.end(), to.begin(), to.end());
  run_plan(context_, *copy_plan_, shapes_, slots, nullptr, true);
}

StagedRunner::State StagedRunner::allocate_state() const {
  State state;
  for (std::size_t i = 0; i < copy_plan_->outputs; ++i)
    state.push_back({context_.allocate(shapes_[*plan_->domains[i]].size(), size_of(plan_->types[i]))});
  return state;
}

void StagedRunner::capture(const std::vector<Operand>& inputs) {
  const std::vector<ir::Bits> values = values_of_operands(inputs);
  if (launch_graph_ && values == captured_inputs_) return;
  if (!copy_plan_) copy_plan_ = cached_plan(context_, copy_graph_);
  captured_inputs_ = values;
  captured_state_ = allocate_state();
  launch_graph_ = std::make_unique<LaunchGraph>(context_, [&] {
    State state = captured_state_;
    for (std::int64_t i = 0; i < captured_steps; ++i) state = step(inputs, std::move(state));
    copy(captured_state_, state);
  });
}

}  // namespace separatrix::exec
