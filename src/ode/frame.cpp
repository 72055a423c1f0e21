#include "ode/frame.hpp"

#include "array/leaves.hpp"
#include "ir/notation.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"
#include "ode/symplectic.hpp"

namespace separatrix::ode {

using ir::Type;

Values Member::flatten() const {
  Values values = x;
  values.insert(values.end(), {t, step_size, steps, rejected_steps, next_save, status});
  return values;
}

Member Member::unflatten(const Values& values, std::size_t states) {
  const auto rest = values.begin() + static_cast<std::ptrdiff_t>(states);
  return {Values(values.begin(), rest), rest[0], rest[1], rest[2], rest[3], rest[4], rest[5]};
}

Value Member::is_running() const { return status == static_cast<int>(layout::running); }

void Member::end_if(Value condition, Status ending) {
  status = select(condition & is_running(), static_cast<int>(ending), status);
}

Value Interval::in_order(Value a, Value b) const { return a * direction <= b * direction; }

Frame::Frame(ir::Builder& builder, const Problem& problem)
    : builder_(builder),
      problem_(problem),
      function_(form_fmas(problem.trace.function(), problem.states + 1)) {
  if (problem.tableau->is_symplectic()) require_separable(function_, problem.states, problem.tableau->name);
  for (std::uint32_t buffer = 0; buffer < layout::BufferCount; ++buffer) {
    const bool is_int32 = buffer == layout::Statuses || buffer == layout::Slowest;
    builder.buffer(buffer == layout::Counts ? Type::I64
                   : is_int32               ? Type::I32
                                            : problem.type,
                   buffer != layout::SaveTimes);
  }
  while (inputs_.size() < layout::InputCount) inputs_.push_back(builder.input(Type::I64));
  leaves_ = array::LeafParameters(builder, problem.trace).at(builder.index());

  const Values entries = setting(Outputs::Interval);
  const Value from = entries[Outputs::From];
  const Value to = entries[Outputs::To];
  interval_ = {from, to, abs(entries[Outputs::Dt]), entries[Outputs::MaxDt],
               select(to < from, like(to, -1), 1)};
}

Value Frame::count(layout::Input which) const { return cast(input(which), counter_type(problem_.type)); }

Values Frame::call(const Values& x, Value t, Outputs::Part part) const {
  Values arguments = x;
  arguments.push_back(t);
  arguments.insert(arguments.end(), leaves_.begin(), leaves_.end());
  return inline_graph(builder_, function_, arguments, Outputs::of(function_, problem_.states, part));
}

Derivative Frame::derivative() const {
  return [this](const Values& x, Value t) { return call(x, t, Outputs::Derivative); };
}

Values Frame::setting(Outputs::Part part) const { return call(Values(problem_.states), Value(), part); }

Value Frame::position(Value row) const { return row * input(layout::Members) + builder_.index(); }

Value Frame::position(std::size_t row) const { return position(builder_.constant(Type::I64, row)); }

Member Frame::load() const {
  const std::size_t states = problem_.states;
  const Type counter = counter_type(problem_.type);
  const auto real = [&](std::size_t row) { return builder_.load(layout::Reals, position(row)); };
  const auto tally = [&](std::size_t row) {
    return cast(builder_.load(layout::Counts, position(row)), counter);
  };
  Values x;
  while (x.size() < states) x.push_back(real(x.size()));
  return {x,
          real(states + layout::Time),
          real(states + layout::StepSize),
          tally(layout::Steps),
          tally(layout::RejectedSteps),
          tally(layout::NextSave),
          cast(builder_.load(layout::Statuses, builder_.index()), counter)};
}

void Frame::store(const Member& member) const {
  const std::size_t states = problem_.states;
  const auto real = [&](std::size_t row, Value value) {
    builder_.store(layout::Reals, position(row), value);
  };
  const auto tally = [&](std::size_t row, Value value) {
    builder_.store(layout::Counts, position(row), cast(value, Type::I64));
  };
  for (std::size_t i = 0; i < states; ++i) real(i, member.x[i]);
  real(states + layout::Time, member.t);
  real(states + layout::StepSize, member.step_size);
  tally(layout::Steps, member.steps);
  tally(layout::RejectedSteps, member.rejected_steps);
  tally(layout::NextSave, member.next_save);
  builder_.store(layout::Statuses, builder_.index(), cast(member.status, Type::I32));
}

// Zero times anything but infinity and NaN is zero, so this costs one operation a value.
Value all_finite(const Values& values) {
  Value sum = like(values[0], -0.0);
  for (const Value value : values) sum = fma(value, 0, sum);
  return sum == 0;
}

}  // namespace separatrix::ode
