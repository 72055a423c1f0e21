#pragma once

#include "ode/frame.hpp"

namespace separatrix::ode {

/// The save times, in the order that a member meets them. If there are none, nothing here adds any code.
class Saves {
 public:
  explicit Saves(const Frame& frame) : frame_(frame) {}

  /// The time of the k-th save; infinitely far ahead if there is none.
  Value time(Value k) const;

  void write(Value condition, Value k, const Values& x) const;

  /// Where a member is among the saves.
  struct Cursor {
    Value next;
    Value time;
  };

  /// If the condition holds, passes every save up to `t`, and writes those from the start of the interval on.
  Cursor write_until(Value condition, Cursor cursor, Value t,
                     const std::function<Values(Value time)>& state_at) const;

 private:
  bool are_absent() const { return frame_.problem().save_at.size() == 0; }
  Value slot(Value k) const;

  const Frame& frame_;
};

}  // namespace separatrix::ode
