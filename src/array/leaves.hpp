#pragma once

#include <vector>

#include "array/trace.hpp"
#include "ir/builder.hpp"

namespace separatrix::array {

/// The leaves of a trace without crossings, as a kernel that is not planned sees them.
class LeafParameters {
 public:
  /// Adds the leaves to the kernel's parameters.
  LeafParameters(ir::Builder& kernel, const Trace& trace);

  /// The leaves' values for one element.
  ir::Values at(ir::Value position) const;

 private:
  struct Parameter {
    detail::TermNode::Kind kind;
    /// A scalar itself, or where an array starts.
    ir::Value input = {};
    ir::BufferId buffer = 0;
  };
  std::vector<Parameter> parameters_;
};

/// Adds the arguments that match LeafParameters, and returns the size of the arrays among them, in bytes.
std::size_t pass_leaves(exec::Arguments& arguments, const Trace& trace);

}  // namespace separatrix::array
