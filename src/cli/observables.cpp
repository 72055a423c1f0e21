#include "cli/observables.hpp"

#include <fmt/ranges.h>
#include <cmath>
#include "base/text.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "model/equations.hpp"
#include "model/formula.hpp"

namespace separatrix::cli {
namespace {

using enum detail::Observation;

constexpr std::array<std::pair<std::string_view, detail::Observation>, 10> observations = {
    {{"min", Min},
     {"max", Max},
     {"argmin", ArgMin},
     {"argmax", ArgMax},
     {"mean", Mean},
     {"std", Deviation},
     {"integral", Integral},
     {"count", Count},
     {"period", Period},
     {"peaks", Peaks}}};

/// Reads the flag's text as one line, with errors that name the flag in place of a file.
model::Definition read_flag(model::Model model, std::string_view flag, const std::string& typed,
                            const std::function<model::Formula(model::Scanner&)>& read) {
  model.file = fmt::format("{} {}", flag, quote(typed));
  model.warnings.clear();
  const std::vector<model::Line> lines = model::split_lines(typed);
  if (lines.size() != 1 || typed.find('#') != std::string::npos)
    refuse("{}: expected one line of formula, with no comment", model.file);
  model::Scanner scanner(lines[0], model);
  model::Definition quantity = {"", scanner.location(), read(scanner)};
  scanner.expect_end();
  for (const std::string& warning : model.warnings) tell("warning: " + warning);
  const detail::Term zero = detail::literal(detail::ElementType::Double, 0);
  model::Recorder recorder(model, detail::Terms(model.states.size(), zero), zero,
                           detail::Terms(model.parameters.size(), zero));
  recorder.require_no_noise(quantity, recorder.evaluate_with_aux(quantity));
  return quantity;
}

detail::Observation read_kind(model::Scanner& scanner) {
  const model::Location location = scanner.location();
  const std::string name = scanner.expect_name("an observable, such as max(x)");
  std::vector<std::string> names;
  for (const auto& [known, kind] : observations) {
    if (lower_case(name) == known) return kind;
    names.emplace_back(known);
  }
  scanner.model().refuse(location, "unknown observable {}; there are {}{}", quote(name),
                         fmt::join(names, ", "), suggest(name, names));
}

}  // namespace

Observed parse_observable(const model::Model& model, const std::string& typed) {
  Observed observed = {std::string(trim(typed)), Min, {}};
  observed.quantity = read_flag(model, "--observe", typed, [&](model::Scanner& scanner) {
    observed.kind = read_kind(scanner);
    scanner.expect("(");
    model::Formula formula = parse_leading_formula(scanner);
    if (observed.kind == Peaks) {
      constexpr double most = 10'000;
      scanner.expect(",");
      const model::Location location = scanner.location();
      const double count = scanner.accept_number().value_or(0);
      if (count < 1 || count > most || count != std::floor(count))
        scanner.model().refuse(location, "expected a count of peaks from 1 to {}", most);
      observed.length = static_cast<std::size_t>(count);
    }
    scanner.expect(")");
    return formula;
  });
  return observed;
}

model::Definition parse_quantity(const model::Model& model, std::string_view flag, const std::string& typed) {
  return read_flag(model, flag, typed, model::parse_formula);
}

}  // namespace separatrix::cli
