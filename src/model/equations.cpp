#include "model/equations.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <separatrix/system.hpp>

#include "array/term.hpp"
#include "base/text.hpp"
#include "model/builtins.hpp"

namespace separatrix::model {
namespace {

using detail::Term;
using Terms = std::vector<Term>;

constexpr std::size_t deepest_calls = 64;
// Functions that call each other twice over grow exponentially when they are written out.
constexpr std::size_t longest_expansion = 1'000'000;

}  // namespace

Recorder::Recorder(const Model& model, const Terms& states, const Term& time, const Terms& parameters,
                   LookUp look_up)
    : model_(model), type_(array::element_type(time->type)), look_up_(std::move(look_up)) {
  values_["pi"] = detail::literal(type_, std::numbers::pi);
  for (const Definition& function : model.functions) functions_[lower_case(function.name)] = &function;
  for (const Definition& number : model.numbers)
    values_[lower_case(number.name)] = detail::literal(type_, number.value);
  bind(model.parameters, parameters);
  define_in_order(model.derived);
  values_["t"] = time;
  bind(model.states, states);
  for (std::size_t k = 0; const Definition& noise : model.noises)
    values_[lower_case(noise.name)] = detail::white_noise(type_, k++);
  define_in_order(model.fixed);
}

Terms Recorder::derivatives() {
  Terms terms;
  for (const Definition& state : model_.states) terms.push_back(evaluate(state));
  return terms;
}

Terms Recorder::aux() {
  Terms terms;
  for (const Definition& aux : model_.aux) terms.push_back(evaluate(aux));
  return terms;
}

Term Recorder::evaluate_with_aux(const Definition& definition) {
  for (std::size_t k = 0; const Term& value : aux())
    values_.try_emplace(lower_case(model_.aux[k++].name), value);
  return evaluate(definition);
}

void Recorder::apply(const Event& event, Terms& states, std::map<std::size_t, Term>& parameters) {
  for (const Definition& assignment : event.assignments) {
    const Term value = evaluate(assignment);
    if (const auto state = find_name(model_.states, assignment.name)) {
      values_[lower_case(assignment.name)] = states[*state] = value;
    } else if (const auto parameter = find_name(model_.parameters, assignment.name)) {
      parameters[*parameter] = value;
    } else {
      model_.refuse(assignment.location,
                    "an event can assign only to a state or a parameter, and {} is neither",
                    quote(assignment.name));
    }
  }
}

void Recorder::require_no_noise(const Definition& definition, const Term& value) const {
  if (value->has_placeholder)
    model_.refuse(definition.location,
                  "white noise has no value at an instant, so only a derivative can use it");
}

void Recorder::check(const Model& model) {
  const Term known = detail::literal(detail::ElementType::Double, 0.5);
  Terms states(model.states.size(), known);
  Recorder recorder(model, states, known, Terms(model.parameters.size(), known));
  recorder.derivatives();
  for (const Definition& function : model.functions) {
    if (!function.formula.empty()) recorder.evaluate(function, Terms(function.arguments.size(), known));
  }
  const auto check_instant = [&](const Definition& definition) {
    recorder.require_no_noise(definition, recorder.evaluate(definition));
  };
  std::ranges::for_each(model.aux, check_instant);
  for (const Event& event : model.events) {
    check_instant(event.condition);
    std::ranges::for_each(event.assignments, check_instant);
    std::map<std::size_t, Term> parameters;
    recorder.apply(event, states, parameters);
  }
}

// A formula is evaluated at the two points that are needed, so it follows the parameters of each member.
Term Recorder::interpolate(const Table& table, const Term& x) {
  using detail::apply;
  const auto number = [&](double value) { return detail::literal(type_, value); };
  const double spacing = (table.high - table.low) / static_cast<double>(table.points - 1);
  const Term place = apply<"divide">(apply<"subtract">(x, number(table.low)), number(spacing));
  const Term point = apply<"min">(apply<"max">(apply<"floor">(place), number(0)),
                                  number(static_cast<double>(table.points - 2)));
  const auto value_at = [&](const Term& k) {
    const Term argument = apply<"add">(number(table.low), apply<"multiply">(k, number(spacing)));
    if (table.values.empty()) return evaluate(model_.functions[table.function], Terms{argument});
    return look_up_ ? look_up_(table, argument) : argument;
  };
  const Term first = value_at(point);
  const Term rise = apply<"subtract">(value_at(apply<"add">(point, number(1))), first);
  return apply<"add">(first, apply<"multiply">(rise, apply<"subtract">(place, point)));
}

Term Recorder::evaluate(const Definition& definition, std::span<const Term> arguments) {
  callers_.push_back(&definition);
  Terms stack;
  for (const Instruction& instruction : definition.formula) {
    if (++expansion_ > longest_expansion) {
      model_.refuse(callers_.front()->location,
                    "with its functions written out, the model has more than {} terms", longest_expansion);
    }
    Term result = execute(instruction, std::span(stack).last(instruction.operands), definition, arguments);
    stack.resize(stack.size() - instruction.operands);
    stack.push_back(std::move(result));
  }
  callers_.pop_back();
  return stack.back();
}

void Recorder::bind(const std::vector<Definition>& definitions, const Terms& terms) {
  for (std::size_t i = 0; i < definitions.size(); ++i) values_[lower_case(definitions[i].name)] = terms.at(i);
}

void Recorder::define_in_order(const std::vector<Definition>& definitions) {
  for (const Definition& definition : definitions)
    values_[lower_case(definition.name)] = evaluate(definition, {});
}

Term Recorder::execute(const Instruction& instruction, std::span<const Term> operands,
                       const Definition& within, std::span<const Term> arguments) {
  if (instruction.kind == Instruction::Kind::Number) return detail::literal(type_, instruction.number);
  const std::string name = lower_case(instruction.text);
  if (instruction.kind != Instruction::Kind::Name) return call(instruction, name, operands);
  const auto argument = std::find(within.arguments.begin(), within.arguments.end(), name);
  if (argument != within.arguments.end())
    return arguments[static_cast<std::size_t>(argument - within.arguments.begin())];
  const auto value = values_.find(name);
  if (value == values_.end()) refuse_name(instruction, within);
  return value->second;
}

Term Recorder::call(const Instruction& instruction, const std::string& name, std::span<const Term> operands) {
  const auto check_arity = [&](std::size_t arity) {
    if (arity == operands.size()) return;
    model_.refuse(instruction.location, "{} takes {} argument{}, not {}", quote(instruction.text), arity,
                  arity == 1 ? "" : "s", operands.size());
  };
  if (const Builtin* builtin = find_builtin(name)) {
    check_arity(builtin->arity);
    return builtin->apply(operands);
  }
  const auto function = functions_.find(name);
  if (function == functions_.end()) refuse_function(instruction);
  check_arity(function->second->arguments.size());
  if (std::count(callers_.begin(), callers_.end(), function->second) > 0) {
    model_.refuse(instruction.location, "the function {} calls itself", quote(instruction.text));
  }
  if (callers_.size() > deepest_calls) {
    model_.refuse(instruction.location, "functions call each other more than {} deep", deepest_calls);
  }
  for (const Table& table : model_.tables) {
    if (&model_.functions[table.function] == function->second) return interpolate(table, operands[0]);
  }
  return evaluate(*function->second, operands);
}

void Recorder::refuse_function(const Instruction& use) const {
  if (values_.contains(lower_case(use.text))) {
    model_.refuse(use.location, "{} is not a function; is a '*' missing?", quote(use.text));
  }
  std::vector<std::string> names;
  for (const Definition& function : model_.functions) names.push_back(function.name);
  for (const Builtin& builtin : builtins()) names.emplace_back(builtin.name);
  model_.refuse(use.location, "unknown function {}{}", quote(use.text), suggest(use.text, names));
}

void Recorder::refuse_name(const Instruction& use, const Definition& within) const {
  const std::string name = quote(use.text);
  // XPP would quietly use the value from the previous evaluation.
  for (const std::vector<Definition>* list : {&model_.derived, &model_.fixed}) {
    const std::optional<std::size_t> later = find_name(*list, use.text);
    if (later && (list == &model_.derived || values_.contains("t"))) {
      model_.refuse(use.location, "{} is used before its definition, on line {}", name,
                    (*list)[*later].location.line);
    }
  }
  if (find_name(model_.states, use.text) || find_name(model_.fixed, use.text) ||
      lower_case(use.text) == "t") {
    model_.refuse(use.location, "a derived parameter cannot depend on {}", name);
  }
  if (find_name(model_.aux, use.text)) {
    model_.refuse(use.location, "{} is an aux quantity, which formulas cannot use; define it without 'aux'",
                  name);
  }
  if (functions_.contains(lower_case(use.text)) || find_builtin(lower_case(use.text)) != nullptr) {
    model_.refuse(use.location, "the function {} needs arguments", name);
  }
  std::vector<std::string> names = within.arguments;
  for (const auto& [known, value] : values_) names.push_back(known);
  model_.refuse(use.location, "unknown name {}{}", name, suggest(use.text, names));
}

bool is_reserved(std::string_view name) {
  return name == "t" || name == "pi" || name == "then" || name == "else" || find_builtin(name) != nullptr;
}

}  // namespace separatrix::model
