#pragma once

#include <separatrix/ensemble.hpp>
#include <vector>

#include "cli/job.hpp"
#include "model/equations.hpp"

namespace separatrix::cli {

/// A job, as arguments for solve_ensemble.
template <class T>
class Ensemble {
 public:
  Ensemble(const Job& job, const Device& device) : job_(job), device_(device) {}

  System<T> system() const {
    return [this](const State<T>& x, State<T>& dxdt, const Expr<T>& t) {
      const model::Equations equations =
          record_equations(job_.model, terms_of(x), t.term(), terms_of(values(false, 1)));
      for (std::size_t i = 0; i < dxdt.size(); ++i) dxdt[i] = Expr<T>(equations.derivatives[i]);
    };
  }

  std::vector<Expr<T>> initial() const { return values(true, 1); }

  EnsembleOptions<T> options() const {
    EnsembleOptions<T> options{.from = job_.from,
                               .to = job_.to,
                               .method = job_.method,
                               .max_steps = job_.max_steps,
                               .save_at = job_.save_at,
                               .device = device_};
    if (job_.dt) options.dt = *job_.dt;
    if (job_.max_dt) options.max_dt = *job_.max_dt;
    if (job_.rtol) options.rtol = *job_.rtol;
    if (job_.atol) options.atol = *job_.atol;
    // A sweep of what no equation reads still has its members.
    if (!job_.grid.axes.empty())
      options.from = Array<T>(device_, std::vector<T>(job_.grid.members, static_cast<T>(job_.from)));
    return options;
  }

  /// The aux quantities at the given states and times, which hold each member one or more times over.
  std::vector<Array<T>> aux(const std::vector<Array<T>>& x, const Array<T>& t) const {
    const std::vector<Expr<T>> parameters = values(false, t.size() / job_.grid.members);
    std::vector<Array<T>> arrays;
    for (const detail::Term& term :
         record_equations(job_.model, terms_of(x), Expr<T>(t).term(), terms_of(parameters)).aux) {
      // Reading t also gives a constant its size.
      arrays.emplace_back(select(t == t, Expr<T>(term), t));
    }
    return arrays;
  }

 private:
  template <class Range>
  static std::vector<detail::Term> terms_of(const Range& range) {
    std::vector<detail::Term> terms;
    for (const auto& value : range) terms.push_back(Expr<T>(value).term());
    return terms;
  }

  std::vector<Expr<T>> values(bool of_states, std::size_t repeats) const {
    std::vector<Expr<T>> all;
    for (const model::Definition& definition : of_states ? job_.model.states : job_.model.parameters) {
      all.emplace_back(definition.value);
    }
    for (const Axis& axis : job_.grid.axes) {
      if (axis.quantity.is_state != of_states) continue;
      std::vector<T> swept(job_.grid.members * repeats);
      for (std::size_t i = 0; i < swept.size(); ++i) swept[i] = static_cast<T>(axis.at(i));
      all[axis.quantity.position] = Array<T>(device_, swept);
    }
    return all;
  }

  const Job& job_;
  Device device_;
};

}  // namespace separatrix::cli
