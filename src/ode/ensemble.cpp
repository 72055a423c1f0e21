#include <separatrix/ensemble.hpp>

#include "ode/drivers.hpp"
#include "ode/ensemble_run.hpp"
#include "plan/lower.hpp"

namespace separatrix {
namespace {

std::string explain(const ode::Problem& problem) {
  const exec::Context& context = *problem.extent.context;
  const ir::Graph kernel = plan::lower(ode::ensemble_kernel(problem));
  return fmt::format(
      "device: {} ({})\n"
      "problem: {} members, {} states, {}, {} save times\n"
      "method: {}, order {}, {}\n"
      "kernels: 1\n\n"
      "kernel 1: {}\n"
      "why: no member reads another, so the whole time loop is one kernel and the state stays in registers\n"
      "cost: about {} operations a step\n\n{}",
      context.info().name, context.info().description, problem.extent.size(), problem.states,
      name_of(problem.type), problem.save_at.size(), problem.tableau->name, problem.tableau->order,
      problem.tableau->is_adaptive() ? "a step size for each member" : "fixed steps", kernel.name,
      plan::hot_loop_cost(kernel).work, context.backend().source(kernel));
}

}  // namespace

template <class T>
EnsembleResult<T> solve_ensemble(const std::type_identity_t<System<T>>& system,
                                 const std::type_identity_t<std::vector<Expr<T>>>& initial,
                                 const EnsembleOptions<T>& options) {
  const ode::Problem problem = ode::make_problem(system, initial, options);
  ode::EnsembleRun run(problem);
  run.run(options.progress);
  return run.result<T>();
}

template <class T>
std::string explain_ensemble(const std::type_identity_t<System<T>>& system,
                             const std::type_identity_t<std::vector<Expr<T>>>& initial,
                             const EnsembleOptions<T>& options) {
  return explain(ode::make_problem(system, initial, options));
}

template EnsembleResult<float> solve_ensemble(const System<float>&, const std::vector<Expr<float>>&,
                                              const EnsembleOptions<float>&);
template EnsembleResult<double> solve_ensemble(const System<double>&, const std::vector<Expr<double>>&,
                                               const EnsembleOptions<double>&);
template std::string explain_ensemble(const System<float>&, const std::vector<Expr<float>>&,
                                      const EnsembleOptions<float>&);
template std::string explain_ensemble(const System<double>&, const std::vector<Expr<double>>&,
                                      const EnsembleOptions<double>&);

}  // namespace separatrix
