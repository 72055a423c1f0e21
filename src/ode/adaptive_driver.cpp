// Each step is the exact difference of two representable times, so time never drifts, even in single
// precision. A method with an interpolant passes over the save times; one without lands on them.
#include "ir/notation.hpp"
#include "ode/controller.hpp"
#include "ode/drivers.hpp"
#include "ode/saves.hpp"

namespace separatrix::ode {
namespace {

/// What changes from one attempt at a step to the next.
struct Attempt {
  Member member;
  Values slope;
  Value save_time;
  Value may_grow;
  Value budget;

  Values flatten() const {
    Values values = member.flatten();
    values.insert(values.end(), slope.begin(), slope.end());
    values.insert(values.end(), {save_time, may_grow, budget});
    return values;
  }

  static Attempt unflatten(const Values& values, std::size_t states) {
    const auto last = values.end() - 3;
    return {Member::unflatten(values, states), Values(last - static_cast<std::ptrdiff_t>(states), last),
            last[0], last[1], last[2]};
  }
};

class AdaptiveDriver {
 public:
  explicit AdaptiveDriver(const Frame& frame)
      : frame_(frame),
        interval_(frame.interval()),
        tableau_(*frame.problem().tableau),
        saves_(frame),
        controller_(frame.setting(Outputs::Rtol), frame.setting(Outputs::Atol), tableau_.error_order) {}

  Member advance(Member member) const {
    const std::size_t states = member.x.size();
    const Attempt first = resume(std::move(member));
    const auto proceeds = [&](const Values& now) {
      const Attempt attempt = Attempt::unflatten(now, states);
      return attempt.member.is_running() & (attempt.budget > 0);
    };
    const auto next = [&](const Values& now) { return try_step(Attempt::unflatten(now, states)).flatten(); };
    const Attempt last = Attempt::unflatten(frame_.builder().loop(first.flatten(), proceeds, next), states);

    member = last.member;
    member.rejected_steps = attempts(first.member) + (first.budget - last.budget) - member.steps;
    member.step_size = select(last.may_grow, member.step_size, -member.step_size);
    member.end_if(attempts(member) >= frame_.count(layout::MaxSteps), Status::TooManySteps);
    return member;
  }

 private:
  static Value attempts(const Member& member) { return member.steps + member.rejected_steps; }

  // A few units in the last place of t.
  static Value smallest_step(Value t) {
    const ir::FloatFormat format = format_of(t.type());
    return fma(abs(t), 2 * format.epsilon, format.smallest_normal);
  }

  Attempt resume(Member member) const {
    const Values slope = frame_.derivative()(member.x, member.t);
    member.end_if(!all_finite(slope), Status::NonFinite);
    member.end_if(interval_.max_dt < smallest_step(at_least(abs(interval_.from), abs(interval_.to))),
                  Status::StepTooSmall);

    const Value first_step =
        frame_.problem().has_dt ? interval_.dt
                                : controller_.first_step(member.x, slope, abs(interval_.to - interval_.from));
    const Value may_grow = member.step_size >= 0;
    member.step_size = select(attempts(member) == 0, first_step, abs(member.step_size));
    const Value budget =
        at_most(frame_.count(layout::MaxSteps) - attempts(member), frame_.count(layout::Budget));
    return {member, slope, saves_.time(member.next_save), may_grow, budget};
  }

  Attempt try_step(Attempt attempt) const {
    frame_.builder().mark_hot();
    Member& member = attempt.member;
    const Value t = member.t;
    const bool lands_on_saves = frame_.problem().save_at.size() > 0 && tableau_.dense.empty();
    const Value target = lands_on_saves ? select(interval_.in_order(attempt.save_time, interval_.to),
                                                 attempt.save_time, interval_.to)
                                        : interval_.to;

    Value size = at_least(member.step_size, smallest_step(t));
    if (frame_.problem().has_max_dt) size = at_most(size, interval_.max_dt);
    const Value is_clipped = size >= abs(target - t);
    const Value tried = select(is_clipped, abs(target - t), size);
    const Value end_time = select(is_clipped, target, fma(interval_.direction, size, t));
    const Value h = end_time - t;
    const auto time_at = [&](double fraction) { return fraction == 1 ? end_time : fma(h, fraction, t); };
    const RungeKuttaStep step(tableau_, frame_.derivative(), member.x, attempt.slope, h, time_at);

    Value error = controller_.squared_error(member.x, step.end(), step.errors());
    const bool weighs_end_slope = tableau_.errors[0].size() > tableau_.b.size();
    if (!weighs_end_slope) error = select(all_finite(step.end_slope()), error, ir::not_a_number);
    const Value accepted = error <= 1;

    const Saves::Cursor cursor =
        saves_.write_until(accepted, {member.next_save, attempt.save_time}, end_time, [&](Value time) {
          if (lands_on_saves) return step.end();
          return select_each(time == end_time, step.end(), step.interpolate((time - t) / h));
        });

    member.step_size = tried * controller_.step_factor(error, attempt.may_grow);
    // A step cut short by a save time says little about the size that the solution allows.
    if (lands_on_saves)
      member.step_size = select(accepted & is_clipped, at_least(member.step_size, size), member.step_size);
    member.x = select_each(accepted, step.end(), member.x);
    member.t = select(accepted, end_time, t);
    member.steps = select(accepted, member.steps + 1, member.steps);
    member.next_save = cursor.next;
    member.status =
        select(accepted, select(end_time == interval_.to, static_cast<int>(Status::Ok), member.status),
               select(tried <= smallest_step(t), failure(member, error), member.status));
    return {member, select_each(accepted, step.end_slope(), attempt.slope), cursor.time, accepted,
            attempt.budget - 1};
  }

  static Value failure(const Member& member, Value error) {
    return select(is_nan(error), like(member.status, static_cast<int>(Status::NonFinite)),
                  static_cast<int>(Status::StepTooSmall));
  }

  const Frame& frame_;
  const Interval& interval_;
  const Tableau& tableau_;
  Saves saves_;
  Controller controller_;
};

}  // namespace

Member advance_adaptive(const Frame& frame, Member member) {
  return AdaptiveDriver(frame).advance(std::move(member));
}

}  // namespace separatrix::ode
