#include "ode/saves.hpp"

#include "ir/notation.hpp"

namespace separatrix::ode {

Value Saves::slot(Value k) const {
  const Value last = frame_.count(layout::SaveCount) - 1;
  const Value reversed = (frame_.interval().direction > 0) ^ (frame_.input(layout::SaveTimesRise) != 0);
  return cast(select(reversed, last - k, k), ir::Type::I64);
}

Value Saves::time(Value k) const {
  const Value never = frame_.interval().direction * ir::infinity;
  if (are_absent()) return never;
  ir::Builder& builder = frame_.builder();
  return builder.branch(k < frame_.count(layout::SaveCount), {never},
                        [&] { return Values{builder.load(layout::SaveTimes, slot(k))}; })[0];
}

void Saves::write(Value condition, Value k, const Values& x) const {
  if (are_absent()) return;
  frame_.builder().when(condition, [&] {
    for (std::size_t i = 0; i < x.size(); ++i) {
      frame_.builder().store(layout::Saved, frame_.position(frame_.input(layout::SaveCount) * i + slot(k)),
                             x[i]);
    }
  });
}

Saves::Cursor Saves::write_until(Value condition, Cursor cursor, Value t,
                                 const std::function<Values(Value time)>& state_at) const {
  if (are_absent()) return cursor;
  const Interval& interval = frame_.interval();
  const Values after = frame_.builder().loop(
      {cursor.next, cursor.time}, [&](const Values& at) { return condition & interval.in_order(at[1], t); },
      [&](const Values& at) {
        write(interval.in_order(interval.from, at[1]), at[0], state_at(at[1]));
        return Values{at[0] + 1, time(at[0] + 1)};
      });
  return {after[0], after[1]};
}

}  // namespace separatrix::ode
