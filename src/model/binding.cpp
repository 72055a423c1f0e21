#include "model/binding.hpp"

#include <cmath>
#include <separatrix/control.hpp>
#include <separatrix/indexing.hpp>

#include "array/term.hpp"

#include "base/spacing.hpp"

#include "model/scanner.hpp"

namespace separatrix::model {
namespace {

template <class T, class Range>
Terms terms_in(const Range& range) {
  Terms terms;
  for (const auto& value : range) terms.push_back(Expr<T>(value).term());
  return terms;
}

template <class T>
Expr<T> plain(const Expr<T>& value) {
  return value.term()->role == detail::TermNode::Role::Parameter ? Expr<T>(value.term()->operands[0]) : value;
}

template <class T>
void track(Expr<T>& value) {
  if (value.term()->role != detail::TermNode::Role::Parameter) value = Parameter<T>(value);
}

bool depends_on_time(const Model& model) {
  constexpr auto type = detail::ElementType::Double;
  Terms parameters;
  for (const Definition& parameter : model.parameters)
    parameters.push_back(detail::scalar(type, &parameter.value));
  const Term time = detail::parameter(detail::literal(type, 0));
  const Terms states(model.states.size(), detail::placeholder(type));
  return std::ranges::any_of(Recorder(model, type, parameters).move_to(states, time).derivatives(),
                             [](const Term& rate) { return rate->has_parameter; });
}

}  // namespace

template <class T>
Binding<T>::Binding(std::shared_ptr<const Model> model, const Device& device, const Settings<T>& settings,
                    const std::vector<const Symbol*>& tracked)
    : model_(std::move(model)), device_(device), initial_(model_->states.size()) {
  for (const Table& table : model_->tables) {
    std::vector<double> arguments;
    while (arguments.size() < table.values.size())
      arguments.push_back(evenly_spaced(table.low, table.high, table.points, arguments.size()));
    if (!arguments.empty()) tables_.emplace(&table, separatrix::Table<T>(device, arguments, table.values));
  }
  for (const Definition& parameter : model_->parameters) parameters_.emplace_back(parameter.value);
  for (const auto& [symbol, value] : settings)
    (symbol->role == Role::State ? initial_ : parameters_)[symbol->position] = value;
  for (const Symbol* symbol : tracked) {
    if (symbol->role == Role::Parameter) track(parameters_[symbol->position]);
  }
  Recorder constants = recorder(parameters_);
  for (std::size_t i = 0; i < initial_.size(); ++i) {
    if (initial_[i].term()) continue;
    const auto formula = model_->initial_formulas.find(i);
    initial_[i] = formula == model_->initial_formulas.end() ? Expr<T>(model_->states[i].value)
                                                            : Expr<T>(constants.evaluate(formula->second));
  }
  for (const Symbol* symbol : tracked) {
    if (symbol->role == Role::State) track(initial_[symbol->position]);
  }
  apply_events_at_start();
  for (const Event& event : model_->events) {
    for (const Definition& assignment : event.assignments) {
      const Symbol& target = *model_->find(assignment.name);
      if (target.role == Role::Parameter && event.when != Event::When::AtStart)
        track(parameters_[target.position]);
    }
  }
}

template <class T>
void Binding<T>::apply_events_at_start() {
  Terms states = terms_in<T>(initial_);
  for (const Event& event : model_->events) {
    if (event.when != Event::When::AtStart) continue;
    if (model_->options.start != 0)
      refuse_at(event.condition.location, "'global 0 t' is supported only in a run that starts at t = 0");
    std::map<std::size_t, Term> changed;
    recorder(parameters_).move_to(states, Expr<T>(0).term()).apply(event, states, changed);
    for (const auto& [position, value] : changed) {
      if (parameters_[position].term()->has_parameter)
        refuse_at(event.condition.location, "this event overwrites a parameter whose sensitivity is wanted");
      parameters_[position] = Expr<T>(value);
    }
  }
  for (const Term& state : states) start_.emplace_back(state);
}

template <class T>
Recorder Binding<T>::recorder(const std::vector<Expr<T>>& parameters) const {
  return {*model_, detail::element_type<T>(), terms_in<T>(parameters),
          [this](const Table& table, const Term& argument) {
            return tables_.at(&table)(Expr<T>(argument)).term();
          }};
}

template <class T>
System<T> Binding<T>::system() const {
  return [self = this->shared_from_this()](const State<T>& x, State<T>& dxdt, const Expr<T>& t) {
    const Terms rates = self->recorder(self->parameters_).move_to(terms_in<T>(x), t.term()).derivatives();
    for (std::size_t i = 0; i < rates.size(); ++i) dxdt[i] = Expr<T>(rates[i]);
  };
}

template <class T>
Quantity<T> Binding<T>::quantity(const Definition& definition) const {
  return [self = this->shared_from_this(), &definition](const State<T>& x, const Expr<T>& t) {
    return Expr<T>(
        self->recorder(self->parameters_).move_to(terms_in<T>(x), t.term()).evaluate_with_aux(definition));
  };
}

template <class T>
Parameter<T> Binding<T>::parameter(const Symbol& symbol) const {
  const Term& term = (symbol.role == Role::State ? initial_ : parameters_)[symbol.position].term();
  ensure(term->role == detail::TermNode::Role::Parameter, "a setting was not tracked");
  return Parameter<T>(term);
}

template <class T>
separatrix::Event<T> Binding<T>::event_for(const Event& event) const {
  const Change<T> change = [self = this->shared_from_this(), &event](Changes<T>& x, const Expr<T>& t) {
    Terms states = terms_in<T>(x);
    std::map<std::size_t, Term> changed;
    self->recorder(self->parameters_).move_to(states, t.term()).apply(event, states, changed);
    for (std::size_t i = 0; i < states.size(); ++i) x[i] = Expr<T>(states[i]);
    for (const auto& [position, value] : changed)
      x[Parameter<T>(self->parameters_[position].term())] = Expr<T>(value);
  };
  return {quantity(event.condition), event.when == Event::When::Rise ? Direction::Up : Direction::Down,
          event.assignments.empty() ? Change<T>() : change, event.stops};
}

template <class T>
EnsembleOptions<T> Binding<T>::options() const {
  const Options& file = model_->options;
  EnsembleOptions<T> options = {.from = file.start,
                                .to = file.start + std::copysign(file.total, file.dt),
                                .seed = file.seed,
                                .device = device_};
  if (!file.method.empty()) options.method = Method(file.method);
  if (!model_->noises.empty() && !model_->is_map) options.method = euler_maruyama;
  if (!options.method.is_adaptive()) {
    options.dt = file.dt;
  } else if (const std::optional<double> longest = longest_step(*model_)) {
    options.max_dt = *longest;
  }
  if (file.rtol) options.rtol = *file.rtol;
  if (file.atol) options.atol = *file.atol;
  if (file.transient.value_or(0) > 0) options.transient = std::copysign(*file.transient, file.dt);
  for (const Event& event : model_->events) {
    if (event.when != Event::When::AtStart) options.events.push_back(event_for(event));
  }
  return options;
}

template <class T>
typename Binding<T>::Rows Binding<T>::rows_at_end(const EnsembleResult<T>& result) {
  Rows rows = {result.x, result.t, {}};
  for (const ChangedParameter<T>& parameter : result.parameters) rows.parameters.push_back(parameter.value);
  return rows;
}

template <class T>
typename Binding<T>::Rows Binding<T>::rows_at_saves(const EnsembleResult<T>& result,
                                                    const std::vector<double>& save_at) {
  const Array<T>& first = result.saved.at(0);
  detail::require_size("the save times and the result", save_at.size() * result.t.size(), first.size());
  const Expr<T> times =
      gather(Array<T>(first.device(), save_at),
             indices(first.device(), first.size()) / static_cast<std::int64_t>(result.t.size()));
  Rows rows = {result.saved, select(first == first, times, first), {}};
  for (const ChangedParameter<T>& parameter : result.parameters) rows.parameters.push_back(parameter.saved);
  return rows;
}

template <class T>
std::vector<Array<T>> Binding<T>::evaluate(std::span<const Definition> definitions,
                                           const EnsembleResult<T>& result, const Rows& rows) const {
  const Expr<std::int64_t> members =
      indices(device_, rows.t.size()) % static_cast<std::int64_t>(result.t.size());
  std::vector<Expr<T>> parameters;
  for (const Expr<T>& parameter : parameters_) {
    Expr<T>& value = parameters.emplace_back(plain(parameter));
    if (value.term()->extent.shape && rows.t.size() != result.t.size())
      value = Array<T>(gather(Array<T>(value), members));
    for (std::size_t k = 0; k < rows.parameters.size(); ++k) {
      if (result.parameters[k].parameter.term() == parameter.term()) value = rows.parameters[k];
    }
  }
  Recorder at_rows = recorder(parameters);
  at_rows.move_to(terms_in<T>(rows.x), Expr<T>(rows.t).term());
  std::vector<Array<T>> arrays;
  // Reading t also gives a constant its size.
  for (const Definition& definition : definitions)
    arrays.emplace_back(select(rows.t == rows.t, Expr<T>(at_rows.evaluate_with_aux(definition)), rows.t));
  return arrays;
}

template class Binding<float>;
template class Binding<double>;

OutsideFormula read_formula(const Model& model, Source source, const std::function<Formula(Scanner&)>& read) {
  OutsideFormula formula = {std::make_shared<Source>(std::move(source)), {}, {}};
  const std::vector<Line> lines = split_lines(*formula.source);
  if (lines.size() != 1 || formula.source->text.find('#') != std::string::npos)
    refuse("{}: expected one line of formula, with no comment", formula.source->name);
  Scanner scanner(lines[0], formula.warnings);
  formula.definition = {"", scanner.location(), read(scanner)};
  scanner.expect_end();
  Recorder::check_quantity(model, formula.definition);
  return formula;
}

// XPP's steps end at each output, so that it cannot step over a brief pulse in time.
std::optional<double> longest_step(const Model& model) {
  if (!depends_on_time(model)) return model.options.max_dt;
  return std::min(std::abs(model.options.dt), model.options.max_dt.value_or(HUGE_VAL));
}

}  // namespace separatrix::model
