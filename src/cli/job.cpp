#include "cli/job.hpp"

#include <algorithm>
#include <cmath>

#include "base/spacing.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "ode/ensemble/problem.hpp"

namespace separatrix::cli {
namespace {

void warn(std::string_view message) { tell(fmt::format("warning: {}", message)); }

Method choose_method(const RunFlags& flags, const model::Model& model) {
  const model::Options& options = model.options;
  const bool has_noise = !model.noises.empty();
  if (flags.method)
    return has_noise && lower_case(*flags.method) == "euler" ? euler_maruyama : Method(*flags.method);
  if (has_noise) {
    if (options.method != "euler") warn("the model has noise, so the method is euler-maruyama; see --method");
    return euler_maruyama;
  }
  if (options.method.empty()) refuse("{}", options.method_note);
  if (!options.method_note.empty()) warn(options.method_note);
  return Method(options.method);
}

void choose_results(Job& job, const RunFlags& flags) {
  for (const std::string& typed : flags.stop_at) job.stop_at.push_back(number_in("--stop-at", typed));
  for (const std::string& typed : flags.observe) job.observed.push_back(parse_observable(job.model, typed));
  for (const std::string& typed : flags.sensitivity)
    job.sensitivities.push_back(find_setting(job.model, "--sensitivity", trim(typed)));
  if (flags.section) job.section = parse_quantity(job.model, "--section", *flags.section);
  if (flags.section && !flags.sensitivity.empty())
    refuse("--sensitivity is taken at fixed times, so it cannot go with --section");
  if (flags.lyapunov) job.lyapunov = static_cast<std::size_t>(count_in("--lyapunov", *flags.lyapunov));
  if (job.lyapunov > job.model.states.size())
    refuse("--lyapunov is {}, but the model has only {} states", job.lyapunov, job.model.states.size());
  job.seed =
      flags.seed ? static_cast<std::uint64_t>(count_in("--seed", *flags.seed, 0)) : job.model.options.seed;
  if (flags.seed && job.model.noises.empty()) warn("the model has no noise, so --seed changes nothing");
}

void choose_accuracy(Job& job, const RunFlags& flags) {
  const model::Options& options = job.model.options;
  const auto bounded = [](const char* flag, const Flag& typed, std::optional<double> otherwise,
                          bool may_be_zero) {
    const std::optional<double> value = optional_number(flag, typed);
    if (value && (*value < 0 || (*value == 0 && !may_be_zero))) {
      refuse("{} is {}; it must be {}", flag, *value, may_be_zero ? "zero or more" : "positive");
    }
    return value ? value : otherwise;
  };
  job.rtol = bounded("--rtol", flags.rtol, options.rtol, true);
  job.atol = bounded("--atol", flags.atol, options.atol, true);
  if (job.rtol == 0.0 && job.atol == 0.0)
    refuse("--rtol and --atol are both zero; make one of them positive");
  // XPP's dtmax is for its adaptive methods alone.
  job.max_dt =
      bounded("--max-dt", flags.max_dt, job.method.is_adaptive() ? options.max_dt : std::nullopt, false);
  job.dt = optional_number("--dt", flags.dt);
  if (job.dt == 0.0) refuse("--dt is 0; a step must have a size");
  if (!job.dt && !job.method.is_adaptive()) job.dt = options.dt;
  if (flags.max_steps) job.max_steps = count_in("--max-steps", *flags.max_steps);

  const bool uses_tolerances =
      job.method.is_adaptive() || job.method.tableau().is_implicit() || !job.observed.empty();
  if (!uses_tolerances && (flags.rtol || flags.atol)) {
    warn(fmt::format("{} takes fixed steps and ignores tolerances; try --method dopri5", job.method.name()));
  } else if (job.method.is_adaptive() && flags.precision == "f32" && job.rtol > 0.0 && job.rtol < 1e-7) {
    warn(fmt::format("single precision cannot reach a relative tolerance of {}", *job.rtol));
  }
}

double direction_of(const Job& job) { return job.to < job.from ? -1 : 1; }

// Where the output starts. XPP compares its transient with |t|.
double first_output(const Job& job, const RunFlags& flags) {
  const double direction = direction_of(job);
  std::optional<double> time = optional_number("--transient", flags.transient);
  if (!time && job.model.options.transient.value_or(0) > 0) time = direction * *job.model.options.transient;
  if (!time || *time * direction < job.from * direction) return job.from;
  if (*time * direction > job.to * direction) {
    refuse("the transient lasts until t = {}, past the end at {}; change --transient or --to", *time, job.to);
  }
  return *time;
}

void require_rows(const Job& job, double times) {
  const double rows = times * static_cast<double>(job.grid.members);
  // Each value is held twice, as an array and as a column.
  const auto values = static_cast<double>(
      2 * (job.model.states.size() * (1 + job.sensitivities.size()) + job.model.aux.size()));
  constexpr double per_time = 3;
  double per_member = 8 + 2 * static_cast<double>(job.lyapunov);
  for (const Observed& observed : job.observed) per_member += 3 * static_cast<double>(observed.length);
  require_memory(rows * values + per_time * times + per_member * static_cast<double>(job.grid.members),
                 fmt::format("{:.0f} rows of results (see --save and --sweep)", rows));
}

// XPP writes every nout-th fixed step, or every dt if adaptive, and its last time may fall short of the total
// or pass it. An end given by --to is kept instead, and is always written.
std::vector<double> xpp_times(const Job& job, bool keeps_end, double first) {
  const model::Options& options = job.model.options;
  const double dt = direction_of(job) * std::abs(job.dt.value_or(options.dt));
  const auto stride = static_cast<double>(job.method.is_adaptive() ? 1 : options.steps_per_output);
  const double last = std::ceil(std::floor((job.to - job.from) / dt + 0.1) / stride);
  const double rounding = 1e-9;
  const double skipped = std::max(std::ceil((first - job.from) / dt / stride - rounding), 0.0);
  require_rows(job, last - skipped + 1);

  std::vector<double> times;
  for (std::int64_t k = 0; static_cast<double>(k) <= last - skipped; ++k) {
    const double time = job.from + (skipped + static_cast<double>(k)) * stride * dt;
    const double steps_left = (job.to - time) / dt;
    if (keeps_end && steps_left <= rounding && time != job.from) break;
    times.push_back(std::abs(steps_left) <= rounding && time != job.from ? job.to : time);
  }
  if (times.empty() || (keeps_end && times.back() != job.to)) times.push_back(job.to);
  return times;
}

void choose_times(Job& job, const RunFlags& flags) {
  const model::Options& options = job.model.options;
  job.from = optional_number("--from", flags.from).value_or(options.start);
  job.to = optional_number("--to", flags.to).value_or(job.from + std::copysign(options.total, options.dt));
  if (!std::isfinite(job.to - job.from)) refuse("the interval from {} to {} is too long", job.from, job.to);

  const bool gathers = !job.observed.empty() || job.lyapunov > 0;
  if (gathers || job.section) job.transient = first_output(job, flags);
  if (job.section) {
    job.crossings = static_cast<std::size_t>(count_in("--save (with --section)", flags.save.value_or("100")));
    require_rows(job, static_cast<double>(job.crossings));
  } else if (flags.save ? lower_case(*flags.save) == "end" : !job.grid.axes.empty()) {
    if (flags.transient) first_output(job, flags);  // Only to check it.
    require_rows(job, 1);
  } else if (flags.save) {
    const auto count = static_cast<std::size_t>(count_in("--save (or 'end')", *flags.save));
    const double first = count == 1 ? job.to : first_output(job, flags);
    require_rows(job, static_cast<double>(count));
    for (std::size_t k = 0; k < count; ++k) job.save_at.push_back(evenly_spaced(first, job.to, count, k));
  } else {
    job.save_at = xpp_times(job, flags.to.has_value(), first_output(job, flags));
    job.to = job.save_at.back();
  }
}

}  // namespace

Job make_job(const RunFlags& flags) {
  Job job{model::read_model(flags.model), {}};
  if (job.model.states.size() > ode::most_states) {
    job.model.refuse(job.model.states[ode::most_states].location,
                     "the model has {} states, and the limit is {}", job.model.states.size(),
                     ode::most_states);
  }
  constexpr std::size_t most_warnings = 10;
  const std::vector<std::string>& warnings = job.model.warnings;
  for (std::size_t i = 0; i < std::min(warnings.size(), most_warnings); ++i) warn(warnings[i]);
  if (warnings.size() > most_warnings) warn(fmt::format("and {} more", warnings.size() - most_warnings));

  job.grid = set_and_sweep(job.model, flags.set, flags.sweep);
  job.method = choose_method(flags, job.model);
  choose_results(job, flags);
  choose_accuracy(job, flags);
  choose_times(job, flags);
  return job;
}

}  // namespace separatrix::cli
