#pragma once

#include <separatrix/ensemble.hpp>
#include <separatrix/table.hpp>

#include "model/equations.hpp"

namespace separatrix::model {

/// A value in place of the file's, for a parameter or for a state at the start.
template <class T>
using Settings = std::vector<std::pair<const Symbol*, Expr<T>>>;

/// A model with its values, as the arguments of solve_ensemble. The functions that it makes keep it alive.
template <class T>
class Binding : public std::enable_shared_from_this<Binding<T>> {
 public:
  /// `tracked` are the settings that parameter() may be asked for.
  Binding(std::shared_ptr<const Model> model, const Device& device, const Settings<T>& settings,
          const std::vector<const Symbol*>& tracked = {});

  const Model& model() const { return *model_; }
  System<T> system() const;
  const std::vector<Expr<T>>& initial() const { return start_; }
  /// What the file says, with its events. In place of a method that we lack, it has the default.
  EnsembleOptions<T> options() const;
  /// The definition must last as long as the function.
  Quantity<T> quantity(const Definition& definition) const;
  Parameter<T> parameter(const Symbol& symbol) const;

  /// Rows of a result: each array holds all the members, one or more times over.
  struct Rows {
    std::vector<Array<T>> x;
    Array<T> t;
    /// The values there of the parameters that the result lists.
    std::vector<Array<T>> parameters;
  };
  static Rows rows_at_end(const EnsembleResult<T>& result);
  /// Their times are NaN where the member had already ended.
  static Rows rows_at_saves(const EnsembleResult<T>& result, const std::vector<double>& save_at);
  std::vector<Array<T>> evaluate(std::span<const Definition> definitions, const EnsembleResult<T>& result,
                                 const Rows& rows) const;

 private:
  Recorder recorder(const std::vector<Expr<T>>& parameters) const;
  void apply_events_at_start();
  separatrix::Event<T> event_for(const Event& event) const;

  std::shared_ptr<const Model> model_;
  Device device_;
  std::map<const Table*, separatrix::Table<T>> tables_;
  /// Only those that can change or are tracked are Parameters, so that the others may bound a sum.
  std::vector<Expr<T>> parameters_, initial_;
  std::vector<Expr<T>> start_;
};

/// Reads a formula from outside the file, such as a flag's, and checks it against the model.
struct OutsideFormula {
  std::shared_ptr<const Source> source;
  Definition definition;
  std::vector<std::string> warnings;
};
class Scanner;
OutsideFormula read_formula(const Model& model, Source source, const std::function<Formula(Scanner&)>& read);

/// In place of the file's method, with the steps that the program would give it.
template <class T>
void use_method(EnsembleOptions<T>& options, const Model& model, const Method& method) {
  if (model.is_map && method.name() != discrete.name())
    refuse("{} is a map, so it can only be iterated", model.file());
  options.method = method;
  options.dt = method.is_adaptive() ? Expr<T>() : Expr<T>(model.options.dt);
  options.max_dt = method.is_adaptive() && model.options.max_dt ? Expr<T>(*model.options.max_dt) : Expr<T>();
}

/// What an adaptive method's steps must stay within, to see all that XPP would.
std::optional<double> longest_step(const Model& model);

}  // namespace separatrix::model
