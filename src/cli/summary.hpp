#pragma once

#include <array>

#include "cli/commands.hpp"
#include "results/layout.hpp"

namespace separatrix::cli {

/// Counts how the members ended.
class Summary : public results::Sink {
 public:
  explicit Summary(const results::Layout& layout) : layout_(layout) {}

  void add(const results::Chunk& chunk) override;

  /// Such as "8 of 10 ok and 1 stopped by an event".
  std::string successes() const;
  /// Tells the user of each kind of failure, and what to try.
  ExitStatus report_failures(bool is_map) const;

 private:
  struct Tally {
    std::size_t count = 0;
    std::size_t first_member = 0;
    double time = 0;
  };

  const results::Layout& layout_;
  std::array<Tally, static_cast<std::size_t>(Status::Running)> tallies_;
};

}  // namespace separatrix::cli
