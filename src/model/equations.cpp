#include "model/equations.hpp"

#include <algorithm>
#include <numbers>
#include <separatrix/system.hpp>

#include "array/term.hpp"
#include "base/text.hpp"
#include "model/builtins.hpp"

namespace separatrix::model {
namespace {

constexpr std::size_t deepest_calls = 64;
// Functions that call each other twice over grow exponentially when they are written out.
constexpr std::size_t longest_expansion = 1'000'000;

}  // namespace

Recorder::Recorder(const Model& model, detail::ElementType type, const Terms& parameters, LookUp look_up)
    : model_(model), type_(type), look_up_(std::move(look_up)) {
  values_["pi"] = number(std::numbers::pi);
  for (const Definition& each : model.numbers) values_[lower_case(each.name)] = number(each.value);
  for (std::size_t i = 0; const Definition& each : model.parameters)
    values_[lower_case(each.name)] = parameters.at(i++);
  define_in_order(model.derived);
}

Recorder& Recorder::move_to(const Terms& states, const Term& time) {
  values_["t"] = time;
  for (std::size_t i = 0; const Definition& state : model_.states)
    values_[lower_case(state.name)] = states.at(i++);
  for (std::size_t k = 0; const Definition& noise : model_.noises)
    values_[lower_case(noise.name)] = detail::white_noise(type_, k++);
  define_in_order(model_.fixed);
  has_fixed_ = true;
  return *this;
}

void Recorder::define_in_order(const std::vector<Definition>& definitions) {
  for (const Definition& definition : definitions)
    values_[lower_case(definition.name)] = evaluate(definition);
}

Terms Recorder::derivatives() {
  Terms terms;
  for (const Definition& state : model_.states) terms.push_back(evaluate(state));
  return terms;
}

Term Recorder::evaluate_with_aux(const Definition& definition) {
  sees_aux_ = true;
  return evaluate(definition);
}

void Recorder::apply(const Event& event, Terms& states, std::map<std::size_t, Term>& parameters) {
  for (const Definition& assignment : event.assignments) {
    const Term value = evaluate(assignment);
    const Symbol* target = model_.find(assignment.name);
    if (target != nullptr && target->role == Role::State) {
      values_[lower_case(assignment.name)] = states[target->position] = value;
    } else if (target != nullptr && target->role == Role::Parameter) {
      parameters[target->position] = value;
    } else {
      refuse_at(assignment.location, "an event can assign only to a state or a parameter, and {} is neither",
                quote(assignment.name));
    }
  }
}

// A Parameter has no known value, and yet is no placeholder, so that noise stands out.
Recorder Recorder::anywhere(const Model& model) {
  constexpr auto type = detail::ElementType::Double;
  Terms parameters;
  for (const Definition& parameter : model.parameters)
    parameters.push_back(detail::scalar(type, &parameter.value));
  Recorder recorder(model, type, parameters);
  for (const auto& [state, initial] : model.initial_formulas) recorder.evaluate(initial);
  const Term unknown = detail::parameter(recorder.number(0));
  recorder.move_to(Terms(model.states.size(), unknown), unknown);
  return recorder;
}

void Recorder::require_no_noise(const Definition& definition) {
  if (evaluate(definition)->has_placeholder)
    refuse_at(definition.location, "white noise has no value at an instant, so only a derivative can use it");
}

void Recorder::check(const Model& model) {
  Recorder recorder = anywhere(model);
  recorder.derivatives();
  for (const Definition& aux : model.aux) recorder.require_no_noise(aux);
  const Term unknown = recorder.values_["t"];
  Terms states(model.states.size(), unknown);
  for (const Event& event : model.events) {
    recorder.require_no_noise(event.condition);
    for (const Definition& assignment : event.assignments) recorder.require_no_noise(assignment);
    std::map<std::size_t, Term> parameters;
    recorder.apply(event, states, parameters);
  }
  // Even a function that nothing calls may not misspell a name.
  for (const Definition& function : model.functions) {
    for (const Instruction& use : function.formula) {
      const std::string name = lower_case(use.text);
      if (use.kind == Instruction::Kind::Name && std::ranges::count(function.arguments, name) == 0)
        recorder.value_of(use, {{"", use.location}, {}});
    }
  }
}

void Recorder::check_quantity(const Model& model, const Definition& quantity) {
  Recorder recorder = anywhere(model);
  recorder.sees_aux_ = true;
  recorder.require_no_noise(quantity);
}

void Recorder::count_terms(std::size_t count, Location location) {
  if ((expansion_ += count) > longest_expansion)
    refuse_at(callers_.empty() ? location : callers_.front()->location,
              "with its functions and sums written out, the model has more than {} terms", longest_expansion);
}

Term Recorder::evaluate(const Definition& definition, std::span<const Term> arguments) {
  if (std::ranges::count(callers_, &definition) > 0)
    refuse_at(definition.location, "the function {} calls itself", quote(definition.name));
  if (callers_.size() > deepest_calls)
    refuse_at(definition.location, "functions call each other more than {} deep", deepest_calls);
  callers_.push_back(&definition);
  const Value value = run(definition.formula, {definition, arguments});
  if (const Instruction* stray = value.stray_shift)
    refuse_at(stray->location, "this shift from {} goes past the names that have a value here",
              quote(stray->text));
  callers_.pop_back();
  return value.term;
}

Recorder::Value Recorder::run(std::span<const Instruction> formula, const Scope& scope) {
  std::vector<Value> stack;
  for (std::size_t i = 0; i < formula.size(); i += 1 + formula[i].body_length) {
    const Instruction& instruction = formula[i];
    count_terms(1, instruction.location);
    const std::span<const Value> operands = std::span(stack).last(instruction.operands);
    Value result = instruction.kind == Instruction::Kind::Sum
                       ? sum(instruction, operands, formula.subspan(i + 1, instruction.body_length), scope)
                       : execute(instruction, operands, scope);
    stack.resize(stack.size() - instruction.operands);
    stack.push_back(std::move(result));
  }
  return stack.back();
}

Recorder::Value Recorder::execute(const Instruction& instruction, std::span<const Value> operands,
                                  const Scope& scope) {
  using enum Instruction::Kind;
  if (instruction.kind == Number) return {number(instruction.number)};
  if (instruction.kind == Name) return {value_of(instruction, scope)};
  if (instruction.kind == SumIndex) {
    if (!sum_index_) refuse_at(instruction.location, "i' has a meaning only in sum(a,b)of(...)");
    return {sum_index_};
  }
  Terms terms;
  for (const Value& operand : operands) {
    if (operand.stray_shift == nullptr) {
      terms.push_back(operand.term);
    } else if (const auto condition = known_value(operands[0].term); condition && instruction.text == "if") {
      return operands[0].stray_shift != nullptr ? operand : operands[*condition != 0 ? 1 : 2];
    } else {
      return operand;
    }
  }
  return instruction.kind == Shift ? shift(instruction, terms[0]) : Value{call(instruction, terms)};
}

Term Recorder::value_of(const Instruction& use, const Scope& scope) {
  const std::string name = lower_case(use.text);
  const std::vector<std::string>& arguments = scope.within.arguments;
  if (const auto argument = std::ranges::find(arguments, name); argument != arguments.end())
    return scope.arguments[static_cast<std::size_t>(argument - arguments.begin())];
  if (const auto value = values_.find(name); value != values_.end()) return value->second;
  if (const auto aux = find_name(model_.aux, name); aux && sees_aux_) return evaluate(model_.aux[*aux]);
  refuse_name(use, scope.within);
}

Term Recorder::call(const Instruction& instruction, std::span<const Term> operands) {
  const auto check_arity = [&](std::size_t arity) {
    if (arity == operands.size()) return;
    refuse_at(instruction.location, "{} takes {} argument{}, not {}", quote(instruction.text), arity,
              arity == 1 ? "" : "s", operands.size());
  };
  if (const Builtin* builtin = find_builtin(lower_case(instruction.text))) {
    check_arity(builtin->arity);
    return builtin->apply(operands);
  }
  const Symbol* symbol = model_.find(instruction.text);
  if (symbol == nullptr || symbol->role < Role::Function) refuse_function(instruction);
  check_arity(symbol->role == Role::Function ? model_.functions[symbol->position].arguments.size() : 1);
  if (symbol->role == Role::Table) return interpolate(model_.tables[symbol->position], operands[0]);
  if (symbol->role == Role::Network)
    return element_of(model_.networks[symbol->position], instruction, operands[0]);
  return evaluate(model_.functions[symbol->position], operands);
}

bool is_reserved(std::string_view name) {
  return name == "t" || name == "pi" || name == "then" || name == "else" || name == "sum" ||
         name == "shift" || find_builtin(name) != nullptr;
}

}  // namespace separatrix::model
