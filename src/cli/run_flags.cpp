#include "cli/run_flags.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace separatrix::cli {
namespace {

constexpr const char* members_group = "Members";
constexpr const char* solving_group = "Solving";
constexpr const char* results_group = "Results";
constexpr const char* files_group = "Files";

// Checkpoints hold the flags in this order, so a new row may go anywhere, but none may move.
constexpr std::array flag_rows = std::to_array<FlagRow>({
    {"--set", &RunFlags::set, "NAME=VALUE", members_group, "Set a parameter, or a state's initial value"},
    {"--sweep", &RunFlags::sweep, "NAME=LO:HI:COUNT[:log]", members_group,
     "Sweep one, ends included; several make a grid"},
    {"--sample", &RunFlags::sample, "NAME=LO:HI[:log]", members_group,
     "Draw one at random; several are drawn together"},
    {"--samples", &RunFlags::samples, "COUNT", members_group, "How many to draw"},
    {"--sampling", &RunFlags::sampling, "latin|random", members_group,
     "A Latin hypercube (the default), or independent numbers"},
    {"--table", &RunFlags::table, "FILE.csv", members_group,
     "A header of names, and a row of values for each member"},
    {"--seed", &RunFlags::seed, "N", members_group, "Choose the samples and the noise"},
    {"--from", &RunFlags::from, "T", solving_group, "The start time"},
    {"--to", &RunFlags::to, "T", solving_group, "The end time, which may lie before the start"},
    {"--method", &RunFlags::method, "NAME", solving_group,
     "Fixed: euler, midpoint, rk4, adams. Adaptive: cash-karp, dopri5, tsit5, rkf78, bulirsch-stoer. "
     "Stiff: rosenbrock, implicit-euler. With noise: euler-maruyama, sriw1"},
    {"--dt", &RunFlags::dt, "H", solving_group, "The fixed step, or an adaptive method's first step"},
    {"--max-dt", &RunFlags::max_dt, "H", solving_group, "The largest step"},
    {"--rtol", &RunFlags::rtol, "X", solving_group, "The relative tolerance of an adaptive method"},
    {"--atol", &RunFlags::atol, "X", solving_group, "The absolute tolerance of an adaptive method"},
    {"--max-steps", &RunFlags::max_steps, "N", solving_group, "The most steps that a member may take"},
    {"--stop-at", &RunFlags::stop_at, "T", solving_group,
     "A time at which the equations jump, which no step may cross"},
    {"--precision", &RunFlags::precision, "f64|f32", solving_group,
     "Double (the default) or single precision"},
    {"--math", &RunFlags::math, "reproducible|fast", solving_group,
     "With f32, fast lets a GPU approximate functions, so that devices differ"},
    {"--device", &RunFlags::device, "SPEC", solving_group, device_help, false},
    {"--transient", &RunFlags::transient, "T", results_group, "Write and observe nothing before this time"},
    {"--save", &RunFlags::save, "end|COUNT", results_group,
     "Write only the end, or COUNT evenly spaced times"},
    {"--observe", &RunFlags::observe, "'max(x)'", results_group,
     "Add a column: min, max, argmin, argmax, mean, std, integral, count or period of a formula, or "
     "peaks(formula,K)"},
    {"--section", &RunFlags::section, "FORMULA", results_group,
     "Write the first --save COUNT states at which this rises through zero"},
    {"--lyapunov", &RunFlags::lyapunov, "K", results_group, "Add the K largest Lyapunov exponents"},
    {"--sensitivity", &RunFlags::sensitivity, "NAME", results_group,
     "Add the states' derivatives by a parameter or an initial value"},
    {"--out", &RunFlags::out, "FILE", files_group,
     "Write .csv, .npy or .h5, instead of CSV to standard output", false},
    {"--plot", &RunFlags::plot, "FILE", files_group, "Draw a .png, .svg or .pdf", false},
    {"--show", &RunFlags::show, "COLUMN", files_group,
     "What the plot shows; by default the observables, or else the states", false},
    {"--checkpoint", &RunFlags::checkpoint, "FILE", files_group,
     "Keep the work so far here, so that the same command resumes", false},
});

std::vector<std::string> values_of(const Flag& flag) {
  return flag ? std::vector{*flag} : std::vector<std::string>();
}
std::vector<std::string> values_of(const std::vector<std::string>& list) { return list; }

void add_value(Flag& flag, const std::string& value) { flag = value; }
void add_value(std::vector<std::string>& list, const std::string& value) { list.push_back(value); }

}  // namespace

std::span<const FlagRow> run_flag_rows() { return flag_rows; }

std::vector<std::string> arguments_of(const RunFlags& flags) {
  RunFlags plain = flags;
  plain.precision = flags.precision.value_or("f64");
  std::vector<std::string> arguments;
  for (const FlagRow& row : flag_rows) {
    for (const std::string& value :
         std::visit([&](auto field) { return values_of(plain.*field); }, row.field)) {
      if (row.changes_results) arguments.push_back(fmt::format("{}={}", row.name, value));
    }
  }
  return arguments;
}

RunFlags with_earlier(RunFlags flags, const std::vector<std::string>& arguments) {
  const RunFlags given = flags;
  flags.set.clear();
  for (const std::string& argument : arguments) {
    const std::string name = argument.substr(0, argument.find('='));
    const auto* row = std::ranges::find(flag_rows, name, &FlagRow::name);
    if (row == flag_rows.end() || !row->changes_results || name == argument)
      refuse("{} holds the argument {}, which this version does not know", flags.model, quote(argument));
    const auto take = [&](auto field) {
      if (name == "--set" || values_of(given.*field).empty())
        add_value(flags.*field, argument.substr(name.size() + 1));
    };
    std::visit(take, row->field);
  }
  flags.set.insert(flags.set.end(), given.set.begin(), given.set.end());
  return flags;
}

}  // namespace separatrix::cli
