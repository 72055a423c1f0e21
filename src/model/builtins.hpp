#pragma once

#include <separatrix/detail/term.hpp>
#include <span>
#include <string_view>

namespace separatrix::model {

/// One of XPP's operators or functions. Truth values are the numbers 1 and 0.
struct Builtin {
  std::string_view name;
  std::size_t arity;
  /// The IR's name for it, if it means the same there.
  const char* operation;
  detail::Term (*define)(std::span<const detail::Term> operands) = nullptr;

  detail::Term apply(std::span<const detail::Term> operands) const;
};

std::span<const Builtin> builtins();

/// `name` is in lower case. Null if there is none.
const Builtin* find_builtin(std::string_view name);

}  // namespace separatrix::model
