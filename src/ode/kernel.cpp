#include "ir/notation.hpp"
#include "ode/drivers.hpp"
#include "ode/saves.hpp"

namespace separatrix::ode {
namespace {

Member unstarted(const Frame& frame) {
  const Value zero = frame.builder().constant(counter_type(frame.problem().type), 0);
  const Value from = frame.interval().from;
  return {frame.setting(Outputs::Initial),
          from,
          like(from, 0),
          zero,
          zero,
          zero,
          like(zero, static_cast<int>(layout::running))};
}

Member start(const Frame& frame, Member member) {
  const Interval& interval = frame.interval();
  Value usable = is_finite(interval.to - interval.from) & (interval.max_dt > 0);
  if (frame.problem().has_dt) usable = usable & is_finite(interval.dt) & (interval.dt > 0);
  member.end_if(!usable, Status::BadInterval);
  member.end_if(!all_finite(member.x), Status::NonFinite);

  const Saves saves(frame);
  const Saves::Cursor first = {member.next_save, saves.time(member.next_save)};
  member.next_save =
      saves.write_until(member.is_running(), first, member.t, [&](Value) { return member.x; }).next;
  member.end_if(interval.from == interval.to, Status::Ok);
  return member;
}

void report_progress(const Frame& frame, const Member& member) {
  ir::Builder& builder = frame.builder();
  const Interval& interval = frame.interval();
  builder.when(member.is_running(), [&] {
    const Value done = (member.t - interval.from) / (interval.to - interval.from);
    builder.atomic_min(layout::Slowest, builder.constant(ir::Type::I64, 0),
                       cast(done * layout::progress_scale, ir::Type::I32));
  });
}

}  // namespace

ir::Graph ensemble_kernel(const Problem& problem) {
  ir::Builder builder(fmt::format("ensemble, {}", problem.tableau->name));
  const Frame frame(builder, problem);
  const auto change_if = [&](Value condition, const Member& member, const std::function<Member()>& change) {
    const auto flattened = [&] { return change().flatten(); };
    return Member::unflatten(builder.branch(condition, member.flatten(), flattened), problem.states);
  };

  const Value is_first = frame.input(layout::IsFirstLaunch) != 0;
  Member member = unstarted(frame);
  member = change_if(is_first, member, [&] { return start(frame, member); });
  member = change_if(!is_first, member, [&] { return frame.load(); });
  const Value has_news = is_first | member.is_running();
  member = (problem.tableau->is_adaptive() ? advance_adaptive : advance_fixed)(frame, member);
  builder.when(has_news, [&] { frame.store(member); });
  report_progress(frame, member);
  return builder.finish();
}

}  // namespace separatrix::ode
