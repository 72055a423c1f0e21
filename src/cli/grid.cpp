#include "cli/grid.hpp"

#include <algorithm>
#include <cmath>

#include "base/process.hpp"
#include "base/spacing.hpp"
#include "cli/flags.hpp"

namespace separatrix::cli {
namespace {

struct Assignment {
  Setting setting;
  std::string_view value;
};

Assignment parse_assignment(const model::Model& model, std::string_view flag, std::string_view typed,
                            std::string_view form) {
  const std::size_t equals = typed.find('=');
  if (equals == std::string_view::npos) refuse("{}: expected {}, but found {}", flag, form, quote(typed));
  return {find_setting(model, flag, trim(typed.substr(0, equals))), typed.substr(equals + 1)};
}

std::vector<double> parse_range(std::string_view typed, std::size_t members_so_far) {
  const std::vector<std::string_view> parts = split(typed, ':');
  const bool is_logarithmic = parts.size() == 4 && lower_case(parts[3]) == "log";
  if (parts.size() != 3 && !is_logarithmic) {
    refuse("--sweep: expected LO:HI:COUNT or LO:HI:COUNT:log, but found {}", quote(typed));
  }
  const double low = number_in("--sweep", parts[0]);
  const double high = number_in("--sweep", parts[1]);
  const auto count = static_cast<std::size_t>(count_in("--sweep", parts[2]));
  if (is_logarithmic && !((low > 0 && high > 0) || (low < 0 && high < 0))) {
    refuse("--sweep: a log sweep from {} to {} would include or cross zero", low, high);
  }
  if (!std::isfinite((high - low) * static_cast<double>(count)))
    refuse("--sweep: {} is too wide", quote(typed));
  const double members = static_cast<double>(members_so_far) * static_cast<double>(count);
  require_memory(8 * members, fmt::format("--sweep: {:.0f} members", members));

  std::vector<double> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    values[i] = evenly_spaced(low, high, count, i);
    if (is_logarithmic && i > 0 && i + 1 < count) {
      const double exponent = evenly_spaced(std::log10(std::abs(low)), std::log10(std::abs(high)), count, i);
      values[i] = std::copysign(std::pow(10.0, exponent), low);
    }
  }
  return values;
}

}  // namespace

Setting find_setting(const model::Model& model, std::string_view flag, std::string_view name) {
  if (const auto position = find_name(model.parameters, name)) return {false, *position};
  if (const auto position = find_name(model.states, name)) return {true, *position};
  for (const auto* list : {&model.numbers, &model.derived, &model.fixed, &model.aux}) {
    if (const auto position = find_name(*list, name)) {
      refuse("{}: {} is not a parameter; to change it, declare it with 'par' ({}:{})", flag, quote(name),
             model.file, (*list)[*position].location.line);
    }
  }
  std::vector<std::string> names;
  for (const auto* list : {&model.parameters, &model.states}) {
    for (const model::Definition& definition : *list) names.push_back(definition.name);
  }
  refuse("{}: {} has no parameter or state {}{}", flag, model.file, quote(name), suggest(name, names));
}

std::string heading_of(const model::Model& model, Setting setting) {
  return setting.is_state ? model.states[setting.position].name + "_0"
                          : model.parameters[setting.position].name;
}

Grid set_and_sweep(model::Model& model, const std::vector<std::string>& sets,
                   const std::vector<std::string>& sweeps) {
  const auto definition_of = [&](Setting setting) -> model::Definition& {
    return (setting.is_state ? model.states : model.parameters)[setting.position];
  };
  std::vector<Setting> given;
  for (const std::string& typed : sets) {
    const Assignment assignment = parse_assignment(model, "--set", typed, "NAME=VALUE");
    definition_of(assignment.setting).value = number_in("--set", assignment.value);
    given.push_back(assignment.setting);
  }
  Grid grid;
  for (const std::string& typed : sweeps) {
    const Assignment assignment = parse_assignment(model, "--sweep", typed, "NAME=LO:HI:COUNT");
    const std::string& name = definition_of(assignment.setting).name;
    if (std::count(given.begin(), given.end(), assignment.setting) > 0) {
      refuse("--sweep: {} is already set or swept", quote(name));
    }
    given.push_back(assignment.setting);
    std::vector<double> values = parse_range(assignment.value, grid.members);
    for (Axis& slower : grid.axes) slower.stride *= values.size();
    grid.members *= values.size();
    grid.axes.push_back({assignment.setting, heading_of(model, assignment.setting), std::move(values)});
  }
  return grid;
}

void require_memory(double numbers, std::string_view what) {
  const double bytes = numbers * sizeof(double);
  const auto available = static_cast<double>(host_memory());
  if (bytes > available) {
    refuse("{} need at least {} of memory, and this machine has {}", what, describe_bytes(bytes),
           describe_bytes(available));
  }
}

}  // namespace separatrix::cli
