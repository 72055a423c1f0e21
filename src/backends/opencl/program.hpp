#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "backends/opencl/api.hpp"
#include "device/backend.hpp"

namespace separatrix::backends::opencl {

/// A loaded kernel, whether we generated it or a user wrote it. Only a generated one needs the last three
/// arguments.
class Program : public device::Program, public device::UserProgram {
 public:
  Program(Object device, Object queue, Owned program, const std::string& name,
          std::vector<ir::Type> inputs = {}, int team = 0, bool team_fits = false);

  void launch(const device::Launch& launch) override;
  void launch(const device::Grid& grid, std::span<const device::UserArgument> arguments) override;
  bool can_launch() const override { return team_fits_ || group_ <= largest_group_; }
  std::size_t largest_block() const override { return largest_group_; }

 private:
  void set(Count position, std::size_t bytes, const void* value);
  void enqueue(const device::Grid& grid);

  Object queue_;
  Owned program_;
  Owned kernel_;
  std::vector<ir::Type> inputs_;
  std::size_t largest_group_;
  std::size_t group_;
  bool team_fits_;
  /// A kernel's arguments are shared by all threads.
  std::mutex arguments_;
};

}  // namespace separatrix::backends::opencl
