#include <CLI/CLI.hpp>
#include <csignal>
#include <new>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/ranks.hpp"
#include "cli/run_flags.hpp"

namespace separatrix::cli {
namespace {

void add_flag(CLI::App& command, const char* name, Flag& flag, const char* type, const char* help) {
  command
      .add_option_function<std::string>(
          name, [&flag](const std::string& typed) { flag = typed; }, help)
      ->type_name(type);
}

void add_flag(CLI::App& command, const char* name, std::vector<std::string>& list, const char* type,
              const char* help) {
  command.add_option(name, list, help)->type_name(type)->allow_extra_args(false);
}

constexpr const char* run_examples = R"(Examples:
  One run, as a picture:
    separatrix run lorenz.ode --plot lorenz.png
  A bifurcation diagram:
    separatrix run rossler.ode --sweep c=2:6:1000 --transient 300 --to 600 --observe 'peaks(x,50)' --plot peaks.png
  A map of two parameters, which can be interrupted and resumed:
    separatrix run lorenz.ode --sweep r=0:200:500 --sweep sigma=1:40:500 --lyapunov 1 \
        --out map.h5 --plot map.png --checkpoint map.checkpoint
  A member for each row of a spreadsheet, or for each of a million samples:
    separatrix run lorenz.ode --table cases.csv --observe 'max(z)' --out results.csv
    separatrix run lorenz.ode --sample r=0:50 --sample b=1:4 --samples 1e6 --out samples.npy
  Over two GPUs, or over four MPI ranks:
    separatrix run lorenz.ode --sweep r=0:200:1e8 --device cuda:0,cuda:1 --out two.npy
    mpirun -n 4 separatrix run lorenz.ode --sweep r=0:200:1e8 --out four.npy
  An earlier run again, on another device:
    separatrix run map.h5 --device cpu --out again.h5)";

CLI::App* add_model_command(CLI::App& app, const char* name, const char* help, RunFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option("MODEL", flags.model,
                  "An XPP .ode file, whose @ options the flags override, or the .h5 of a run to repeat")
      ->required()
      ->type_name("");
  for (const FlagRow& row : run_flag_rows()) {
    std::visit([&](auto field) { add_flag(command, row.name, flags.*field, row.value, row.help); },
               row.field);
    command.get_option(row.name)->group(row.group);
  }
  return &command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Solves ensembles of differential equations on CUDA, OpenCL and CPUs.", "separatrix");
  app.set_version_flag("--version", "separatrix " SEPARATRIX_VERSION);
  app.require_subcommand(0, 1);

  RunFlags run_flags;
  const CLI::App* run_command =
      add_model_command(app, "run", "Solve a model, and write tables and pictures", run_flags)
          ->footer(run_examples);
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
  add_flag(*bench_command, "--device", bench_flags.device, "SPEC", device_help);
  bench_command->add_flag("--json", bench_flags.json, "Print JSON");
  app.footer(
      "Examples:\n  separatrix run lorenz.ode --sweep r=0.1:50:1000 --observe 'max(z)' --plot curve.png\n  "
      "separatrix run --help");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return is_first_rank() ? app.exit(help_or_version) : 0;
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

int report(const std::exception_ptr& error) {
  const auto say = [](const char* problem, ExitStatus status) {
    if (is_first_rank()) std::fprintf(stderr, "error: %s\n", problem);
    return status;
  };
  try {
    std::rethrow_exception(error);
  } catch (const InputError& problem) {
    return say(problem.what(), BadInput);
  } catch (const std::bad_alloc&) {
    return say("out of main memory; save fewer times", Failure);
  } catch (const std::exception& problem) {
    return say(problem.what(), Failure);
  }
}

}  // namespace
}  // namespace separatrix::cli

int main(int argc, char** argv) {
  using namespace separatrix::cli;
  // So that a limit on file size is an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  return run_on_ranks([&] { return dispatch(argc, argv); }, report);
}
