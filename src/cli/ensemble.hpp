#pragma once

#include <separatrix/ensemble.hpp>
#include <separatrix/table.hpp>

#include "base/spacing.hpp"
#include "cli/job.hpp"
#include "model/equations.hpp"

namespace separatrix::cli {

/// A job, as arguments for solve_ensemble.
template <class T>
class Ensemble {
 public:
  Ensemble(const Job& job, const Device& device) : job_(job), device_(device) {
    for (const Expr<T>& value : values(true, 1)) initial_.emplace_back(value);
    for (const Expr<T>& value : values(false, 1)) parameters_.emplace_back(value);
    for (const model::Table& table : job.model.tables) {
      if (table.values.empty()) continue;
      std::vector<double> arguments;
      while (arguments.size() < table.points)
        arguments.push_back(evenly_spaced(table.low, table.high, table.points, arguments.size()));
      tables_.emplace(&table, Table<T>(device, arguments, table.values));
    }
  }

  System<T> system() const {
    return [this](const State<T>& x, State<T>& dxdt, const Expr<T>& t) {
      for (std::size_t i = 0; const detail::Term& rate : recorder(x, t, parameters_).derivatives())
        dxdt[i++] = Expr<T>(rate);
    };
  }

  std::vector<Expr<T>> initial() const { return {initial_.begin(), initial_.end()}; }

  EnsembleOptions<T> options() const {
    EnsembleOptions<T> options{.from = job_.from,
                               .to = job_.to,
                               .method = job_.method,
                               .max_steps = job_.max_steps,
                               .save_at = job_.save_at,
                               .stop_at = job_.stop_at,
                               .lyapunov = job_.lyapunov,
                               .seed = job_.seed,
                               .device = device_};
    if (job_.dt) options.dt = *job_.dt;
    if (job_.max_dt) options.max_dt = *job_.max_dt;
    if (job_.rtol) options.rtol = *job_.rtol;
    if (job_.atol) options.atol = *job_.atol;
    if (job_.transient) options.transient = *job_.transient;
    // A sweep of what no equation reads still has its members.
    if (!job_.grid.axes.empty())
      options.from = Array<T>(device_, std::vector<T>(job_.grid.members, static_cast<T>(job_.from)));
    for (const model::Event& event : job_.model.events) options.events.push_back(event_for(event));
    if (job_.section)
      options.events.push_back(
          {.when = quantity(*job_.section), .direction = Direction::Up, .record = job_.crossings});
    for (const Observed& observed : job_.observed)
      options.observe.emplace_back(observed.kind, quantity(observed.quantity), observed.length);
    for (const Setting& setting : job_.sensitivities)
      options.sensitivities.push_back((setting.is_state ? initial_ : parameters_)[setting.position]);
    return options;
  }

  /// The aux quantities at the given states and times, which hold each member one or more times over.
  /// `changed` has the values there of the parameters that `result` lists.
  std::vector<Array<T>> aux(const std::vector<Array<T>>& x, const Array<T>& t,
                            const EnsembleResult<T>& result, const std::vector<Array<T>>& changed) const {
    std::vector<Expr<T>> parameters = values(false, t.size() / job_.grid.members);
    for (std::size_t k = 0; k < changed.size(); ++k) {
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (parameters_[i].is(result.parameters[k].parameter)) parameters[i] = changed[k];
      }
    }
    std::vector<Array<T>> arrays;
    // Reading t also gives a constant its size.
    for (const detail::Term& term : recorder(x, t, parameters).aux())
      arrays.emplace_back(select(t == t, Expr<T>(term), t));
    return arrays;
  }

 private:
  template <class Range>
  static detail::Terms terms_of(const Range& range) {
    detail::Terms terms;
    for (const auto& value : range) terms.push_back(Expr<T>(value).term());
    return terms;
  }

  template <class States, class Parameters>
  model::Recorder recorder(const States& x, const Expr<T>& t, const Parameters& parameters) const {
    const auto look_up = [this](const model::Table& table, const detail::Term& argument) {
      return tables_.at(&table)(Expr<T>(argument)).term();
    };
    return {job_.model, terms_of(x), t.term(), terms_of(parameters), look_up};
  }

  Quantity<T> quantity(const model::Definition& definition) const {
    return [this, &definition](const State<T>& x, const Expr<T>& t) {
      return Expr<T>(recorder(x, t, parameters_).evaluate_with_aux(definition));
    };
  }

  Event<T> event_for(const model::Event& event) const {
    const Change<T> change = [this, &event](Changes<T>& x, const Expr<T>& t) {
      detail::Terms states = terms_of(x);
      std::map<std::size_t, detail::Term> parameters;
      recorder(x, t, parameters_).apply(event, states, parameters);
      for (std::size_t i = 0; i < states.size(); ++i) x[i] = Expr<T>(states[i]);
      for (const auto& [position, value] : parameters) x[parameters_[position]] = Expr<T>(value);
    };
    return {quantity(event.condition), event.is_upward ? Direction::Up : Direction::Down,
            event.assignments.empty() ? Change<T>() : change, event.stops};
  }

  std::vector<Expr<T>> values(bool of_states, std::size_t repeats) const {
    std::vector<Expr<T>> all;
    for (const model::Definition& definition : of_states ? job_.model.states : job_.model.parameters)
      all.emplace_back(definition.value);
    for (const Axis& axis : job_.grid.axes) {
      if (axis.setting.is_state != of_states) continue;
      std::vector<T> swept(job_.grid.members * repeats);
      for (std::size_t i = 0; i < swept.size(); ++i) swept[i] = static_cast<T>(axis.at(i));
      all[axis.setting.position] = Array<T>(device_, swept);
    }
    return all;
  }

  const Job& job_;
  Device device_;
  std::vector<Parameter<T>> initial_, parameters_;
  std::map<const model::Table*, Table<T>> tables_;
};

}  // namespace separatrix::cli
