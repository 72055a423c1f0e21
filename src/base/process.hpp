#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace separatrix {

/// An empty variable counts as unset.
std::optional<std::string> environment_variable(const char* name);

/// Searches PATH, unless the name holds a slash.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct Command {
  std::vector<std::string> arguments;
  std::filesystem::path output;
  /// Where standard error goes; with the output if empty.
  std::filesystem::path errors = {};
  /// NAME=VALUE entries that take precedence over our own environment.
  std::vector<std::string> environment = {};
};

/// Runs the command without a shell and returns its exit status, or 128 plus the signal that ended it.
int run_command(const Command& command);

/// Changes in the child of a fork(), where the threads and drivers of the parent no longer exist.
unsigned fork_generation();

/// Notes that so many processes of one job are on this machine. Each should then use only its share of the
/// cores, unless OMP_NUM_THREADS says otherwise.
void share_cores_among(int processes);
int share_of_cores();

/// The main memory that this process may use, in bytes.
std::uint64_t host_memory();

}  // namespace separatrix
