#include "model/options.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace separatrix::model {
namespace {

// These set up XPP's windows, its AUTO interface, its storage and the inner workings of solvers that we lack.
constexpr std::string_view ignored_options =
    "autoeval autovar autoxmax autoxmin autoymax autoymin axes back backcolor bandlo bandup bell big bigfont "
    "bound "
    "bounds but colormap colorize colorlo colorhi colorvia delay dfdraw dfgrid ds dsmax dsmin dtmin dwcolor "
    "epsl epss "
    "epsu forecolor grads height jac_eps logfile lt maxstor mwcolor ncdraw newt_iter newt_tol nmax nmesh "
    "normmax normmin "
    "nplot npr ntst output parmax parmin phi plotfmt ps_color ps_font ps_fsize ps_lw quiet runnow small "
    "smallfont "
    "smc theta tutorial umc vmaxpts width xhi xlo xmax xmin xnc xp xplot yhi ylo ymax ymin ync yp yplot zmax "
    "zmin zp "
    "zplot";

// These would change the results.
constexpr std::string_view unsupported_options =
    "dll_fun dll_lib fold poimap poipln poisgn poistop poivar range rangehigh rangelow rangeoldic rangeover "
    "rangereset "
    "rangestep stoch tor_per";

constexpr std::string_view numerical_options =
    "atol atoler dt dtmax meth method njmp nout seed t0 tol toler total trans transient";

bool is_among(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> listed = split(names, ' ');
  return std::find(listed.begin(), listed.end(), name) != listed.end();
}

struct XppMethod {
  /// XPP looks at the first letter alone.
  char letter;
  std::string_view ours;
  bool is_the_same;
};

constexpr std::array methods = {XppMethod{'e', "euler", true},          XppMethod{'r', "rk4", true},
                                XppMethod{'5', "dopri5", true},         XppMethod{'a', "adams", true},
                                XppMethod{'b', "implicit-euler", true}, XppMethod{'m', "midpoint", false},
                                XppMethod{'q', "cash-karp", false},     XppMethod{'8', "rkf78", false},
                                XppMethod{'g', "rosenbrock", false},    XppMethod{'s', "rosenbrock", false},
                                XppMethod{'c', "rosenbrock", false},    XppMethod{'2', "rosenbrock", false}};

void set_method(Model& model, std::string_view typed, Location location) {
  const char letter = lower_case(typed)[0];
  // Neither of these is an ODE, so no other method could stand in.
  if (letter == 'd') model.refuse(location, "method {}: maps are not supported", quote(typed));
  if (letter == 'v') model.refuse(location, "method {}: Volterra equations are not supported", quote(typed));
  if (letter == 'y')
    model.refuse(location, "method {}: second-order equations are not supported", quote(typed));
  Options& options = model.options;
  options.method.clear();
  options.method_note = model.describe(
      location, fmt::format("method {} is not supported; choose one with --method", quote(typed)));
  for (const XppMethod& method : methods) {
    if (method.letter != letter) continue;
    options.method = method.ours;
    const std::string note = fmt::format("using {} in place of XPP's {}", method.ours, quote(typed));
    options.method_note = method.is_the_same ? "" : model.describe(location, note);
  }
}

void set_number(Model& model, const std::string& name, std::string_view typed, Location location) {
  const std::optional<double> parsed = parse_number(typed);
  const auto checked = [&](const char* wanted, auto is_good) {
    if (!parsed || !is_good(*parsed))
      model.refuse(location, "{} is {}; it must be {}", name, quote(typed), wanted);
    return *parsed;
  };
  const auto any = [&] { return checked("a number", [](double) { return true; }); };
  const auto not_negative = [&] {
    return checked("a number, zero or more", [](double x) { return x >= 0; });
  };
  Options& options = model.options;
  if (name == "t0") options.start = any();
  if (name == "total") options.total = not_negative();
  if (name == "dt") options.dt = checked("a number other than zero", [](double x) { return x != 0; });
  if (name == "dtmax") options.max_dt = checked("a positive number", [](double x) { return x > 0; });
  if (name.starts_with("trans")) options.transient = any();
  if (name.starts_with("tol")) options.rtol = not_negative();
  if (name.starts_with("atol")) options.atol = not_negative();
  if (name == "seed") {
    const auto is_whole = [&](double) { return parse_count(typed).has_value(); };
    options.seed = static_cast<std::uint64_t>(checked("a whole number, zero or more", is_whole));
  }
  if (name == "nout" || name == "njmp") {
    const auto is_count = [&](double) { return parse_count(typed).value_or(0) > 0; };
    options.steps_per_output = static_cast<std::int64_t>(checked("a positive whole number", is_count));
  }
}

// xp2, yp3 and so on choose what further curves show.
bool names_a_curve(const std::string& name) {
  return name.size() == 3 && is_among("xp yp zp", name.substr(0, 2)) && parse_count(name.substr(2));
}

}  // namespace

void parse_options(Scanner& scanner) {
  Model& model = scanner.model();
  while (!scanner.at_end()) {
    if (scanner.accept(",")) continue;
    const Location name_location = scanner.location();
    const std::string name = lower_case(scanner.expect_name("an option's name"));
    scanner.expect("=");
    const Location location = scanner.location();
    const std::string_view value = scanner.word();
    if (value.empty()) scanner.unexpected(fmt::format("a value for {}", name));

    if (name == "meth" || name == "method") {
      set_method(model, value, location);
    } else if (is_among(numerical_options, name)) {
      set_number(model, name, value, location);
    } else if (is_among(unsupported_options, name)) {
      model.refuse(name_location, "the option {} is not supported", quote(name));
    } else if (!is_among(ignored_options, name) && !names_a_curve(name)) {
      const std::vector<std::string_view> known = split(numerical_options, ' ');
      model.refuse(name_location, "unknown option {}{}", quote(name),
                   suggest(name, {known.begin(), known.end()}));
    }
  }
}

}  // namespace separatrix::model
