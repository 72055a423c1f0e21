// What picks by position: sums, shifts, tables and networks. Each is written out term by term.
#include <cmath>

#include "base/text.hpp"
#include "model/equations.hpp"

namespace separatrix::model {
namespace {

Term added(const Term& total, const Term& term) { return total ? detail::apply<"add">(total, term) : term; }

/// Which input term k of sum j reads. It is negative for none.
double input_of(const Network& network, std::size_t j, std::size_t k) {
  using enum Network::Kind;
  if (network.kind == Dense) return static_cast<double>(k);
  const auto size = static_cast<std::int64_t>(network.size);
  std::int64_t place = static_cast<std::int64_t>(j + k) - static_cast<std::int64_t>(network.terms / 2);
  if (network.kind == PeriodicConvolution) place = (place % size + size) % size;
  if (network.kind == EvenConvolution) place = size - 1 - std::abs(size - 1 - std::abs(place));
  return place < size ? static_cast<double>(place) : -1;
}

}  // namespace

Recorder::Value Recorder::sum(const Instruction& instruction, std::span<const Value> limits,
                              std::span<const Instruction> body, const Scope& scope) {
  if (sum_index_) refuse_at(instruction.location, "sums within sums are not supported, as in XPP");
  for (const Value& limit : limits) {
    if (limit.stray_shift != nullptr) return limit;
  }
  const std::optional<double> low = known_value(limits[0].term);
  const std::optional<double> high = known_value(limits[1].term);
  if (!low || !high || !(std::abs(*low) + std::abs(*high) < 1e9))
    refuse_at(instruction.location,
              "the limits of a sum must be plain arithmetic on numbers, or on parameters that do not vary");
  Value total;
  for (auto i = static_cast<int>(*low); i <= static_cast<int>(*high) && total.stray_shift == nullptr; ++i) {
    sum_index_ = number(i);
    const Value term = run(body, scope);
    total = {added(total.term, term.term), term.stray_shift};
  }
  sum_index_.reset();
  return total.term ? total : Value{number(0)};
}

// XPP keeps the states and then the fixed quantities in one list, and the constants in another.
Term Recorder::shifted(const Instruction& first, double places) {
  const Symbol* symbol = model_.find(first.text);
  if (symbol == nullptr || symbol->role >= Role::Function) refuse_name(first, {"", first.location});
  const std::size_t states = model_.states.size();
  const bool is_constant = symbol->role != Role::State && symbol->role != Role::Fixed;
  const std::size_t start =
      is_constant ? symbol->rank : symbol->position + (symbol->role == Role::Fixed ? states : 0);
  const double place = static_cast<double>(start) + std::trunc(places);
  const std::size_t count = is_constant ? model_.constants.size() : states + model_.fixed.size();
  if (!(place >= 0 && place < static_cast<double>(count))) return nullptr;
  const auto k = static_cast<std::size_t>(place);
  const auto value =
      values_.find(is_constant ? model_.constants[k]
                               : lower_case((k < states ? model_.states[k] : model_.fixed[k - states]).name));
  return value == values_.end() ? nullptr : value->second;
}

Recorder::Value Recorder::shift(const Instruction& first, const Term& places) {
  if (const std::optional<double> known = known_value(places)) {
    const Term value = shifted(first, *known);
    return value ? Value{value} : Value{number(0), &first};
  }
  if (!shifted(first, 0)) return {number(0), &first};
  int least = 0;
  while (shifted(first, least - 1)) --least;
  Terms options;
  for (int k = least; const Term value = shifted(first, k); ++k) options.push_back(value);
  return {choose(places, least, options, first.location)};
}

// Outside the options it is NaN, so that the member fails.
Term Recorder::choose(const Term& position, double least, const Terms& options, Location location) {
  count_terms(3 * options.size(), location);
  const Term whole =
      detail::apply<"select">(detail::apply<"less">(position, number(0)), detail::apply<"ceil">(position),
                              detail::apply<"floor">(position));
  Term chosen = number(std::nan(""));
  for (const Term& option : options)
    chosen = detail::apply<"select">(detail::apply<"equal">(whole, number(least++)), option, chosen);
  return chosen;
}

// A formula is evaluated at the points that are needed, so it follows the parameters of each member.
Term Recorder::point_of(const Table& table, const Term& k) {
  const double spacing = (table.high - table.low) / static_cast<double>(table.points - 1);
  const Term argument =
      detail::apply<"add">(number(table.low), detail::apply<"multiply">(k, number(spacing)));
  if (table.values.empty()) return evaluate(table.definition, Terms{argument});
  return look_up_ ? look_up_(table, argument) : argument;
}

Term Recorder::point_of(const Table& table, std::size_t k) {
  if (const auto known = points_.find({&table, k}); known != points_.end()) return known->second;
  const Term value =
      table.values.empty() ? point_of(table, number(static_cast<double>(k))) : number(table.values[k]);
  return points_[{&table, k}] = value;
}

Term Recorder::interpolate(const Table& table, const Term& x) {
  const auto last = static_cast<double>(table.points - 1);
  const Term place = detail::apply<"divide">(detail::apply<"subtract">(x, number(table.low)),
                                             number((table.high - table.low) / last));
  if (const std::optional<double> k = known_value(place, false);
      k && *k >= 0 && *k <= last && *k == std::floor(*k))
    return point_of(table, static_cast<std::size_t>(*k));
  const Term point =
      detail::apply<"min">(detail::apply<"max">(detail::apply<"floor">(place), number(0)), number(last - 1));
  const Term first = point_of(table, point);
  const Term rise = detail::apply<"subtract">(point_of(table, detail::apply<"add">(point, number(1))), first);
  return detail::apply<"add">(first,
                              detail::apply<"multiply">(rise, detail::apply<"subtract">(place, point)));
}

const Table& Recorder::table_named(const Instruction& use, std::size_t points) const {
  const Symbol* symbol = model_.find(use.text);
  if (symbol == nullptr || symbol->role != Role::Table)
    refuse_at(use.location, "{} is not a table", quote(use.text));
  const Table& table = model_.tables[symbol->position];
  if (table.points < points)
    refuse_at(use.location, "{} has {} points, and the network needs {}", quote(use.text), table.points,
              points);
  return table;
}

Terms Recorder::sums_of(const Network& network) {
  const bool shares_weights = network.kind < Network::Kind::Dense;
  count_terms(2 * network.size * network.terms, network.definition.location);
  const std::size_t weight_count = network.terms * (shares_weights ? 1 : network.size);
  const Table& weights = table_named(network.weights, weight_count);
  Terms sums(network.size);
  for (std::size_t j = 0; j < network.size; ++j) {
    for (std::size_t k = 0; k < network.terms; ++k) {
      const std::size_t entry = shares_weights ? k : j * network.terms + k;
      const std::optional<double> input =
          network.kind == Network::Kind::Sparse
              ? known_value(point_of(table_named(network.positions, weight_count), entry))
              : input_of(network, j, k);
      if (!input)
        refuse_at(network.positions.location, "the positions must be plain arithmetic that does not vary");
      if (*input < 0) continue;
      const Term value = shifted(network.first, *input);
      if (!value) refuse_at(network.first.location, "no name stands {} places after this one", *input);
      sums[j] = added(sums[j], detail::apply<"multiply">(point_of(weights, entry), value));
    }
    if (!sums[j]) sums[j] = number(0);
  }
  return sums;
}

Term Recorder::element_of(const Network& network, const Instruction& use, const Term& position) {
  // XPP would quietly use the value from the previous evaluation.
  if (!has_fixed_)
    refuse_at(use.location, "networks are computed last, so only an equation or an aux quantity can use {}",
              quote(use.text));
  if (!networks_.contains(&network)) networks_.emplace(&network, sums_of(network));
  const Terms& sums = networks_.at(&network);
  const std::optional<double> known = known_value(position);
  if (!known) return choose(position, 0, sums, use.location);
  if (!(*known > -1 && *known < static_cast<double>(sums.size())))
    refuse_at(use.location, "{} has the elements 0 to {}, and no {}", quote(use.text), sums.size() - 1,
              *known);
  return sums[static_cast<std::size_t>(*known)];
}

}  // namespace separatrix::model
