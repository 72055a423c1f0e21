#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "ir/builder.hpp"

namespace separatrix::ir {

/// Lets a kernel be written with assignments. Its loops and branches carry every variable there is, and what
/// they leave alone or nothing reads is dropped when the graph is lowered.
class Variables {
 public:
  explicit Variables(Builder& builder) : builder_(builder) {}

  /// It lasts until the loop or branch that it was made in ends.
  Value& make(Value initial) { return scalars_.emplace_back(initial); }
  /// It lasts as long as the pointer.
  std::shared_ptr<Values> make(Values initial);

  void when(Value condition, const std::function<void()>& body);
  /// `condition` must assign nothing.
  void loop(const std::function<Value()>& condition, const std::function<void()>& body);
  /// The body is given 0, 1, 2 and so on, as i32.
  void repeat(int count, const std::function<void(Value)>& body);

 private:
  class Scope;

  Builder& builder_;
  std::deque<Value> scalars_;
  std::vector<std::weak_ptr<Values>> lists_;
};

}  // namespace separatrix::ir
