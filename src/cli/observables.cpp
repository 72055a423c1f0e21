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
model::OutsideFormula read_flag(const model::Model& model, std::string_view flag, const std::string& typed,
                                const std::function<model::Formula(model::Scanner&)>& read) {
  model::OutsideFormula formula =
      read_formula(model, {fmt::format("{} {}", flag, quote(typed)), typed}, read);
  for (const std::string& warning : formula.warnings) warn(warning);
  return formula;
}

detail::Observation read_kind(model::Scanner& scanner) {
  const model::Location location = scanner.location();
  const std::string name = scanner.expect_name("an observable, such as max(x)");
  std::vector<std::string> names;
  for (const auto& [known, kind] : observations) {
    if (lower_case(name) == known) return kind;
    names.emplace_back(known);
  }
  refuse_at(location, "unknown observable {}; there are {}{}", quote(name), fmt::join(names, ", "),
            suggest(name, names));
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
        refuse_at(location, "expected a count of peaks from 1 to {}", most);
      observed.length = static_cast<std::size_t>(count);
    }
    scanner.expect(")");
    return formula;
  });
  return observed;
}

model::OutsideFormula parse_quantity(const model::Model& model, std::string_view flag,
                                     const std::string& typed) {
  return read_flag(model, flag, typed, model::parse_formula);
}

}  // namespace separatrix::cli
