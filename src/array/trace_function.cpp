// Copies a trace's steps into a graph.
#include <map>

#include "array/trace.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::array {
namespace {

using ir::Value;
using ir::Values;
using Step = Trace::Step;

class Player {
 public:
  explicit Player(std::span<const Step> steps) : steps_(steps), values_(steps.size()) {}

  ir::Graph play() {
    Values outputs;
    while (next_ < steps_.size()) outputs.push_back(play_until(Step::Kind::Output));
    return builder_.finish(outputs);
  }

 private:
  /// Returns the operand of the step that it stops at.
  Value play_until(Step::Kind last) {
    while (steps_[next_].kind != last) play_step();
    return values_[steps_[next_++].operands[0]];
  }

  void play_step() {
    const std::size_t id = next_++;
    const Step& step = steps_[id];
    switch (step.kind) {
      case Step::Kind::Domain: break;
      case Step::Kind::Literal: values_[id] = builder_.bits(step.type, step.payload); break;
      case Step::Kind::Input: values_[id] = builder_.input(step.type); break;
      case Step::Kind::Result: values_[id] = results_.at(step.operands[0]).at(step.payload); break;
      case Step::Kind::Operation: {
        Values operands;
        for (int i = 0; i < describe(step.op).arity; ++i) operands.push_back(values_[step.operands.at(i)]);
        values_[id] = ir::copy_node({.op = step.op, .type = step.type, .payload = step.payload}, operands);
        break;
      }
      default: play_region(step);
    }
  }

  void play_region(const Step& opening) {
    const std::size_t first_carry = next_;
    Values initial;
    while (initial.size() < opening.payload) initial.push_back(values_[steps_[next_++].operands[0]]);
    const auto condition = [&](const Values& carried) {
      for (std::size_t i = 0; i < carried.size(); ++i) values_[first_carry + i] = carried[i];
      return play_until(Step::Kind::While);
    };
    const auto body = [&](auto&&...) {
      Values updates;
      while (updates.size() < initial.size()) updates.push_back(play_until(Step::Kind::Update));
      return updates;
    };
    Values results = opening.kind == Step::Kind::Loop
                         ? builder_.loop(initial, condition, body)
                         : builder_.branch(values_[opening.operands[0]], initial, body);
    results_[next_++] = std::move(results);
  }

  std::span<const Step> steps_;
  ir::Builder builder_{"traced"};
  Values values_;
  /// By the step that ends the region.
  std::map<std::size_t, Values> results_;
  std::size_t next_ = 0;
};

}  // namespace

ir::Graph Trace::function() const { return Player(steps_).play(); }

plan::ArrayGraph Trace::array_graph() const {
  const ir::Graph as_written = function();
  plan::ArrayGraph graph = {
      rewrite(form_fmas(as_written, as_written.inputs.size())), {}, {plan::Domain()}, {}};
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::Input)
      graph.sources.push_back(std::bit_cast<plan::Source>(static_cast<std::uint32_t>(step.payload)));
    if (step.kind == Step::Kind::Domain)
      graph.domains.push_back(std::bit_cast<plan::Domain>(static_cast<std::uint16_t>(step.payload)));
    if (step.kind == Step::Kind::Output)
      graph.output_domains.push_back(static_cast<ir::DomainId>(step.payload));
  }
  return graph;
}

}  // namespace separatrix::array
