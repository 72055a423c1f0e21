// Says why a name in a formula cannot be used, and what was perhaps meant.
#include "base/text.hpp"
#include "model/builtins.hpp"
#include "model/equations.hpp"

namespace separatrix::model {

void Recorder::refuse_function(const Instruction& use) const {
  if (model_.find(use.text) != nullptr || values_.contains(lower_case(use.text)))
    refuse_at(use.location, "{} is not a function; is a '*' missing?", quote(use.text));
  std::vector<std::string> names;
  for (const auto& [name, symbol] : model_.symbols) {
    if (symbol.role >= Role::Function) names.push_back(name);
  }
  for (const Builtin& builtin : builtins()) names.emplace_back(builtin.name);
  refuse_at(use.location, "unknown function {}{}", quote(use.text), suggest(use.text, names));
}

void Recorder::refuse_name(const Instruction& use, const Definition& within) const {
  const std::string name = quote(use.text);
  const Symbol* symbol = model_.find(use.text);
  const auto is = [&](Role role) { return symbol != nullptr && symbol->role == role; };
  // XPP would quietly use the value from the previous evaluation.
  if (is(Role::Derived) || (is(Role::Fixed) && values_.contains("t")))
    refuse_at(use.location, "{} is used before its definition, on line {}; move that up", name,
              symbol->location.line);
  if (is(Role::Function) && model_.functions[symbol->position].arguments == std::vector<std::string>{"t"})
    refuse_at(use.location, "{} is defined as {}(t)=...: Volterra equations are not supported; write {}=...",
              name, use.text, use.text);
  if ((symbol != nullptr && symbol->role >= Role::Function) || find_builtin(lower_case(use.text)) != nullptr)
    refuse_at(use.location, "the function {} needs arguments", name);
  if (symbol != nullptr || lower_case(use.text) == "t")
    refuse_at(use.location, "a derived parameter or an initial value cannot depend on {}", name);
  if (find_name(model_.aux, use.text))
    refuse_at(use.location, "{} is an aux quantity, which formulas cannot use; define it without 'aux'",
              name);
  std::vector<std::string> names = within.arguments;
  for (const auto& [known, value] : values_) names.push_back(known);
  for (const Definition& aux : std::span(model_.aux).first(sees_aux_ ? model_.aux.size() : 0))
    names.push_back(aux.name);
  refuse_at(use.location, "unknown name {}{}", name, suggest(use.text, names));
}

}  // namespace separatrix::model
