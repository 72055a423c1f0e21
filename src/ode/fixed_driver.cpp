// Steps lie on the grid from + n h, so time never drifts. A time between grid points is reached by a short
// step to the side, which is kept only at the end of the interval: saving never changes the trajectory.
#include "ir/notation.hpp"
#include "ode/drivers.hpp"
#include "ode/saves.hpp"
#include "ode/symplectic.hpp"

namespace separatrix::ode {
namespace {

// The state is checked once a run of steps: one that is not finite never recovers. A run that fails is halved
// and tried again, which finds the last good step.
constexpr int longest_run = 1024;

class FixedDriver {
 public:
  explicit FixedDriver(const Frame& frame)
      : frame_(frame),
        interval_(frame.interval()),
        saves_(frame),
        type_(frame.problem().type),
        h_(interval_.direction * at_most(interval_.dt, interval_.max_dt)) {}

  Member advance(Member member) const {
    const std::size_t states = member.x.size();
    const auto countable = static_cast<double>(most_countable_steps(type_));
    member.end_if((interval_.to - interval_.from) / h_ > countable, Status::TooManySteps);

    Values carried = member.flatten();
    const std::size_t budget = carried.size();
    const std::size_t run_limit = budget + 1;
    carried.insert(carried.end(), {frame_.count(layout::Budget), like(member.steps, longest_run)});
    carried = frame_.builder().loop(
        carried,
        [&](const Values& now) { return Member::unflatten(now, states).is_running() & (now[budget] > 0); },
        [&](const Values& now) { return run(Member::unflatten(now, states), now[budget], now[run_limit]); });

    member = Member::unflatten(carried, states);
    const Value stopped_at = select(member.steps == 0, interval_.from, grid_time(cast(member.steps, type_)));
    member.t = select(member.status == static_cast<int>(Status::Ok), interval_.to, stopped_at);
    return member;
  }

 private:
  struct GridPoint {
    Value steps;
    /// Otherwise the time lies after this point.
    Value is_exact;
  };

  // A time within its own rounding of a grid point is that point: 2.3 is 23 steps of 0.1.
  GridPoint locate(Value time) const {
    const Value steps = (time - interval_.from) / h_;
    const Value rounding = (abs(interval_.from) + abs(time)) * (2 * format_of(type_).epsilon) / abs(h_);
    const Value whole = floor(steps);
    const Value fraction = steps - whole;
    const Value rounds_up = (fraction > 0.5) & (1 - fraction <= rounding);
    const Value rounds_down = (fraction <= rounding) & (whole > 0);
    return {cast(select(rounds_up, whole + 1, whole), counter_type(type_)), rounds_up | rounds_down};
  }

  Value within_interval(Value t) const {
    return clamp(t, at_most(interval_.from, interval_.to), at_least(interval_.from, interval_.to));
  }

  Value grid_time(Value steps) const { return within_interval(fma(steps, h_, interval_.from)); }

  Values take_steps(const Member& member, Value count, Value h) const {
    const Derivative derivative = frame_.derivative();
    Values carried = member.x;
    carried.push_back(like(count, 0));
    carried = frame_.builder().loop(
        carried, [&](const Values& now) { return now.back() < count; },
        [&](const Values& now) {
          frame_.builder().mark_hot();
          const Values x(now.begin(), now.end() - 1);
          // Equal wherever doubles count exactly; the first form keeps a slow conversion out of the loop.
          const Value n = type_ == ir::Type::F64 ? cast(member.steps, type_) + cast(now.back(), type_)
                                                 : cast(member.steps + now.back(), type_);
          const Value t = fma(n, h_, interval_.from);
          const auto time_at = [&](double fraction) {
            return within_interval(fraction == 0 ? t : fma(h, fraction, t));
          };
          Values next = fixed_step(*frame_.problem().tableau, derivative, x, h, time_at);
          next.push_back(now.back() + 1);
          return next;
        });
    carried.pop_back();
    return carried;
  }

  // One run of steps toward the next save time or the end. Returns the loop's next values.
  Values run(Member member, Value budget, Value run_limit) const {
    const Value save_time = saves_.time(member.next_save);
    const Value is_save = frame_.problem().save_at.size() > 0
                              ? interval_.in_order(save_time, interval_.to)
                              : frame_.builder().constant(ir::Type::Bool, false);
    const Value target = select(is_save, save_time, interval_.to);
    const GridPoint point = locate(target);
    const Value at_point = member.steps >= point.steps;
    const Value is_side_step = at_point & (!point.is_exact);
    const Value allowed = frame_.count(layout::MaxSteps) - member.steps;
    member.end_if((allowed <= 0) & ((!at_point) | (is_side_step & (!is_save))), Status::TooManySteps);

    const Value on_grid = at_most(at_most(point.steps - member.steps, allowed), at_most(budget, run_limit));
    const Value wanted = select(member.is_running(), select(is_side_step, 1, at_least(on_grid, 0)), 0);
    const Value count = frame_.builder().group_min(wanted);
    const Value side_step = fma(-cast(member.steps, type_), h_, target - interval_.from);
    const Values x = take_steps(member, count, select(is_side_step, side_step, h_));

    const Value is_good = all_finite(x) & member.is_running();
    const Value arrived =
        is_good & select(is_side_step, count > 0, point.is_exact & (member.steps + count >= point.steps));
    const Value is_kept = is_good & (!(is_side_step & is_save));
    saves_.write(arrived & is_save, member.next_save, x);
    member.next_save = select(arrived & is_save, member.next_save + 1, member.next_save);
    member.x = select_each(is_kept, x, member.x);
    member.steps = select(is_kept, member.steps + count, member.steps);
    member.end_if(arrived & (!is_save), Status::Ok);
    member.end_if((!is_good) & (count == 1), Status::NonFinite);

    Values next = member.flatten();
    next.push_back(budget - select(is_good, at_least(count, 1), 1));
    next.push_back(select(is_good, run_limit, count >> 1));
    return next;
  }

  const Frame& frame_;
  const Interval& interval_;
  Saves saves_;
  ir::Type type_;
  Value h_;
};

}  // namespace

Member advance_fixed(const Frame& frame, Member member) {
  return FixedDriver(frame).advance(std::move(member));
}

}  // namespace separatrix::ode
