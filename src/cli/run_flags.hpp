#pragma once

#include <span>
#include <variant>

#include "cli/commands.hpp"

namespace separatrix::cli {

/// One flag of `run` and `explain`.
struct FlagRow {
  const char* name;
  std::variant<Flag RunFlags::*, std::vector<std::string> RunFlags::*> field;
  const char* value;
  const char* group;
  const char* help;
  bool changes_results = true;
};

std::span<const FlagRow> run_flag_rows();

/// The flags that the results depend on, each as `--name=value`, in a fixed order.
std::vector<std::string> arguments_of(const RunFlags& flags);

/// Takes from those of an earlier run what `flags` does not give. Each --set is kept.
RunFlags with_earlier(RunFlags flags, const std::vector<std::string>& arguments);

}  // namespace separatrix::cli
