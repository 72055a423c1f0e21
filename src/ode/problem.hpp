#pragma once

#include <separatrix/ensemble.hpp>
#include <span>
#include <string>

#include "array/trace.hpp"
#include "ode/tableau.hpp"

namespace separatrix::ode {

/// Straight-line code for more states than this spills out of the registers and takes minutes to compile.
inline constexpr std::size_t most_states = 256;

/// An ensemble that has been traced and checked, with its precision erased.
struct Problem {
  ir::Type type;
  std::size_t states;
  const Tableau* tableau;
  /// Its placeholders are the states and the time. Its outputs are laid out as Outputs says.
  array::Trace trace;
  /// Keeps alive what the trace points to.
  detail::Terms terms;
  bool has_dt;
  bool has_max_dt;
  std::int64_t max_steps;
  /// Empty, or the times in `type`.
  array::Storage save_at;
  bool save_times_rise;
  array::Extent extent;

  /// Everything that the kernel depends on.
  std::string key() const;
};

/// The parts of a problem's function. The first four have an output for each state.
class Outputs {
 public:
  enum Part { Derivative, Initial, Rtol, Atol, Interval };
  enum IntervalEntry { From, To, Dt, MaxDt };

  static std::span<const ir::Id> of(const ir::Graph& function, std::size_t states, Part part) {
    return std::span(function.outputs).subspan(part * states, part == Interval ? MaxDt + 1 : states);
  }
};

/// Step counts are as wide as the floats, so that a vector holds as many of each.
inline ir::Type counter_type(ir::Type real) { return signed_like(real); }
inline std::int64_t most_countable_steps(ir::Type real) {
  return real == ir::Type::F64 ? 1LL << 53 : 2'000'000'000;
}

/// Throws InputError for anything wrong that can be seen from the host.
template <class T>
Problem make_problem(const System<T>& system, const std::vector<Expr<T>>& initial,
                     const EnsembleOptions<T>& options);

}  // namespace separatrix::ode
