// The time loop of a fixed-step coupled solve, on the host. As in an ensemble, a time between grid points is
// reached by a partial step whose result is not kept, so observing never changes the trajectory. A
// stop or an event splits a step in two, and the grid goes on.
#include <algorithm>

#include "methods/step_size.hpp"
#include "solvers/coupled/checkpoint.hpp"
#include "solvers/coupled/events.hpp"
#include "solvers/coupled/fixed_stepper.hpp"
#include "solvers/coupled/receivers.hpp"
#include "solvers/coupled/stops.hpp"

namespace separatrix::ode {
namespace {

class FixedDriver {
 public:
  explicit FixedDriver(const CoupledProblem& problem)
      : problem_(problem),
        max_steps_(*problem.settings.max_steps),
        grid_(problem.from, problem.direction(), std::abs(*problem.settings.dt),
              problem.settings.max_dt.value_or(HUGE_VAL), problem.type),
        stepper_(make_fixed_stepper(problem)),
        stops_(problem),
        events_(problem),
        receivers_(problem),
        state_(problem.take_state()),
        checkpoint_(problem, state_) {}

  CoupledOutcome run() {
    start();
    while (outcome_.status == Status::Ok) {
      observe_now();
      if (has_reached(problem_.to)) break;
      try {
        advance();
      } catch (StepFailure& failure) {
        end_at(failure);
      }
      if (outcome_.status == Status::Ok && checkpoint_.is_due()) save();
    }
    if (checkpoint_.is_wanted() && can_be_resumed(outcome_.status)) save();
    if (outcome_.status == Status::Ok) outcome_.t = problem_.to;
    problem_.give_state(state_);
    return {outcome_, events_.records(), nullptr, receivers_.finish(outcome_.t)};
  }

 private:
  void start() {
    outcome_.t = problem_.from;
    receivers_.record(state_, outcome_.t);
    std::optional<CoupledState> saved = checkpoint_.load();
    if (saved) restore(std::move(*saved));
    if (!problem_.is_finite(state_)) end_with(Status::NonFinite);
    if (!saved) end_with(events_.start(state_));
  }

  void save() {
    CoupledState saved = {state_, outcome_, observed_, {{"splits", splits_}, {"is_off_grid", is_off_grid_}}};
    stops_.save(saved);
    events_.save(saved);
    checkpoint_.save(saved);
  }

  void restore(CoupledState saved) {
    stops_.restore(saved);
    events_.restore(saved);
    outcome_ = saved.outcome;
    observed_ = saved.observed;
    splits_ = static_cast<std::int64_t>(saved.number("splits"));
    is_off_grid_ = saved.number("is_off_grid") != 0;
    state_ = std::move(saved.fields);
  }

  void end_with(Status status) {
    if (outcome_.status == Status::Ok) outcome_.status = status;
  }

  void end_at(StepFailure& failure) {
    state_ = std::move(failure.state);
    outcome_.steps = failure.step;
    outcome_.t = failure.t;
    stepper_->work().add_to(outcome_);
    end_with(failure.status);
  }

  /// The number of the last grid point that was reached.
  double point() const { return static_cast<double>(outcome_.steps - splits_); }
  /// Whether the next grid point lies after this time.
  bool is_within_step(double time) const { return grid_.locate(time).steps <= point(); }

  bool has_reached(double time) const {
    if (is_off_grid_) return !problem_.is_before(outcome_.t, time);
    const StepGrid<double>::Point place = grid_.locate(time);
    return place.steps < point() || (place.steps == point() && (place.is_exact || grid_.steps_to(time) == 0));
  }

  bool has_observations() const { return observed_ < problem_.observe_at.size(); }
  double next_observation() const {
    return has_observations() ? problem_.observe_at[observed_] : problem_.to;
  }

  void observe_now() {
    for (; has_observations() && has_reached(next_observation()); ++observed_)
      problem_.observe(state_, next_observation());
  }

  void advance() {
    const double target = problem_.earlier(next_observation(), stops_.next());
    const bool looks_at_each_step = problem_.has_events() || problem_.setup.step_observer;
    if (has_reached(stops_.next())) {
      end_with(stops_.leave(state_, events_));
      if (!problem_.is_finite(state_)) outcome_.status = Status::NonFinite;
    } else if (!problem_.has_events() && is_within_step(target) && target != stops_.next()) {
      observe_within_step(target);
    } else if (outcome_.steps >= max_steps_) {
      end_with(Status::TooManySteps);
    } else if (looks_at_each_step || is_off_grid_ || is_within_step(target)) {
      take_one_step();
    } else {
      take_run_of_steps(grid_.locate(target).steps - point());
    }
  }

  void observe_within_step(double time) {
    const Fields partial = step_to(state_, time);
    if (!problem_.is_finite(partial)) return end_with(Status::NonFinite);
    problem_.observe(partial, time);
    ++observed_;
  }

  Fields apply(Fields state, double size, std::int64_t count) {
    const StepTimes times = {.origin = is_off_grid_ ? outcome_.t : problem_.from,
                             .spacing = is_off_grid_ ? 0 : grid_.spacing(),
                             .size = size,
                             .bounds = stops_.bounds(),
                             .splits = splits_};
    return stepper_->advance(std::move(state), times, outcome_.steps, count);
  }

  /// A partial step, from the present time.
  Fields step_to(Fields state, double time) {
    return apply(std::move(state), is_off_grid_ ? time - outcome_.t : grid_.distance(point(), time), 1);
  }

  void report_progress() {
    since_report_ = {};
    if (outcome_.status == Status::Ok && !problem_.report_progress(outcome_.t)) end_with(Status::Cancelled);
  }

  /// Whether a run of steps keeps its start, to go back to if it diverges. That is one more copy of the
  /// state, so a large solve keeps it only if it is observed on the way.
  bool keeps_start() const {
    constexpr std::size_t most_bytes_of_a_small_state = std::size_t{8} << 20;
    constexpr std::size_t largest_share = 8;
    if (stepper_->works_in_place()) return false;
    const std::size_t bytes = problem_.field_count() * problem_.extent.size() * size_of(problem_.type);
    if (bytes <= most_bytes_of_a_small_state) return true;
    return !problem_.observe_at.empty() &&
           bytes <= problem_.extent.context->info().memory_bytes / largest_share;
  }

  /// Takes whole steps, and says whether the state after them is finite. If it is not, they are undone where
  /// the start was kept.
  bool try_steps(std::int64_t count) {
    const Outcome before = outcome_;
    const double first_point = point();
    const std::int64_t at_once = receivers_.empty() ? count : 1;
    Fields end = keeps_start() ? state_ : std::exchange(state_, {});
    for (std::int64_t done = 0; done < count; done += at_once) {
      end = apply(std::move(end), grid_.spacing(), at_once);
      outcome_.steps += at_once;
      stepper_->work().add_to(outcome_);
      receivers_.record(end, grid_.time(point()));
    }
    const bool is_finite = problem_.is_finite(end);
    if (!is_finite && keeps_start()) {
      outcome_ = before;
      receivers_.drop_last(static_cast<std::size_t>(count));
      return false;
    }
    state_ = std::move(end);
    for (std::int64_t k = 0; problem_.setup.step_recorder && k < count; ++k) {
      const double start = first_point + static_cast<double>(k);
      problem_.record_step(grid_.time(start), grid_.time(start + 1), stops_.bounds());
    }
    outcome_.t = grid_.time(point());
    return is_finite;
  }

  // One of the next `count` steps fails. A step adds to the state, so what is not finite stays so, and
  // bisection finds the same step however the clock has cut the runs.
  void end_at_last_finite_step(std::int64_t count) {
    while (keeps_start() && count > 1) {
      const std::int64_t half = count / 2;
      count = try_steps(half) ? count - half : half;
    }
    end_with(Status::NonFinite);
  }

  // The state is checked after each run of steps. Runs grow until they last about a tenth of a second.
  void take_run_of_steps(double wanted) {
    constexpr double untimed_growth = 8;
    constexpr double fastest_growth = 128;
    constexpr std::size_t most_untimed_site_steps = 4096;
    const auto allowed = static_cast<double>(max_steps_ - outcome_.steps);
    // A limit that the user set is worth reaching. That of the counter is not.
    if (wanted > allowed && max_steps_ >= most_countable_steps(problem_.type)) {
      end_with(Status::TooManySteps);
      return;
    }
    const auto longest = static_cast<double>(launches_a_run_ * stepper_->tile_depth());
    const auto count = static_cast<std::int64_t>(std::min({wanted, allowed, longest}));
    const Stopwatch stopwatch;
    if (!try_steps(count)) return end_at_last_finite_step(count);
    // A tiny run is not timed, since compiling and the machine's load would be all that the clock showed.
    const bool is_tiny = static_cast<std::size_t>(count) * problem_.extent.size() <= most_untimed_site_steps;
    const double growth =
        is_tiny ? untimed_growth : std::min(seconds_a_run / problem_.seconds_on(stopwatch), fastest_growth);
    const double launches = static_cast<double>(count) / static_cast<double>(stepper_->tile_depth());
    launches_a_run_ = std::max<std::int64_t>(1, static_cast<std::int64_t>(growth * launches));
    report_progress();
  }

  /// To the next grid point, or to a stop, an event or the end if that comes first.
  void take_one_step() {
    const bool aims_at_grid = !is_within_step(stops_.next());
    const StepGrid<double>::Point stop = grid_.locate(stops_.next());
    const bool reaches_stop = !aims_at_grid || (stop.is_exact && stop.steps == point() + 1);
    const double end_time = reaches_stop ? stops_.next() : grid_.time(point() + 1);
    const double to_grid = is_off_grid_ ? -grid_.distance(point() + 1, outcome_.t) : grid_.spacing();
    TakenStep step = {outcome_.t, end_time, state_,
                      aims_at_grid ? apply(state_, to_grid, 1) : step_to(state_, end_time),
                      [&](double time) { return step_to(state_, time); }};
    stepper_->work().add_to(outcome_);
    if (!problem_.is_finite(step.end)) return end_with(Status::NonFinite);
    const bool is_interrupted = events_.cut_short(step);
    const bool lands_on_grid = aims_at_grid && step.end_time == end_time;
    for (; has_observations() && is_within_step(next_observation()); ++observed_) {
      if (!problem_.is_before(next_observation(), step.end_time)) break;
      problem_.observe(step.state_at(next_observation()), next_observation());
    }
    problem_.observe_step(step);

    problem_.record_step(step.start_time, step.end_time, stops_.bounds());
    state_ = std::move(step.end);
    receivers_.record(state_, step.end_time);
    outcome_.t = step.end_time;
    is_off_grid_ = !lands_on_grid;
    splits_ += lands_on_grid ? 0 : 1;
    ++outcome_.steps;
    if (is_interrupted) interrupt();
    if (problem_.seconds_on(since_report_) >= seconds_a_run) report_progress();
  }

  void interrupt() {
    // The observer sees the state before an event at its own time.
    observe_now();
    end_with(events_.act(state_, outcome_.t));
    if (!problem_.is_finite(state_)) outcome_.status = Status::NonFinite;
  }

  static constexpr double seconds_a_run = 0.1;

  const CoupledProblem& problem_;
  std::int64_t max_steps_;
  StepGrid<double> grid_;
  std::unique_ptr<FixedStepper> stepper_;
  CoupledStops stops_;
  CoupledEventLocator events_;
  Receivers receivers_;
  Fields state_;
  CoupledCheckpoint checkpoint_;
  Outcome outcome_;
  std::size_t observed_ = 0;
  /// How many of the steps ended between grid points, and whether the last did.
  std::int64_t splits_ = 0;
  bool is_off_grid_ = false;
  std::int64_t launches_a_run_ = 1;
  Stopwatch since_report_;
};

}  // namespace

CoupledOutcome solve_fixed(const CoupledProblem& problem) { return FixedDriver(problem).run(); }

}  // namespace separatrix::ode
