#pragma once

#include "ode/layout.hpp"
#include "ode/problem.hpp"
#include "ode/runge_kutta.hpp"

namespace separatrix::ode {

/// What a member keeps from step to step and from launch to launch.
struct Member {
  Values x;
  Value t;
  /// An adaptive method's next step size. It is negated after a rejection, and zero until one is chosen.
  Value step_size;
  Value steps;
  Value rejected_steps;
  /// How many of the save times it has passed.
  Value next_save;
  Value status;

  Values flatten() const;
  /// From the start of what flatten() gave; a loop may carry more behind it.
  static Member unflatten(const Values& values, std::size_t states);

  Value is_running() const;
  /// Ends a running member if the condition holds.
  void end_if(Value condition, Status ending);
};

/// A member's span of time.
struct Interval {
  Value from;
  Value to;
  /// Positive, and infinite if not given.
  Value dt;
  Value max_dt;
  /// 1 or -1.
  Value direction;

  /// Whether `a` comes no later than `b`, in the direction of travel.
  Value in_order(Value a, Value b) const;
};

/// The surroundings of an ensemble's kernel: its arguments, the system, and the members' memory.
class Frame {
 public:
  Frame(ir::Builder& builder, const Problem& problem);

  ir::Builder& builder() const { return builder_; }
  const Problem& problem() const { return problem_; }
  const Interval& interval() const { return interval_; }

  Value input(layout::Input which) const { return inputs_[which]; }
  /// The same, as a step counter.
  Value count(layout::Input which) const;

  Derivative derivative() const;
  /// Initial values or tolerances.
  Values setting(Outputs::Part part) const;

  /// Where this member's element of a row is.
  Value position(Value row) const;

  Member load() const;
  void store(const Member& member) const;

 private:
  Value position(std::size_t row) const;
  Values call(const Values& x, Value t, Outputs::Part part) const;

  ir::Builder& builder_;
  const Problem& problem_;
  ir::Graph function_;
  Values inputs_;
  Values leaves_;
  Interval interval_;
};

Value all_finite(const Values& values);

}  // namespace separatrix::ode
