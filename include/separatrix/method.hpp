#pragma once

#include <string_view>

namespace separatrix {

/// An integration method. docs/ensembles.md has a table of them.
class Method {
 public:
  /// By the name that the command line uses, such as "cash-karp". Throws InputError if there is none.
  explicit Method(std::string_view name);

  std::string_view name() const { return name_; }
  int order() const;
  /// Whether it chooses its own steps.
  bool is_adaptive() const;

 private:
  std::string_view name_;
};

inline const Method euler{"euler"};
inline const Method midpoint{"midpoint"};
inline const Method rk4{"rk4"};
inline const Method cash_karp{"cash-karp"};
inline const Method dopri5{"dopri5"};
inline const Method tsit5{"tsit5"};
inline const Method rkf78{"rkf78"};

// Symplectic methods, for a separable system whose positions come before its momenta.
inline const Method symplectic_euler{"symplectic-euler"};
inline const Method verlet{"verlet"};
inline const Method sb3a{"sb3a"};
inline const Method sb3a_m4{"sb3a-m4"};
inline const Method yoshida6{"yoshida6"};

}  // namespace separatrix
