#include "ode/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "array/step_trace.hpp"

namespace separatrix {

void detail::refuse_state_index(std::size_t index, std::size_t size) {
  refuse("solve_ensemble: the system uses state [{}], but there are {} initial values", index, size);
}

namespace ode {
namespace {

using detail::Term;

// Values for each member are checked by the kernel instead.
std::optional<double> known_value(const Term& term) {
  if (!term || term->kind != detail::TermNode::Kind::Scalar) return std::nullopt;
  return decode(term->type, term->bits);
}

template <class T>
void check_interval(const EnsembleOptions<T>& options) {
  if (!options.to.term() || !options.from.term())
    refuse("solve_ensemble: give the end time, as in {{.to = 10}}");
  if (!options.method.is_adaptive() && !options.dt.term()) {
    refuse("solve_ensemble: {} takes fixed steps; give one, as in .dt = 0.01", options.method.name());
  }
  const auto check = [](const char* name, const Expr<T>& option, const char* wanted, auto is_good) {
    const std::optional<double> value = known_value(option.term());
    if (value && !is_good(*value)) refuse("solve_ensemble: {} is {}; it must be {}", name, *value, wanted);
  };
  check("from", options.from, "finite", [](double t) { return std::isfinite(t); });
  check("to", options.to, "finite", [](double t) { return std::isfinite(t); });
  check("dt", options.dt, "finite and not zero", [](double dt) { return std::isfinite(dt) && dt != 0; });
  check("max_dt", options.max_dt, "positive", [](double dt) { return dt > 0; });
  if (options.max_steps && *options.max_steps < 1) {
    refuse("solve_ensemble: max_steps is {}; it must be at least 1", *options.max_steps);
  }
}

template <class T>
std::vector<T> checked_save_times(const EnsembleOptions<T>& options) {
  std::vector<T> times(options.save_at.size());
  const std::optional<double> from = known_value(options.from.term());
  const std::optional<double> to = known_value(options.to.term());
  if (times.size() > static_cast<std::size_t>(most_countable_steps(ir::Type::F32))) {
    refuse("solve_ensemble: save_at has {} times, and the limit is two billion", times.size());
  }
  for (std::size_t k = 0; k < times.size(); ++k) {
    const double wanted = options.save_at[k];
    times[k] = static_cast<T>(wanted);
    if (!std::isfinite(times[k])) refuse("solve_ensemble: save_at[{}] is {}; it must be finite", k, wanted);
    if (from && to && (times[k] < std::min(*from, *to) || times[k] > std::max(*from, *to))) {
      refuse("solve_ensemble: save_at[{}] is {}, outside the interval from {} to {}", k, wanted, *from, *to);
    }
    const bool rising = options.save_at.front() <= options.save_at.back();
    if (k > 0 && (rising ? wanted < options.save_at[k - 1] : wanted > options.save_at[k - 1])) {
      refuse("solve_ensemble: save_at[{}] is {}, after {}; sort the times", k, wanted,
             options.save_at[k - 1]);
    }
  }
  return times;
}

double tolerance_of(const Tolerance& tolerance, std::size_t state) {
  return tolerance.values()[tolerance.values().size() == 1 ? 0 : state];
}

// Kept within the range where the controller's reciprocal holds.
template <class T>
void append_tolerances(std::vector<Term>& terms, const char* name, const Tolerance& tolerance,
                       std::size_t states, double least, double most) {
  const std::vector<double>& values = tolerance.values();
  if (values.size() != 1 && values.size() != states) {
    refuse("solve_ensemble: {} has {} values for {} states; give one, or one for each", name, values.size(),
           states);
  }
  for (std::size_t i = 0; i < states; ++i) {
    const double value = tolerance_of(tolerance, i);
    if (!(value >= 0)) refuse("solve_ensemble: {} is {}; it must be zero or more", name, value);
    terms.push_back(i < values.size() ? Expr<T>(std::clamp(value, least, most)).term() : terms.back());
  }
}

template <class T>
void append_derivatives(std::vector<Term>& terms, std::vector<Term>& placeholders, const System<T>& system,
                        std::size_t states) {
  const auto unknown = [&] {
    return Expr<T>(placeholders.emplace_back(placeholder(detail::element_type<T>())));
  };
  State<T> x(states);
  State<T> dxdt(states);
  std::generate(x.begin(), x.end(), unknown);
  system(x, dxdt, unknown());
  for (std::size_t i = 0; i < states; ++i) {
    if (!dxdt[i].term())
      refuse("solve_ensemble: the system did not assign dxdt[{}] of its {} states", i, states);
    terms.push_back(dxdt[i].term());
  }
}

array::Extent find_extent(std::span<const Term> terms, const std::optional<Device>& chosen) {
  array::Extent extent = array::extent_of(terms, "solve_ensemble");
  if (!extent.shape) extent.shape = 1;
  if (extent.context == nullptr) extent.context = &detail::Access::context(chosen ? *chosen : Device::best());
  if (chosen && &detail::Access::context(*chosen) != extent.context) {
    refuse("solve_ensemble: the device is {}, but the arrays are on {}", chosen->name(),
           extent.context->info().name);
  }
  return extent;
}

// Members see only their own elements, so anything else is computed beforehand.
Term for_each_member(const Term& term) {
  if (term->has_placeholder && term->op == ir::Op::At)
    refuse("solve_ensemble: the positions of a gather cannot depend on the state, the time or a loop");
  return array::computed_beforehand(term);
}

}  // namespace

std::string Problem::key() const {
  return fmt::format("ensemble {} {} {} {} {} {}", tableau->name, states, has_dt, has_max_dt,
                     save_at.size() > 0, trace.key());
}

template <class T>
Problem make_problem(const System<T>& system, const std::vector<Expr<T>>& initial,
                     const EnsembleOptions<T>& options) {
  using Limits = std::numeric_limits<T>;
  constexpr detail::ElementType element = detail::element_type<T>();
  const std::size_t states = initial.size();
  if (states == 0 || states > most_states) {
    refuse("solve_ensemble: the system has {} states; it may have 1 to {}", states, most_states);
  }
  check_interval(options);
  const std::vector<T> times = checked_save_times(options);

  std::vector<Term> terms;
  std::vector<Term> placeholders;
  append_derivatives(terms, placeholders, system, states);
  for (std::size_t i = 0; i < states; ++i) {
    if (!initial[i].term()) refuse("solve_ensemble: initial[{}] was never assigned a value", i);
    terms.push_back(initial[i].term());
  }
  append_tolerances<T>(terms, "rtol", options.rtol, states, 0, 0.125);
  append_tolerances<T>(terms, "atol", options.atol, states, Limits::min(), Limits::max() / 64);
  for (std::size_t i = 0; i < states; ++i) {
    if (tolerance_of(options.rtol, i) == 0 && tolerance_of(options.atol, i) == 0) {
      refuse("solve_ensemble: rtol and atol are both zero; make one of them positive");
    }
  }
  for (const Expr<T>& entry : {options.from, options.to, options.dt, options.max_dt}) {
    terms.push_back(entry.term() ? entry.term() : detail::literal(element, Limits::infinity()));
  }

  const array::Extent extent = find_extent(terms, options.device);
  const ir::Type type = array::ir_type(element);
  const std::int64_t default_steps = options.method.is_adaptive() ? 10'000'000 : most_countable_steps(type);
  return {.type = type,
          .states = states,
          .tableau = &find_tableau(options.method.name()),
          .trace = array::Trace(terms, placeholders, for_each_member),
          .terms = terms,
          .has_dt = options.dt.term() != nullptr,
          .has_max_dt = options.max_dt.term() != nullptr,
          .max_steps = std::min(options.max_steps.value_or(default_steps), most_countable_steps(type)),
          .save_at = upload(detail::Access::device(*extent.context), element, times.data(), times.size()),
          .save_times_rise = times.empty() || times.front() <= times.back(),
          .extent = extent};
}

template Problem make_problem(const System<float>&, const std::vector<Expr<float>>&,
                              const EnsembleOptions<float>&);
template Problem make_problem(const System<double>&, const std::vector<Expr<double>>&,
                              const EnsembleOptions<double>&);

}  // namespace ode
}  // namespace separatrix
