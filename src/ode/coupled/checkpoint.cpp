// Its records are the identity, the numbers, each field, and then each of the method's arrays.
#include "ode/coupled/checkpoint.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <charconv>
#include <separatrix/random.hpp>
#include <separatrix/reduce.hpp>

#include "base/records.hpp"
#include "base/shape.hpp"
#include "base/text.hpp"
#include "ode/coupled/attempts.hpp"

namespace separatrix::ode {
namespace {

using Numbers = std::map<std::string, double>;

constexpr std::string_view checkpoint_kind = "coupled solve";

std::string bytes_on_host(const detail::Storage& storage) {
  std::string bytes(array::bytes_of(storage), 0);
  download(storage, bytes.data());
  return bytes;
}

// The equations are known by what they give, since how they are traced may change from release to release. So
// may the last bits of a function, which is why these are compared to within rounding.
Numbers fingerprint(const CoupledProblem& problem, const Fields& fields, double t) {
  const Expr<std::int64_t> sites =
      indices(detail::Access::device(*problem.extent.context), *problem.extent.shape);
  Numbers numbers;
  Slopes slopes(problem);
  for (std::size_t k = 0; const double time : {t, problem.from, problem.to}) {
    for (const exec::Operand& slope : slopes(fields, time)) {
      const Expr<double> value = problem.values_of(slope);
      const Expr<double> weighed = select(value - value == 0, value * (random_uniform(k, sites) - 0.5), 0);
      numbers[fmt::format("sum{}", k)] = sum(weighed);
      numbers[fmt::format("norm{}", k++)] = norm2(weighed);
    }
  }
  return numbers;
}

std::string text_of(const Numbers& numbers) {
  std::string text;
  for (const auto& [name, value] : numbers) text += fmt::format("{} {}\n", name, value);
  return text;
}

Numbers numbers_in(std::string_view text) {
  Numbers numbers;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    std::from_chars(words.back().data(), words.back().data() + words.back().size(),
                    numbers[std::string(words[0])]);
  }
  return numbers;
}

}  // namespace

CoupledCheckpoint::CoupledCheckpoint(const CoupledProblem& problem, const Fields& start) : problem_(problem) {
  if (!is_wanted()) return;
  const SolveOptions& options = problem.options;
  if (!(options.checkpoint_seconds >= 0))
    refuse("solve: checkpoint_seconds is {}; it must be zero or more", options.checkpoint_seconds);
  static_cast<void>(AtomicFile(options.checkpoint));  // So that a bad name costs no time.
  std::uint64_t state = 0;
  for (const exec::Operand& field : start) state = checksum(bytes_on_host(problem.storage_of(field)), state);
  identity_ = fmt::format(
      "{} fields of {} bytes\nthe shape {}\nthe start {:016x}\nmethod {}{}\nfrom {}\nto {}\ndt {}\nmax_dt "
      "{}\n",
      start.size(), size_of(problem.type), fmt::join(extents_of(*problem.extent.shape), " "), state,
      problem.tableau.name, problem.tableau.digest, problem.from, problem.to,
      std::abs(options.dt.value_or(0)), options.max_dt.value_or(0));
  identity_ +=
      fmt::format("observe_at {:016x}\n", checksum(fmt::format("{}", fmt::join(problem.observe_at, " "))));
  if (problem.tableau.is_adaptive())
    identity_ +=
        fmt::format("rtol {}\natol {}\n", fmt::join(problem.rtol, " "), fmt::join(problem.atol, " "));
}

void CoupledCheckpoint::save(const Waypoint& waypoint) {
  Numbers numbers = fingerprint(problem_, waypoint.fields, waypoint.outcome.t);
  numbers.insert(waypoint.numbers.begin(), waypoint.numbers.end());
  numbers.insert({{"t", waypoint.outcome.t},
                  {"steps", waypoint.outcome.steps},
                  {"rejected_steps", waypoint.outcome.rejected_steps},
                  {"observed", waypoint.observed},
                  {"arrays", waypoint.arrays.size()}});
  AtomicFile file(problem_.options.checkpoint);
  file.write(first_line_of_checkpoint(checkpoint_kind) + start_of_record(identity_, "") +
             start_of_record(text_of(numbers), ""));
  const auto write = [&](const detail::Storage& storage) {
    const std::string bytes = bytes_on_host(storage);
    file.write(start_of_record("", bytes));
    file.write(bytes);
  };
  for (const exec::Operand& field : waypoint.fields) write(problem_.storage_of(field));
  for (const Array<double>& array : waypoint.arrays) write(array.storage());
  file.commit(AtomicFile::Durability::PowerLoss);
  since_saved_ = {};
}

std::optional<Waypoint> CoupledCheckpoint::load() const {
  const std::string& path = problem_.options.checkpoint;
  std::error_code absent;
  if (!is_wanted() || !std::filesystem::exists(path, absent) || std::filesystem::file_size(path, absent) == 0)
    return std::nullopt;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) refuse("cannot read the checkpoint {}: {}", path, describe_errno(errno));
  RecordReader reader(file.get(), path, checkpoint_kind);
  Record record;
  const auto next = [&](std::size_t bytes) -> const Record& {
    if (!reader.read(record) || record.body.size() != bytes)
      refuse("the checkpoint {} is damaged; remove it to start again", path);
    return record;
  };
  const auto next_array = [&](ir::Type type) {
    const std::size_t size = problem_.extent.size();
    detail::Storage storage = upload(detail::Access::device(*problem_.extent.context),
                                     array::element_type(type), next(size * size_of(type)).body.data(), size);
    storage.shape = *problem_.extent.shape;
    return storage;
  };
  require_same_run(path, next(0).head, identity_);
  Numbers numbers = numbers_in(next(0).head);
  const auto count = [&](const char* name) { return static_cast<std::int64_t>(numbers[name]); };
  Waypoint waypoint = {{},
                       {numbers["t"], Status::Ok, count("steps"), count("rejected_steps")},
                       static_cast<std::size_t>(count("observed")),
                       numbers};
  while (waypoint.fields.size() < problem_.targets.size())
    waypoint.fields.push_back({next_array(problem_.type).allocation, 0});
  while (std::ssize(waypoint.arrays) < count("arrays"))
    waypoint.arrays.emplace_back(next_array(ir::Type::F64));

  Numbers ours = fingerprint(problem_, waypoint.fields, waypoint.outcome.t);
  for (std::size_t k = 0; 2 * k < ours.size(); ++k) {
    const std::string name = fmt::format("sum{}", k);
    if (std::abs(ours[name] - numbers[name]) >
        16 * format_of(problem_.type).epsilon * numbers[fmt::format("norm{}", k)])
      refuse("the checkpoint {} is of other equations or parameters; remove it, or name another file", path);
  }
  return waypoint;
}

}  // namespace separatrix::ode
