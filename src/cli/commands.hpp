#pragma once

#include <optional>
#include <string>
#include <vector>

// Each command takes its flags as they were typed, and returns the exit status.
namespace separatrix::cli {

enum ExitStatus { Success = 0, Failure = 1, BadInput = 2, SomeMembersFailed = 3 };

using Flag = std::optional<std::string>;

inline constexpr const char* device_help =
    "cuda, cuda:1, opencl:gpu, cpu, or a list such as cuda:0,cuda:1; see 'separatrix devices'";

struct RunFlags {
  std::string model;
  std::vector<std::string> set, sweep, sample, stop_at, observe, sensitivity, show;
  Flag samples, sampling, table, seed, from, to, method, dt, max_dt, rtol, atol, max_steps, precision, math,
      device;
  Flag transient, save, section, lyapunov, out, plot, checkpoint;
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
