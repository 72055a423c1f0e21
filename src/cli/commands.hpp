#pragma once

#include <optional>
#include <string>
#include <vector>

// Each command takes its flags as they were typed, and returns the exit status.
namespace separatrix::cli {

enum ExitStatus { Success = 0, Failure = 1, BadInput = 2, SomeMembersFailed = 3 };

using Flag = std::optional<std::string>;

struct RunFlags {
  std::string model;
  std::vector<std::string> set;
  std::vector<std::string> sweep;
  std::vector<std::string> stop_at, observe, sensitivity;
  Flag from, to, transient, method, dt, max_dt, rtol, atol, max_steps, save, section, lyapunov, seed, device,
      out;
  std::string precision = "f64";
};

struct BenchFlags {
  std::string workload;
  Flag size, steps, device;
  bool json = false;
};

ExitStatus run(const RunFlags& flags);
ExitStatus explain(const RunFlags& flags);
ExitStatus devices(bool json);
ExitStatus bench(const BenchFlags& flags);

}  // namespace separatrix::cli
