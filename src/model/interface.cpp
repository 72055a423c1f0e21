// The public functions.
#include <separatrix/model.hpp>

#include "base/text.hpp"
#include "model/binding.hpp"
#include "model/formula.hpp"

namespace separatrix {
namespace {

std::vector<std::string> names_of(const std::vector<model::Definition>& definitions) {
  std::vector<std::string> names;
  for (const model::Definition& definition : definitions) names.push_back(definition.name);
  return names;
}

model::OutsideFormula formula_in(const model::Model& model, std::string_view text) {
  return read_formula(model, {"formula", std::string(text)}, model::parse_formula);
}

}  // namespace

std::vector<std::string> Model::states() const { return names_of(parsed_->states); }
std::vector<std::string> Model::parameters() const { return names_of(parsed_->parameters); }
std::vector<std::string> Model::aux() const { return names_of(parsed_->aux); }

std::vector<std::string> Model::warnings() const {
  std::vector<std::string> all = parsed_->warnings;
  if (!parsed_->options.method_note.empty()) all.push_back(parsed_->options.method_note);
  return all;
}

Model read_model(const std::string& path) { return Model(std::make_shared<model::Model>(model::read(path))); }

Model parse_model(std::string_view text, const std::string& name) {
  return Model(std::make_shared<model::Model>(model::parse({name, std::string(text)})));
}

template <class T>
ModelProblem<T>::ModelProblem(const Model& model, const Device& device,
                              const std::vector<std::pair<std::string, Expr<T>>>& values) {
  model::Settings<T> settings;
  for (const auto& [name, value] : values) {
    const model::Symbol* symbol = &model.parsed()->setting("ModelProblem", name);
    if (!value.term()) refuse("ModelProblem: the value of {} was never assigned", quote(name));
    if (std::ranges::count(settings, symbol, &model::Settings<T>::value_type::first) > 0)
      refuse("ModelProblem: {} is given twice", quote(name));
    settings.emplace_back(symbol, value);
  }
  binding_ = std::make_shared<model::Binding<T>>(model.parsed(), device, settings);
  system = binding_->system();
  initial = binding_->initial();
  options = binding_->options();
}

template <class T>
Quantity<T> ModelProblem<T>::quantity(std::string_view formula) const {
  return [binding = binding_, read = formula_in(binding_->model(), formula)](
             const State<T>& x, const Expr<T>& t) { return binding->quantity(read.definition)(x, t); };
}

template <class T>
Array<T> ModelProblem<T>::at_end(std::string_view formula, const EnsembleResult<T>& result) const {
  const model::OutsideFormula read = formula_in(binding_->model(), formula);
  return binding_->evaluate({&read.definition, 1}, result, binding_->rows_at_end(result))[0];
}

template <class T>
Array<T> ModelProblem<T>::at_saves(std::string_view formula, const EnsembleResult<T>& result) const {
  const model::OutsideFormula read = formula_in(binding_->model(), formula);
  return binding_->evaluate({&read.definition, 1}, result,
                            binding_->rows_at_saves(result, options.save_at))[0];
}

template class ModelProblem<float>;
template class ModelProblem<double>;

}  // namespace separatrix
