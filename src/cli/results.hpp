#pragma once

#include <cmath>
#include <limits>
#include <vector>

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
    const std::vector<Array<T>>& states = job.save_at.empty() ? result.x : result.saved;
    for (const Array<T>& state : states) values_.push_back(state.to_vector());
    if (job.model.aux.empty()) return;
    const Array<T> times = job.save_at.empty() ? result.t : Array<T>(result.t.device(), times_reached());
    for (const Array<T>& aux : ensemble.aux(states, times)) values_.push_back(aux.to_vector());
  }

  const std::vector<Status>& status() const { return status_; }
  T end_time(std::size_t member) const { return end_[member]; }
  std::size_t rows() const { return status_.size() * times(); }

  std::vector<io::Column> columns() const {
    std::vector<io::Column> columns;
    const auto add = [&](std::string name, auto cell) {
      columns.push_back({std::move(name), [cell, times = times()](std::size_t row, char* out) {
                           return io::print_number(cell(row / times, row % times), out);
                         }});
    };
    add("member", [](std::size_t member, std::size_t) { return member; });
    for (const Axis& axis : job_.grid.axes) {
      add(axis.name, [&axis](std::size_t member, std::size_t) { return static_cast<T>(axis.at(member)); });
    }
    add("t", [this](std::size_t member, std::size_t k) {
      return job_.save_at.empty() ? end_[member] : static_cast<T>(job_.save_at[k]);
    });
    const std::size_t states = job_.model.states.size();
    for (std::size_t i = 0; i < values_.size(); ++i) {
      add(i < states ? job_.model.states[i].name : job_.model.aux[i - states].name,
          [this, i](std::size_t member, std::size_t k) { return values_[i][k * status_.size() + member]; });
    }
    columns.push_back({"status", [this](std::size_t row, char* out) {
                         return out + to_string(status_[row / times()]).copy(out, io::longest_cell);
                       }});
    add("steps", [this](std::size_t member, std::size_t) { return steps_[member]; });
    return columns;
  }

 private:
  std::size_t times() const { return std::max<std::size_t>(job_.save_at.size(), 1); }

  // NaN where the member had already failed.
  std::vector<T> times_reached() const {
    std::vector<T> reached(rows(), std::numeric_limits<T>::quiet_NaN());
    for (std::size_t i = 0; i < reached.size(); ++i) {
      if (!std::isnan(values_[0][i])) reached[i] = static_cast<T>(job_.save_at[i / status_.size()]);
    }
    return reached;
  }

  const Job& job_;
  std::vector<Status> status_;
  std::vector<std::int64_t> steps_;
  std::vector<T> end_;
  /// The states and then the aux quantities, each ordered by time and then by member.
  std::vector<std::vector<T>> values_;
};

}  // namespace separatrix::cli
