#pragma once

#include <memory>
#include <variant>

#include "base/file.hpp"
#include "results/layout.hpp"

// docs/results.md describes the format. Without libhdf5, each of these throws InputError.
namespace separatrix::results {

/// All that is needed to repeat a run.
struct Recipe {
  /// The flags that the results depend on, each as `--name=value`.
  std::vector<std::string> arguments;
  /// The name and the contents of each file that was read, the model first.
  std::vector<std::pair<std::string, std::string>> inputs;
};

using Attributes = std::vector<std::pair<std::string, std::variant<std::string, double, std::int64_t>>>;

std::unique_ptr<Sink> make_hdf5(const Layout& layout, const Recipe& recipe, const Attributes& options,
                                AtomicFile& file);

Recipe read_recipe(const std::string& path);

}  // namespace separatrix::results
