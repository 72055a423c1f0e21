#include <CLI/CLI.hpp>
#include <new>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace separatrix::cli {
namespace {

void add_flag(CLI::App& command, const char* name, Flag& flag, const char* type, const char* help) {
  command
      .add_option_function<std::string>(
          name, [&flag](const std::string& typed) { flag = typed; }, help)
      ->type_name(type);
}

void add_list(CLI::App& command, const char* name, std::vector<std::string>& list, const char* type,
              const char* help) {
  command.add_option(name, list, help)->type_name(type)->allow_extra_args(false);
}

void add_device_flag(CLI::App& command, Flag& flag) {
  add_flag(command, "--device", flag, "SPEC",
           "cuda, cuda:1, opencl:gpu, cpu, reference...; see 'separatrix devices'");
}

CLI::App* add_model_command(CLI::App& app, const char* name, const char* help, RunFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", flags.model, "An XPP .ode file; the flags override its @ options")
      ->required()
      ->type_name("");
  add_list(command, "--set", flags.set, "NAME=VALUE", "Set a parameter, or a state's initial value");
  add_list(command, "--sweep", flags.sweep, "NAME=LO:HI:COUNT[:log]",
           "Sweep one, ends included; several make a grid");
  add_flag(command, "--from", flags.from, "T", "The start time");
  add_flag(command, "--to", flags.to, "T", "The end time, which may lie before the start");
  add_flag(command, "--transient", flags.transient, "T", "Write and observe nothing before this time");
  add_flag(command, "--method", flags.method, "NAME",
           "Fixed: euler, midpoint, rk4, adams. Adaptive: cash-karp, dopri5, tsit5, rkf78, bulirsch-stoer. "
           "Stiff: rosenbrock, implicit-euler. With noise: euler-maruyama, sriw1");
  add_flag(command, "--dt", flags.dt, "H", "The fixed step, or an adaptive method's first step");
  add_flag(command, "--max-dt", flags.max_dt, "H", "The largest step");
  add_flag(command, "--rtol", flags.rtol, "X", "The relative tolerance of an adaptive method");
  add_flag(command, "--atol", flags.atol, "X", "The absolute tolerance of an adaptive method");
  add_flag(command, "--max-steps", flags.max_steps, "N", "The most steps that a member may take");
  add_flag(command, "--save", flags.save, "end|COUNT", "Write only the end, or COUNT evenly spaced times");
  add_list(command, "--stop-at", flags.stop_at, "T",
           "A time at which the equations jump, which no step may cross");
  add_list(command, "--observe", flags.observe, "'max(x)'",
           "Add a column: min, max, argmin, argmax, mean, std, integral, count or period of a formula, or "
           "peaks(formula,K)");
  add_flag(command, "--section", flags.section, "FORMULA",
           "Write the first --save COUNT states at which this rises through zero");
  add_flag(command, "--lyapunov", flags.lyapunov, "K", "Add the K largest Lyapunov exponents");
  add_list(command, "--sensitivity", flags.sensitivity, "NAME",
           "Add the states' derivatives by a parameter or an initial value");
  add_flag(command, "--seed", flags.seed, "N", "Choose the noise");
  add_device_flag(command, flags.device);
  command.add_option("--precision", flags.precision, "Double (the default) or single precision")
      ->check(CLI::IsMember({"f64", "f32"}).description(""))
      ->type_name("f64|f32");
  add_flag(command, "--out", flags.out, "FILE", "Write the CSV here instead of to standard output");
  command.footer(fmt::format(
      "Example:\n  separatrix {} lorenz.ode --sweep r=0.1:50:1000 --method dopri5 --out sweep.csv", name));
  return &command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Solves ensembles of differential equations on CUDA, OpenCL and CPUs.", "separatrix");
  app.set_version_flag("--version", "separatrix " SEPARATRIX_VERSION);
  app.require_subcommand(0, 1);

  RunFlags run_flags;
  const CLI::App* run_command = add_model_command(app, "run", "Solve a model, and write CSV", run_flags);
  const CLI::App* explain_command =
      add_model_command(app, "explain", "Show the kernel that 'run' would use", run_flags);

  bool devices_json = false;
  CLI::App* devices_command =
      app.add_subcommand("devices", "List the devices, and why any back end has none");
  devices_command->add_flag("--json", devices_json, "Print JSON");

  BenchFlags bench_flags;
  CLI::App* bench_command = app.add_subcommand("bench", "Time a standard problem");
  bench_command->add_option("WORKLOAD", bench_flags.workload)
      ->required()
      ->check(CLI::IsMember({"lorenz", "chain", "lattice", "adaptive"}));
  add_flag(*bench_command, "--size", bench_flags.size, "N", "How many members or sites");
  add_flag(*bench_command, "--steps", bench_flags.steps, "K", "How many fixed steps");
  add_device_flag(*bench_command, bench_flags.device);
  bench_command->add_flag("--json", bench_flags.json, "Print JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& problem) {
    refuse("{}; see --help", problem.what());
  }
  if (run_command->parsed()) return run(run_flags);
  if (explain_command->parsed()) return explain(run_flags);
  if (devices_command->parsed()) return devices(devices_json);
  if (bench_command->parsed()) return bench(bench_flags);
  tell(app.help());
  return BadInput;
}

int report(const char* problem, ExitStatus status) noexcept {
  std::fprintf(stderr, "error: %s\n", problem);
  return status;
}

}  // namespace
}  // namespace separatrix::cli

int main(int argc, char** argv) {
  using namespace separatrix::cli;
  try {
    return dispatch(argc, argv);
  } catch (const separatrix::InputError& problem) {
    return report(problem.what(), BadInput);
  } catch (const std::bad_alloc&) {
    return report("out of main memory; use fewer members, or --save end", Failure);
  } catch (const std::exception& problem) {
    return report(problem.what(), Failure);
  }
}
