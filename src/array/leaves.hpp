#pragma once

#include <functional>
#include <vector>

#include "array/trace.hpp"
#include "ir/builder.hpp"

namespace separatrix::array {

/// The leaves of a trace, as a kernel that is not planned sees them.
class LeafParameters {
 public:
  /// Adds the leaves' buffers to the kernel.
  LeafParameters(ir::Builder& kernel, const Trace& trace);

  /// Adds their scalars to its inputs. A kernel may instead get them in another way, and say so with
  /// `read_with`.
  void add_inputs(ir::Builder& kernel);
  using ReadInput = std::function<ir::Value(std::size_t position, ir::Type)>;
  void read_with(ReadInput read) { read_ = std::move(read); }
  std::size_t input_count() const { return input_types_.size(); }

  /// One leaf's value for one element, and all of them.
  ir::Value at(std::size_t leaf, ir::Value position) const;
  ir::Values at(ir::Value position) const;

 private:
  struct Parameter {
    detail::TermNode::Kind kind;
    /// Which input is the scalar itself, or where the array or the index starts.
    std::size_t input = 0;
    ir::BufferId buffer = 0;
  };

  std::vector<Parameter> parameters_;
  std::vector<ir::Type> input_types_;
  ReadInput read_;
};

/// One for each leaf, which is empty unless that is an array.
std::vector<Storage> arrays_of(const Trace& trace);

/// Adds the arguments that match LeafParameters, with `storages` in place of the leaves' own, and returns the
/// size of those in bytes.
std::size_t pass_leaves(exec::Arguments& arguments, const Trace& trace, std::span<const Storage> storages,
                        std::size_t first_index);

}  // namespace separatrix::array
