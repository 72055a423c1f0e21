#include "model/statements.hpp"

#include <cmath>

#include "base/file.hpp"
#include "base/text.hpp"
#include "model/formula.hpp"

namespace separatrix::model {
namespace {

constexpr double most_table_points = 1e7;

double read_number(Scanner& scanner, std::string_view what) {
  const Location location = scanner.location();
  const std::string_view typed = scanner.word();
  if (const std::optional<double> value = parse_number(typed)) return *value;
  scanner.model().refuse(location, "expected {}, but found {}", what,
                         typed.empty() ? "nothing" : quote(typed));
}

Table checked_table(const Model& model, Location location, double points, double low, double high) {
  if (points < 2 || points > most_table_points || points != std::floor(points))
    model.refuse(location, "the table has {} points; it may have a whole number from 2 to {}", points,
                 most_table_points);
  if (!(low < high && std::isfinite(high - low)))
    model.refuse(location, "the table runs from {} to {}; it must rise", low, high);
  return {.points = static_cast<std::size_t>(points), .low = low, .high = high};
}

Table read_table_file(const Model& model, Location location, const std::filesystem::path& file) {
  constexpr std::size_t largest_file = 256 << 20;
  std::string text;
  try {
    text = read_file(file, largest_file);
  } catch (const Error& problem) {
    model.refuse(location, "{}", problem.what());
  }
  std::vector<double> numbers;
  std::string_view rest = text;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  const char line_end = rest.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (int line = 1; const std::string_view typed : split(rest, line_end)) {
    const std::string_view cell = trim(typed.substr(0, typed.find('#')));
    const bool is_quoted = cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
    const std::optional<double> value = parse_number(is_quoted ? cell.substr(1, cell.size() - 2) : cell);
    if (!cell.empty() && !value)
      model.refuse(location, "{}:{}: expected one number, but found {}", file.string(), line, quote(cell));
    if (value) numbers.push_back(*value);
    ++line;
  }
  if (numbers.size() < 3 || numbers[0] != static_cast<double>(numbers.size() - 3))
    model.refuse(
        location,
        "{} has {} numbers; it needs a count, the first and last arguments, and then that many values",
        file.string(), numbers.size());
  Table table = checked_table(model, location, numbers[0], numbers[1], numbers[2]);
  table.values.assign(numbers.begin() + 3, numbers.end());
  return table;
}

}  // namespace

Event parse_event(Scanner& scanner) {
  Event event;
  const Location location = scanner.location();
  const double sign = read_number(scanner, "1 or -1");
  if (sign == 0)
    scanner.model().refuse(location, "'global 0': events at an exact zero are not supported; use 1 or -1");
  if (std::abs(sign) != 1)
    scanner.model().refuse(location, "the event's direction is {}; it must be 1 or -1", sign);
  event.is_upward = sign > 0;
  event.condition.location = scanner.location();
  const bool has_braces = scanner.accept("{");
  event.condition.formula = parse_leading_formula(scanner);
  if (has_braces) scanner.expect("}");
  scanner.expect("{");
  while (!scanner.accept("}")) {
    if (scanner.accept(";")) continue;
    const Location place = scanner.location();
    Definition assignment = {scanner.expect_name("a state, a parameter or '}'"), place};
    scanner.expect("=");
    assignment.formula = parse_leading_formula(scanner);
    if (!scanner.rest().starts_with('}')) scanner.expect(";");
    if (lower_case(assignment.name) != "arret") {
      event.assignments.push_back(std::move(assignment));
    } else if (assignment.formula.size() == 1 && assignment.formula[0].kind == Instruction::Kind::Number) {
      event.stops = assignment.formula[0].number > 0;
    } else {
      scanner.model().refuse(place, "arret must be a plain number: 1 to stop");
    }
  }
  scanner.expect_end();
  return event;
}

std::pair<Definition, Table> parse_table(Scanner& scanner) {
  const Model& model = scanner.model();
  const Location location = scanner.location();
  Definition definition = {
      .name = scanner.expect_name("the table's name"), .location = location, .arguments = {"t"}};
  const Location place = scanner.location();
  if (scanner.rest().starts_with('@')) model.refuse(place, "'@': tables of two arguments are not supported");
  if (scanner.at_end()) scanner.unexpected("'%' or a file's name");
  if (!scanner.accept("%")) {
    const std::filesystem::path file = std::filesystem::path(model.file).parent_path() / scanner.word();
    scanner.expect_end();
    return {definition, read_table_file(model, place, file)};
  }
  const double points = read_number(scanner, "a count of points");
  const double low = read_number(scanner, "the first argument");
  const double high = read_number(scanner, "the last argument");
  definition.formula = parse_formula(scanner);
  return {definition, checked_table(model, place, points, low, high)};
}

}  // namespace separatrix::model
