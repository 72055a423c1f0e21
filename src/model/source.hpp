#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace separatrix::model {

/// A file that was read, or a formula from outside one.
struct Source {
  std::string name;
  std::string text;
};

/// Gives a file's contents, as read_file does.
using FileReader = std::function<std::string(const std::filesystem::path&, std::size_t limit)>;

struct Location {
  const Source* source = nullptr;
  /// Both count from 1.
  int line = 0;
  int column = 0;
};

/// "file:line:column: message", and then the line itself over a caret.
std::string describe(Location location, std::string_view message);

template <class... Args>
[[noreturn]] void refuse_at(Location location, fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(describe(location, fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace separatrix::model
