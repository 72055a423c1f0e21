#pragma once

#include <cmath>
#include <deque>

#include "cli/ensemble.hpp"
#include "io/csv.hpp"

namespace separatrix::cli {

/// A solve's results on the host, as a table with one row for each member and time.
template <class T>
class Results {
 public:
  Results(const Job& job, const Ensemble<T>& ensemble, const EnsembleResult<T>& result)
      : job_(job),
        status_(result.status.to_vector()),
        steps_(result.steps.to_vector()),
        end_(result.t.to_vector()) {
    add("member", [](std::size_t member, std::size_t) { return member; });
    for (const Axis& axis : job.grid.axes)
      add(axis.name, [&axis](std::size_t member, std::size_t) { return static_cast<T>(axis.at(member)); });
    add_states(ensemble, result);
    for (std::size_t k = 0; k < job.observed.size(); ++k) {
      const Observed& observed = job.observed[k];
      const T* values = fetch(result.observed[k]);
      for (std::size_t i = 0; i < observed.length; ++i)
        add_for_members(observed.kind == detail::Observation::Peaks
                            ? fmt::format("{}[{}]", observed.name, i + 1)
                            : observed.name,
                        values + i * status_.size());
    }
    for (std::size_t k = 0; k < job.lyapunov; ++k)
      add_for_members(fmt::format("lyapunov{}", k + 1), fetch(result.lyapunov[k]));
    for (std::size_t k = 0; k < job.sensitivities.size(); ++k) {
      const Sensitivity<T>& of = result.sensitivities[k];
      for (std::size_t i = 0; i < of.x.size(); ++i)
        add_for_rows(
            fmt::format("d{}/d{}", job.model.states[i].name, heading_of(job.model, job.sensitivities[k])),
            job.save_at.empty() ? of.x[i] : of.saved[i]);
    }
    columns_.push_back({"status", [this](std::size_t row, char* out) {
                          return out + to_string(status_[row / times()]).copy(out, io::longest_cell);
                        }});
    add("steps", [this](std::size_t member, std::size_t) { return steps_[member]; });
  }
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;

  const std::vector<Status>& status() const { return status_; }
  T end_time(std::size_t member) const { return end_[member]; }
  std::size_t rows() const { return status_.size() * times(); }
  const std::vector<io::Column>& columns() const { return columns_; }

 private:
  std::size_t times() const { return std::max<std::size_t>({job_.save_at.size(), job_.crossings, 1}); }

  const T* fetch(const Array<T>& array) { return values_.emplace_back(array.to_vector()).data(); }

  template <class Cell>
  void add(std::string name, Cell cell) {
    columns_.push_back({std::move(name), [cell, times = times()](std::size_t row, char* out) {
                          return io::print_number(cell(row / times, row % times), out);
                        }});
  }
  void add_for_members(std::string name, const T* values) {
    add(std::move(name), [values](std::size_t member, std::size_t) { return values[member]; });
  }
  /// The array is ordered by time and then by member.
  void add_for_rows(std::string name, const Array<T>& array) {
    add(std::move(name), [values = fetch(array), members = status_.size()](
                             std::size_t member, std::size_t k) { return values[k * members + member]; });
  }

  void add_states(const Ensemble<T>& ensemble, const EnsembleResult<T>& result) {
    const bool has_saves = !job_.save_at.empty();
    const std::vector<Array<T>>& states = job_.section ? result.events.back().x
                                          : has_saves  ? result.saved
                                                       : result.x;
    Array<T> times = job_.section ? result.events.back().t : result.t;
    if (has_saves) {
      add("t", [this](std::size_t, std::size_t k) { return static_cast<T>(job_.save_at[k]); });
    } else {
      add_for_rows("t", times);
    }
    for (std::size_t i = 0; i < states.size(); ++i) add_for_rows(job_.model.states[i].name, states[i]);
    if (job_.model.aux.empty()) return;
    if (has_saves) times = Array<T>(times.device(), times_reached(values_.back()));
    std::vector<Array<T>> changed;
    for (const ChangedParameter<T>& parameter : result.parameters)
      changed.push_back(has_saves ? parameter.saved : parameter.value);
    if (job_.section) changed = result.events.back().parameters;
    for (std::size_t i = 0; const Array<T>& aux : ensemble.aux(states, times, result, changed))
      add_for_rows(job_.model.aux[i++].name, aux);
  }

  // NaN where the member had already ended.
  std::vector<T> times_reached(std::vector<T> state) const {
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!std::isnan(state[i])) state[i] = static_cast<T>(job_.save_at[i / status_.size()]);
    }
    return state;
  }

  const Job& job_;
  std::vector<Status> status_;
  std::vector<std::int64_t> steps_;
  std::vector<T> end_;
  std::deque<std::vector<T>> values_;
  std::vector<io::Column> columns_;
};

}  // namespace separatrix::cli
