#include "cli/summary.hpp"

#include <fmt/core.h>

#include "cli/console.hpp"

namespace separatrix::cli {
namespace {

std::string_view remedy(Status status, bool is_map) {
  switch (status) {
    case Status::NonFinite:
      return is_map ? "the orbit escaped or left a function's domain; check its start and its parameters"
                    : "the solution blew up or left a function's domain; try a smaller --dt";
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

}  // namespace

void Summary::add(const results::Chunk& chunk) {
  const results::Field& statuses = layout_.field(results::Field::Kind::Status);
  for (std::size_t member = 0; member < chunk.count; ++member) {
    Tally& tally = tallies_.at(static_cast<std::size_t>(chunk.get<Status>(statuses, member)));
    if (tally.count++ == 0) tally = {1, chunk.first + member, chunk.real(layout_.fields.back(), member)};
  }
}

std::string Summary::successes() const {
  const std::size_t stopped = tallies_[static_cast<std::size_t>(Status::Stopped)].count;
  return fmt::format("{} of {} ok{}", tallies_[static_cast<std::size_t>(Status::Ok)].count, layout_.members,
                     stopped > 0 ? fmt::format(" and {} stopped by an event", stopped) : "");
}

ExitStatus Summary::report_failures(bool is_map) const {
  ExitStatus exit_status = Success;
  for (int code = 0; const Tally& tally : tallies_) {
    const auto status = static_cast<Status>(code++);
    if (tally.count == 0 || !results::is_failure(status)) continue;
    tell(fmt::format("{} of {} ended {}, first member {} at t = {}: {}", tally.count, layout_.members,
                     to_string(status), tally.first_member, tally.time, remedy(status, is_map)));
    exit_status = SomeMembersFailed;
  }
  return exit_status;
}

}  // namespace separatrix::cli
