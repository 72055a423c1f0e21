#pragma once

#include <span>
#include <vector>

#include "exec/partition/group.hpp"

namespace separatrix::exec {

/// How a partition is getting on with what it was dealt.
struct Load {
  /// The items of its finished tasks, and how long those took.
  double finished = 0, seconds = 0;
  /// The items of the task that it is on, how long that has run, and the items of those that wait.
  double running = 0, running_seconds = 0, waiting = 0;

  bool is_idle() const { return running + waiting == 0; }
};

/// Deals out items on demand. A partition starts on those whose inputs it holds, and then takes from the end
/// of another's. It knows nothing but the loads, so every rank can run its own and all will agree.
class Dealer {
 public:
  struct Deal {
    std::size_t partition;
    Span items;
  };

  Dealer(const Group& group, Spans own) : group_(group), left_(std::move(own)) {}

  bool is_empty() const { return undealt() == 0; }
  /// If every partition is idle, it deals something, unless it is empty.
  std::vector<Deal> deal(std::span<const Load> loads);
  /// All that is left, to those who hold it.
  std::vector<Deal> deal_the_rest();

 private:
  struct Outlook;

  double undealt() const;
  double fewest(std::size_t partition) const;
  double wanted(const Outlook& outlook, std::size_t partition) const;
  std::optional<std::size_t> source_for(const Outlook& outlook, std::size_t partition) const;
  Deal take(std::size_t partition, std::size_t source, double count);

  const Group& group_;
  Spans left_;
};

}  // namespace separatrix::exec
