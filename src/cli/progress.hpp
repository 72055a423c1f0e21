#pragma once

#include <optional>

#include "base/stopwatch.hpp"

namespace separatrix::cli {

/// A bar on standard error, if that is a terminal, with the rate and the time left.
class ProgressBar {
 public:
  /// It stays hidden if the results go to the same screen.
  ProgressBar(std::size_t members, bool shares_the_screen);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { hide(); }

  void show(double members_done);
  void hide();

 private:
  double members_;
  bool is_wanted_;
  bool is_shown_ = false;
  /// The rate is measured from the first call, so that it leaves out compiling and what a checkpoint held.
  std::optional<double> first_done_;
  Stopwatch since_first_, since_shown_;
};

}  // namespace separatrix::cli
