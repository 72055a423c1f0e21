// An attempt at a step is a map from the state and its slope to the next ones and each element's error. The
// errors are summed on the device, and only that one number comes back. It lands on the observers' times.
#include <cmath>
#include <separatrix/reduce.hpp>

#include "base/stopwatch.hpp"
#include "ir/evaluate.hpp"
#include "ir/notation.hpp"
#include "ode/controller.hpp"
#include "ode/coupled/problem.hpp"

namespace separatrix::ode {
namespace {

/// The tolerances follow these.
enum TimeInput : std::size_t { Start, End, TimeInputCount };

/// A part of the controller, to be run on the host.
class HostRule {
 public:
  HostRule(const CoupledProblem& problem, const std::function<Value(const Controller&, const Values&)>& write)
      : type_(problem.type) {
    ir::Builder builder("control");
    const Values inputs = {builder.input(type_), builder.input(type_), builder.input(type_)};
    const Controller controller({like(inputs[0], 0)}, {like(inputs[0], 1)}, problem.tableau.error_order);
    function_ = builder.finish(Values{write(controller, inputs)});
  }

  double operator()(double a, double b, double c = 0) const {
    return decode(type_,
                  evaluate(function_, std::array{encode(type_, a), encode(type_, b), encode(type_, c)}));
  }

 private:
  ir::Type type_;
  ir::Graph function_;
};

class AdaptiveRun {
 public:
  explicit AdaptiveRun(const CoupledProblem& problem)
      : problem_(problem),
        fields_(problem.targets.size()),
        stepper_(problem.stepper(2 * fields_, TimeInputCount + 2 * fields_,
                                 [&](const CoupledProblem::Step& step) { return write(step); })),
        step_factor_(problem, [](const Controller& controller, const Values& x) {
          return controller.step_factor(x[0], x[1] > 0);
        }) {
    for (std::size_t i = 0; i < fields_; ++i)
      set(TimeInputCount + i, problem.rtol[i]), set(TimeInputCount + fields_ + i, problem.atol[i]);
  }

  Outcome run() {
    start();
    for (const double time : problem_.observe_at) {
      advance_to(time);
      if (outcome_.status == Status::Ok) problem_.observe(state_, time);
    }
    advance_to(problem_.to);
    problem_.set_state(state_);
    return outcome_;
  }

 private:
  Values write(const CoupledProblem::Step& given) const {
    const auto part = [&](const Values& values, std::size_t first) {
      return Values(values.begin() + static_cast<std::ptrdiff_t>(first),
                    values.begin() + static_cast<std::ptrdiff_t>(first + fields_));
    };
    const Value t = given.scalars[Start];
    const Value h = given.scalars[End] - t;
    const auto time_at = [&](double fraction) {
      return fraction == 1 ? given.scalars[End] : fma(h, fraction, t);
    };
    const RungeKuttaStep step(problem_.tableau, given.derivative, part(given.arrays, 0),
                              part(given.arrays, fields_), h, time_at);
    const Controller controller(part(given.scalars, TimeInputCount),
                                part(given.scalars, TimeInputCount + fields_), problem_.tableau.error_order);
    Value error = controller.squared_error(part(given.arrays, 0), step.end(), step.errors());
    Values outputs = step.end();
    for (const Value slope : step.end_slope()) {
      outputs.push_back(slope);
      error = fma(slope, 0, error);  // A slope that is not finite rejects the step.
    }
    outputs.push_back(error);
    return outputs;
  }

  void set(std::size_t which, double value) {
    stepper_.set_input(2 * fields_ + 1 + which, encode(problem_.type, value));
  }

  Expr<double> values_of(const exec::Operand& field) const {
    return Expr<double>(convert(problem_.term_of(field), detail::ElementType::Double));
  }
  double smallest_step(double t) const {
    return std::abs(t) * 2 * format_of(problem_.type).epsilon + format_of(problem_.type).smallest_normal;
  }

  void start() {
    exec::Stepper slopes = problem_.stepper(fields_, 1, [](const CoupledProblem::Step& step) {
      return step.derivative(step.arrays, step.scalars[0]);
    });
    slopes.set_input(fields_ + 1, encode(problem_.type, problem_.from));
    state_ = problem_.take_state();
    for (const exec::Operand& slope : slopes.advance(state_, 0, 1)) state_.push_back(slope);
    outcome_.t = problem_.from;
    if (!problem_.is_finite(std::span(state_).first(problem_.from == problem_.to ? fields_ : 2 * fields_)))
      outcome_.status = Status::NonFinite;
    else if (problem_.options.max_dt.value_or(HUGE_VAL) <
             smallest_step(std::max(std::abs(problem_.from), std::abs(problem_.to))))
      outcome_.status = Status::StepTooSmall;
    step_size_ = problem_.options.dt ? std::abs(*problem_.options.dt) : first_step();
  }

  double first_step() const {
    double size = 0;
    double rate = 0;
    for (std::size_t i = 0; i < fields_; ++i) {
      const Expr<double> tolerance = problem_.rtol[i] * abs(values_of(state_[i])) + problem_.atol[i];
      size = std::max(size, norm_inf(values_of(state_[i]) / tolerance));
      rate = std::max(rate, norm_inf(values_of(state_[fields_ + i]) / tolerance));
    }
    const HostRule rule(problem_, [](const Controller& controller, const Values& x) {
      return controller.first_step({x[0]}, {x[1]}, x[2]);
    });
    return rule(size, rate, std::abs(problem_.to - problem_.from));
  }

  void advance_to(double target) {
    while (outcome_.status == Status::Ok && outcome_.t != target) {
      if (outcome_.steps + outcome_.rejected_steps == problem_.max_steps) {
        outcome_.status = Status::TooManySteps;
      } else {
        attempt(target);
      }
      if (since_report_.seconds() < 0.1) continue;
      since_report_ = {};
      if (outcome_.status == Status::Ok && !problem_.report(outcome_.t)) outcome_.status = Status::Cancelled;
    }
  }

  void attempt(double target) {
    const double t = outcome_.t;
    const double size =
        std::min(std::max(step_size_, smallest_step(t)), problem_.options.max_dt.value_or(HUGE_VAL));
    const bool is_clipped = size >= std::abs(target - t);
    const double tried = is_clipped ? std::abs(target - t) : size;
    const double end = is_clipped ? target : problem_.rounded(t + problem_.direction() * size);
    set(Start, t);
    set(End, end);
    Fields next = stepper_.advance(state_, 0, 1);
    const double error =
        sum(values_of(next.back())) / static_cast<double>(std::max<std::size_t>(problem_.extent.size(), 1));
    step_size_ = tried * step_factor_(error, may_grow_ ? 1 : 0);
    may_grow_ = error <= 1;
    if (may_grow_) {
      next.pop_back();
      state_ = std::move(next);
      outcome_.t = end;
      ++outcome_.steps;
      // A step cut short says little about the size that the solution allows.
      if (is_clipped) step_size_ = std::max(step_size_, size);
    } else {
      ++outcome_.rejected_steps;
      if (tried <= smallest_step(t))
        outcome_.status = std::isnan(error) ? Status::NonFinite : Status::StepTooSmall;
    }
  }

  const CoupledProblem& problem_;
  std::size_t fields_;
  exec::Stepper stepper_;
  HostRule step_factor_;
  /// The fields, and then their slopes.
  Fields state_;
  Outcome outcome_;
  double step_size_ = 0;
  bool may_grow_ = true;
  Stopwatch since_report_;
};

}  // namespace

Outcome solve_adaptive(const CoupledProblem& problem) { return AdaptiveRun(problem).run(); }

}  // namespace separatrix::ode
