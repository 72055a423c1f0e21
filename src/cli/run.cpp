#include <algorithm>
#include <filesystem>

#include "base/file.hpp"
#include "base/stopwatch.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "cli/results.hpp"
#include "exec/context.hpp"

namespace separatrix::cli {
namespace {

namespace fs = std::filesystem;

void check_output_name(const fs::path& out, const fs::path& model) {
  if (out.empty()) refuse("--out: the file name is empty");
  std::error_code absent;
  if (fs::equivalent(out, model, absent)) refuse("--out: {} is the model itself", out.string());
  const std::string extension = lower_case(out.extension().string());
  for (const char* other_format : {".npy", ".npz", ".h5", ".hdf5", ".nc", ".json", ".xlsx", ".tsv", ".gz"}) {
    if (extension == other_format) refuse("--out: results are written as CSV, not {}", other_format);
  }
}

std::string_view remedy(Status status) {
  switch (status) {
    case Status::NonFinite: return "the solution blew up or left a function's domain; try a smaller --dt";
    case Status::StepTooSmall:
      return "the solution may be singular there; if not, it needs more precision or looser tolerances";
    case Status::TooManySteps: return "raise --max-steps or --dt, or loosen the tolerances";
    case Status::Stiff: return "the equations are stiff there; try --method rosenbrock";
    case Status::NotConverged:
      return "an implicit step has no solution nearby; try a smaller --dt, or --method rosenbrock";
    case Status::Chattering:
      return "an event comes infinitely often there; make its change move the state off its condition";
    default: return "check --from, --to and --dt";
  }
}

template <class T>
ExitStatus report_statuses(const Results<T>& results) {
  const std::vector<Status>& all = results.status();
  ExitStatus exit_status = Success;
  for (const Status status : {Status::NonFinite, Status::StepTooSmall, Status::TooManySteps,
                              Status::BadInterval, Status::Stiff, Status::NotConverged, Status::Chattering}) {
    const auto first = static_cast<std::size_t>(std::find(all.begin(), all.end(), status) - all.begin());
    if (first == all.size()) continue;
    tell(fmt::format("{} of {} ended {}, first member {} at t = {}: {}",
                     std::count(all.begin(), all.end(), status), all.size(), to_string(status), first,
                     results.end_time(first), remedy(status)));
    exit_status = SomeMembersFailed;
  }
  return exit_status;
}

template <class T>
ExitStatus run_in(const Job& job, const RunFlags& flags) {
  Progress progress;
  // Opened before the solve, so that a bad path costs no time.
  std::optional<AtomicFile> file;
  // Standard output may be a file that the shell is appending to, which must not be replaced.
  if (flags.out && flags.out != "-" && flags.out != "/dev/stdout") file.emplace(*flags.out);
  const Device device = device_from(flags.device);

  const Stopwatch solving;
  const Ensemble<T> ensemble(job, device);
  EnsembleOptions<T> options = ensemble.options();
  options.progress = [&](double fraction) { return progress.show(fraction); };
  const Results<T> results(job, ensemble, solve_ensemble<T>(ensemble.system(), ensemble.initial(), options));
  const device::CompileStatistics kernels = detail::Access::context(device).compile_statistics();
  const double solve_seconds = solving.seconds() - kernels.seconds;
  progress.hide();

  const Stopwatch writing;
  io::write_csv(results.columns(), results.rows(), [&](std::string_view text) {
    Progress::throw_if_interrupted();
    file ? file->write(text) : print(text);
  });
  if (file) file->commit(AtomicFile::Durability::PowerLoss);

  const std::vector<Status>& status = results.status();
  const auto stopped = std::ranges::count(status, Status::Stopped);
  tell(fmt::format("{} of {} ok{}, by {} on {} ({})", std::ranges::count(status, Status::Ok), status.size(),
                   stopped > 0 ? fmt::format(" and {} stopped by an event", stopped) : "", job.method.name(),
                   device.name(), device.info().description));
  tell(fmt::format("kernels: {} compiled, {} cached, {:.3f} s; solving: {:.3f} s; writing: {:.3f} s",
                   kernels.compiled, kernels.read_from_disk, kernels.seconds, solve_seconds,
                   writing.seconds()));
  return report_statuses(results);
}

template <class T>
std::string explain_in(const Job& job, const Device& device) {
  const Ensemble<T> ensemble(job, device);
  return explain_ensemble<T>(ensemble.system(), ensemble.initial(), ensemble.options());
}

}  // namespace

ExitStatus run(const RunFlags& flags) {
  const Job job = make_job(flags);
  if (flags.out) check_output_name(*flags.out, flags.model);
  return flags.precision == "f32" ? run_in<float>(job, flags) : run_in<double>(job, flags);
}

ExitStatus explain(const RunFlags& flags) {
  const Job job = make_job(flags);
  const Device device = device_from(flags.device);
  print(flags.precision == "f32" ? explain_in<float>(job, device) : explain_in<double>(job, device));
  if (!job.model.aux.empty())
    print("\nAfterwards, one elementwise kernel computes each aux quantity from the results.\n");
  return Success;
}

}  // namespace separatrix::cli
