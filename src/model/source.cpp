#include "model/source.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace separatrix::model {

std::string describe(Location location, std::string_view message) {
  constexpr std::size_t before = 60;
  constexpr std::size_t widest = 100;
  const std::vector<std::string_view> lines = lines_of(location.source->text);
  const std::string_view line = lines.at(static_cast<std::size_t>(location.line - 1));
  const std::size_t column = std::min(static_cast<std::size_t>(location.column - 1), line.size());
  const std::size_t first = column - std::min(column, before);
  std::string shown = first > 0 ? "..." : "";
  const std::size_t indent = shown.size() + column - first;
  // One safe character a byte, so that the caret lines up and a file cannot drive the terminal.
  for (const char c : line.substr(first, widest)) shown += c == '\t' ? ' ' : c >= ' ' && c <= '~' ? c : '?';
  if (line.size() > first + widest) shown += "...";
  return fmt::format("{}:{}:{}: {}\n  {}\n  {:>{}}", location.source->name, location.line, location.column,
                     message, shown, '^', indent + 1);
}

}  // namespace separatrix::model
