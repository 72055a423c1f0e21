#pragma once

#include <optional>

#include "base/stopwatch.hpp"
#include "exec/context.hpp"

namespace separatrix::exec {

/// How much longer a job will take, from its speed between reports.
class Forecast {
 public:
  void report(double fraction, double seconds);
  /// What happens until the next report, such as compiling or writing, says nothing about the speed.
  void pause() { last_.reset(); }
  /// Zero until the job has been watched for long enough.
  double seconds_left() const;

 private:
  struct Report {
    double fraction, seconds;
  };
  std::optional<Report> last_;
  Report watched_ = {0, 0};
  double done_ = 0;
};

/// Starting a GPU takes about a second. So a job whose device nobody has chosen starts on the CPU, and moves
/// only if it proves long. That changes no bit.
class Placement {
 public:
  /// A lone member stays on the CPU even if a GPU has been started.
  explicit Placement(bool is_lone_member);

  Context& device() const { return *device_; }

  /// Told how far a job of `width` members or sites has come. If it should start again on a GPU, this makes
  /// that the device and returns true.
  bool moves(double fraction, std::size_t width);
  void pause() { forecast_.pause(); }

 private:
  Context* device_ = nullptr;
  bool is_final_ = false;
  Stopwatch stopwatch_;
  Forecast forecast_;
};

}  // namespace separatrix::exec
