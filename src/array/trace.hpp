#pragma once

#include <span>
#include <string>
#include <vector>

#include "array/term.hpp"
#include "ir/builder.hpp"

namespace separatrix::array {

using detail::Term;

/// Recorded terms, as a function of the IR. Its inputs are the placeholders and then the leaves: the scalars
/// and arrays that the terms read.
class Trace {
 public:
  Trace(std::span<const Term> outputs, std::span<const Term> placeholders);

  const ir::Graph& function() const { return function_; }

  /// Equal for traces that differ only in the values of their leaves.
  std::string key() const;

  /// Adds the leaves to a kernel's parameters, and returns their values at the kernel's index.
  ir::Values declare_leaves(ir::Builder& kernel) const;
  /// Adds the matching arguments.
  void pass_leaves(exec::Arguments& arguments) const;

 private:
  ir::Graph function_;
  std::vector<Term> leaves_;
};

}  // namespace separatrix::array
