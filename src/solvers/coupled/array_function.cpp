#include "solvers/coupled/array_function.hpp"

#include "array/evaluate.hpp"
#include "exec/stepping/calling_runner.hpp"

namespace separatrix::ode {
namespace {

/// A coupled system as a method sees it, at one site.
class SiteEvaluator final : public Evaluator {
 public:
  SiteEvaluator(Space& space, const CoupledProblem& problem, Values leaves, Value step, AtZero at_zero)
      : Evaluator(space, problem.equations),
        problem_(problem),
        leaves_(std::move(leaves)),
        step_(step),
        holds_at_zero_(at_zero == AtZero::Held && problem.method.is_adaptive()) {}

  NoiseKey noise_key() override {
    const Vector constants = call(equations().constants(layout().driver_constants));
    return {.seed = constants[NoiseSeed], .step = step_, .stream = constants[NoiseSite]};
  }

  const std::vector<exec::InlinedCall>& calls() const { return calls_; }

 private:
  static std::vector<ir::Id> ids_of(const Values& values) {
    std::vector<ir::Id> ids;
    for (const Value value : values) ids.push_back(value.id());
    return ids;
  }

  Vector write_call(const Formula& formula, const Vector& state, const Vector& auxiliary,
                    const Values& scalars) override {
    Values arguments = argument_list(formula, state, auxiliary, scalars);
    // A stage may dip below zero, where the system need not be defined.
    for (std::size_t field = 0; field < formula.takes.state; ++field) {
      if (problem_.is_non_negative(field)) arguments[field] = at_least(arguments[field], 0);
    }
    const auto first_node = static_cast<ir::Id>(space().builder().graph().nodes.size());
    Values results = formula.inline_into(space().builder(), arguments, leaves_, ir::copy_node);
    calls_.push_back(
        {std::make_shared<const ir::Graph>(formula.graph), ids_of(arguments), ids_of(results), first_node});
    if (&formula == &equations().rates() && holds_at_zero_) hold_at_zero(arguments, results);
    return results;
  }

  void hold_at_zero(const Values& x, Values& rates) const {
    for (const std::size_t field : problem_.settings.non_negative) {
      const Value falls = problem_.direction() > 0 ? rates[field] < 0 : rates[field] > 0;
      rates[field] = select((x[field] == 0) & falls, 0, rates[field]);
    }
  }

  const CoupledProblem& problem_;
  Values leaves_;
  Value step_;
  bool holds_at_zero_;
  std::vector<exec::InlinedCall> calls_;
};

/// It fills in `operands`, with one for each input.
std::unique_ptr<exec::StepRunner> make_runner(const CoupledProblem& problem, ArrayFunction::Arity arity,
                                              const ArrayFunction::Write& write, AtZero at_zero,
                                              std::vector<exec::Operand>& operands) {
  const plan::ArrayGraph system = problem.trace.array_graph();
  const plan::Source field_source = system.sources[0];
  const plan::Source scalar_source = {};
  ir::Builder builder("step");
  plan::StepMap map = {.graph = {{}, {}, system.domains, {}},
                       .fields = arity.updated_vectors * problem.field_count(),
                       .is_repeated = arity.is_repeated};
  const auto add_input = [&](ir::Type type, plan::Source source) {
    map.graph.sources.push_back(source);
    return builder.input(type);
  };

  ArrayFunction::Arguments arguments;
  const auto add_vectors = [&](std::size_t count) {
    for (std::size_t k = 0; k < count; ++k) {
      Values fields;
      while (fields.size() < problem.field_count()) fields.push_back(add_input(problem.type, field_source));
      arguments.vectors.emplace_back(std::move(fields));
    }
  };
  add_vectors(arity.updated_vectors);
  arguments.step = add_input(ir::Type::I64, scalar_source);
  while (arguments.scalars.size() < arity.scalars)
    arguments.scalars.push_back(add_input(problem.type, scalar_source));
  add_vectors(arity.other_vectors);

  const std::size_t first_leaf = map.graph.sources.size();
  operands.resize(first_leaf);
  const std::vector<exec::Operand> system_operands = array::operands_of(problem.trace);
  Values leaves;
  for (std::size_t i = problem.trace.placeholder_count(); i < system_operands.size(); ++i) {
    leaves.push_back(add_input(system.function.inputs[i], system.sources[i]));
    operands.push_back(system_operands[i]);
  }

  RegisterSpace space(builder, problem.type);
  SiteEvaluator evaluator(space, problem, leaves, arguments.step, at_zero);
  map.graph.function = builder.finish(write(evaluator, arguments));
  map.graph.output_domains.assign(map.graph.function.outputs.size(), field_source.domain);
  exec::Context& context = *problem.extent.context;
  const std::vector<Shape>& shapes = problem.trace.shapes();
  if (auto calling = exec::CallingRunner::make(context, map, shapes, operands, first_leaf, evaluator.calls()))
    return calling;
  return std::make_unique<exec::StepProgram>(context, std::move(map), shapes, operands, first_leaf);
}

}  // namespace

ArrayFunction::ArrayFunction(const CoupledProblem& problem, Arity arity, const Write& write, AtZero at_zero)
    : type_(problem.type),
      updated_arrays_(arity.updated_vectors * problem.field_count()),
      first_scalar_(updated_arrays_ + 1),
      first_other_array_(first_scalar_ + arity.scalars),
      runner_(make_runner(problem, arity, write, at_zero, inputs_)) {}

void ArrayFunction::set_scalar(std::size_t which, double value) {
  inputs_[first_scalar_ + which].value = encode(type_, value);
}

Fields ArrayFunction::apply(Fields arrays, std::int64_t first_step, std::int64_t count) {
  const std::span others = std::span(inputs_).subspan(first_other_array_, arrays.size() - updated_arrays_);
  std::ranges::move(std::span(arrays).subspan(updated_arrays_), others.begin());
  arrays.resize(updated_arrays_);
  Fields results = runner_->advance(inputs_, std::move(arrays), first_step, count);
  std::ranges::fill(others, exec::Operand());
  return results;
}

Values without_negatives(const CoupledProblem& problem, const Vector& x) {
  Values fields = x.elements();
  for (const std::size_t field : problem.settings.non_negative) fields[field] = at_least(fields[field], 0);
  return fields;
}

ArrayFunction rates_function(const CoupledProblem& problem, AtZero at_zero) {
  return {problem,
          {.updated_vectors = 1, .scalars = 1},
          [](Evaluator& system, const ArrayFunction::Arguments& given) {
            return system.rates(given.vectors[0], given.scalars[0]).elements();
          },
          at_zero};
}

}  // namespace separatrix::ode
