#include "model/equations.hpp"

#include <algorithm>
#include <map>
#include <numbers>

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

class Recorder {
 public:
  Recorder(const Model& model, detail::ElementType type, const Terms& parameters)
      : model_(model), type_(type) {
    values_["pi"] = detail::literal(type, std::numbers::pi);
    for (const Definition& function : model.functions) functions_[lower_case(function.name)] = &function;
    for (const Definition& number : model.numbers)
      values_[lower_case(number.name)] = detail::literal(type, number.value);
    bind(model.parameters, parameters);
    define_in_order(model.derived);
  }

  Equations record(const Terms& states, const Term& time) {
    values_["t"] = time;
    bind(model_.states, states);
    define_in_order(model_.fixed);
    Equations equations;
    for (const Definition& state : model_.states) equations.derivatives.push_back(evaluate(state, {}));
    for (const Definition& aux : model_.aux) equations.aux.push_back(evaluate(aux, {}));
    return equations;
  }

  Term evaluate(const Definition& definition, std::span<const Term> arguments) {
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

 private:
  void bind(const std::vector<Definition>& definitions, const Terms& terms) {
    for (std::size_t i = 0; i < definitions.size(); ++i)
      values_[lower_case(definitions[i].name)] = terms.at(i);
  }

  void define_in_order(const std::vector<Definition>& definitions) {
    for (const Definition& definition : definitions)
      values_[lower_case(definition.name)] = evaluate(definition, {});
  }

  Term execute(const Instruction& instruction, std::span<const Term> operands, const Definition& within,
               std::span<const Term> arguments) {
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

  Term call(const Instruction& instruction, const std::string& name, std::span<const Term> operands) {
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
    return evaluate(*function->second, operands);
  }

  [[noreturn]] void refuse_function(const Instruction& use) const {
    if (values_.contains(lower_case(use.text))) {
      model_.refuse(use.location, "{} is not a function; is a '*' missing?", quote(use.text));
    }
    std::vector<std::string> names;
    for (const Definition& function : model_.functions) names.push_back(function.name);
    for (const Builtin& builtin : builtins()) names.emplace_back(builtin.name);
    model_.refuse(use.location, "unknown function {}{}", quote(use.text), suggest(use.text, names));
  }

  [[noreturn]] void refuse_name(const Instruction& use, const Definition& within) const {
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

  const Model& model_;
  detail::ElementType type_;
  std::map<std::string, Term> values_;
  std::map<std::string, const Definition*> functions_;
  std::vector<const Definition*> callers_;
  std::size_t expansion_ = 0;
};

}  // namespace

Equations record_equations(const Model& model, const Terms& states, const Term& time,
                           const Terms& parameters) {
  return Recorder(model, array::element_type(time->type), parameters).record(states, time);
}

void check_equations(const Model& model) {
  const Term unknown = detail::placeholder(detail::ElementType::Double);
  Recorder recorder(model, detail::ElementType::Double, Terms(model.parameters.size(), unknown));
  recorder.record(Terms(model.states.size(), unknown), unknown);
  for (const Definition& function : model.functions)
    recorder.evaluate(function, Terms(function.arguments.size(), unknown));
}

bool is_reserved(std::string_view name) {
  return name == "t" || name == "pi" || name == "then" || name == "else" || find_builtin(name) != nullptr;
}

}  // namespace separatrix::model
