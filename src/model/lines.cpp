#include "model/lines.hpp"

#include "base/text.hpp"

namespace separatrix::model {
namespace {

std::string_view without_comment(std::string_view line) {
  const std::string_view start = trim(line);
  if (start.starts_with('"') || start.starts_with("''")) return {};
  const bool includes = line.starts_with("#include ") || line.starts_with("#include\t");
  line = line.substr(0, line.find('#', includes ? 1 : 0));
  return line.substr(0, line.find_last_not_of(" \t\r\x1a") + 1);
}

}  // namespace

std::vector<Line> split_lines(const Source& source) {
  if (source.text.starts_with("\xFF\xFE") || source.text.starts_with("\xFE\xFF"))
    refuse_at({&source, 1, 1}, "the file is UTF-16; save it as UTF-8 or plain text");
  std::vector<Line> lines;
  bool continues = false;
  int number = 0;
  for (const std::string_view typed : lines_of(source.text)) {
    ++number;
    std::string_view physical = without_comment(typed);
    if (physical.empty() && !continues) continue;
    Line& line = continues ? lines.back() : lines.emplace_back();
    continues = physical.ends_with('\\');
    if (continues) physical.remove_suffix(1);
    line.locations.resize(line.text.size());
    line.text += physical;
    for (int column = 1; line.locations.size() <= line.text.size(); ++column)
      line.locations.push_back({&source, number, column});
  }
  return lines;
}

}  // namespace separatrix::model
