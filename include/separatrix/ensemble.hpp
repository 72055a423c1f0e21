#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <separatrix/array.hpp>
#include <separatrix/ensemble_options.hpp>
#include <separatrix/math.hpp>
#include <separatrix/status.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace separatrix {

namespace detail {
[[noreturn]] void refuse_state_index(std::size_t index, std::size_t size);
}

/// What a system is given as `x` and `dxdt`.
template <class T>
class State {
 public:
  using value_type = Expr<T>;

  explicit State(std::size_t size) : components_(size) {}

  std::size_t size() const { return components_.size(); }
  Expr<T>& operator[](std::size_t index) { return components_[checked(index)]; }
  const Expr<T>& operator[](std::size_t index) const { return components_[checked(index)]; }

  auto begin() { return components_.begin(); }
  auto end() { return components_.end(); }
  auto begin() const { return components_.begin(); }
  auto end() const { return components_.end(); }

 private:
  std::size_t checked(std::size_t index) const {
    if (index >= size()) detail::refuse_state_index(index, size());
    return index;
  }

  std::vector<Expr<T>> components_;
};

/// It is called once, to record the equations.
template <class T>
using System = std::function<void(const State<T>& x, State<T>& dxdt, const Expr<T>& t)>;

/// Each array has one element for each member, and stays on the device.
template <class T = double>
struct EnsembleResult {
  /// One array for each state. A member that failed keeps its last good state.
  std::vector<Array<T>> x;
  /// The time of `x`: exactly `to` if the status is Ok.
  Array<T> t;
  Array<Status> status;
  /// Accepted steps.
  Array<std::int64_t> steps;
  Array<std::int64_t> rejected_steps;
  /// One array for each state, with member m at save_at[k] in element k * members + m. It is NaN where that
  /// member did not pass that time.
  std::vector<Array<T>> saved;
};

/// Solves one small system for many members at once, each with its own steps and status. The members are the
/// elements of the arrays that the system, the initial values and the options read; with no arrays there is
/// one.
///
/// T is double or float. The compiled kernel is kept, so solving again with other numbers compiles nothing.
template <class T = double>
EnsembleResult<T> solve_ensemble(const std::type_identity_t<System<T>>& system,
                                 const std::type_identity_t<std::vector<Expr<T>>>& initial,
                                 const EnsembleOptions<T>& options);

/// Describes the kernel that solve_ensemble would run, and gives its source. The text is for people, and may
/// change.
template <class T = double>
std::string explain_ensemble(const std::type_identity_t<System<T>>& system,
                             const std::type_identity_t<std::vector<Expr<T>>>& initial,
                             const EnsembleOptions<T>& options);

}  // namespace separatrix
