#include "model/scanner.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace separatrix::model {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

std::size_t skip_digits(std::string_view text, std::size_t from) {
  while (from < text.size() && is_digit(text[from])) ++from;
  return from;
}

}  // namespace

std::vector<Line> split_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<Line> lines;
  bool continues = false;
  int number = 0;
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (std::string_view physical : split(text, line_end)) {
    ++number;
    physical = physical.substr(0, physical.find_last_not_of(" \t\r") + 1);
    if (physical.empty() && !continues) continue;
    Line& line = continues ? lines.back() : lines.emplace_back();
    continues = physical.ends_with('\\') && physical.find('#') == std::string_view::npos;
    if (continues) physical.remove_suffix(1);
    line.locations.resize(line.text.size());
    line.text += physical;
    for (int column = 1; line.locations.size() <= line.text.size(); ++column)
      line.locations.push_back({number, column});
  }
  return lines;
}

std::string_view Scanner::rest() {
  position_ = std::min(line_.text.find_first_not_of(" \t", position_), line_.text.size());
  const std::string_view unread = std::string_view(line_.text).substr(position_);
  return unread.starts_with('#') ? std::string_view() : unread;
}

Location Scanner::location() {
  rest();
  return line_.locations[position_];
}

std::string_view Scanner::take(std::size_t length) {
  const std::string_view taken = rest().substr(0, length);
  position_ += taken.size();
  return taken;
}

bool Scanner::accept(std::string_view symbol) {
  return rest().starts_with(symbol) && !take(symbol.size()).empty();
}

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) unexpected(quote(symbol));
}

void Scanner::expect_end() {
  if (!at_end()) unexpected("an operator or the end of the line");
}

std::optional<std::string> Scanner::accept_name(std::string_view also) {
  const std::string_view text = rest();
  if (text.empty() || !is_letter(text[0])) return std::nullopt;
  const auto belongs = [&](char c) {
    return is_letter(c) || is_digit(c) || also.find(c) != std::string_view::npos;
  };
  const auto length =
      static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), belongs) - text.begin());
  constexpr std::size_t longest = 255;
  if (length > longest)
    model_.refuse(location(), "the name {} has more than {} characters", quote(text), longest);
  return std::string(take(length));
}

std::string Scanner::expect_name(std::string_view what, std::string_view also) {
  if (std::optional<std::string> name = accept_name(also)) return *name;
  unexpected(what);
}

std::optional<double> Scanner::accept_number() {
  const std::string_view text = rest();
  std::size_t end = skip_digits(text, 0);
  if (text.substr(end).starts_with('.')) end = skip_digits(text, end + 1);
  if (end == 0) return std::nullopt;
  if (end < text.size() && (text[end] == 'e' || text[end] == 'E')) {
    const std::size_t digits = end + (text.substr(end + 1).find_first_of("+-") == 0 ? 2 : 1);
    if (skip_digits(text, digits) > digits) end = skip_digits(text, digits);
  }
  const std::optional<double> value = parse_number(text.substr(0, end));
  if (!value)
    model_.refuse(location(), "{} is not a number that a double can hold", quote(text.substr(0, end)));
  take(end);
  return value;
}

std::string_view Scanner::word() { return take(rest().find_first_of(" \t,#")); }

void Scanner::unexpected(std::string_view wanted) {
  if (rest().starts_with('['))
    model_.refuse(location(), "arrays, such as x[1..n] or x[j], are not supported");
  model_.refuse(location(), "expected {}, but found {}", wanted,
                at_end() ? "the end of the line" : quote(rest()));
}

}  // namespace separatrix::model
