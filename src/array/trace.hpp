#pragma once

#include <span>
#include <string>
#include <vector>

#include "array/term.hpp"
#include "ir/graph.hpp"

namespace separatrix::array {

using detail::Term;

/// A scalar, an array or the index. Different scalars are different leaves, whatever their values.
struct Leaf {
  const detail::TermNode* term;
  /// How many references to an array's memory would go if the traced terms did.
  int private_references = 0;
};

/// Recorded terms in order of evaluation. Making one is cheap, since every assignment does it to find its
/// kernel; the graph is built only on a miss. The terms must outlive it.
class Trace {
 public:
  explicit Trace(std::span<const Term> outputs, std::span<const Term> placeholders = {});

  /// Its inputs are the placeholders and then the leaves.
  ir::Graph function() const;

  /// Equal for traces that differ only in the values of their leaves.
  std::string_view key() const;

  const std::vector<Leaf>& leaves() const { return leaves_; }

  /// One entry of the list. It has no padding, so that its bytes can be the key.
  struct Step {
    enum class Kind : std::uint16_t {
      Operation,
      Literal,
      Input,
      Carry,
      Loop,
      Branch,
      While,
      Update,
      End,
      Result,
      Output
    };

    Kind kind;
    ir::Type type = ir::Type::Bool;
    ir::Op op = ir::Op::Constant;
    /// Earlier steps.
    std::array<std::uint32_t, 3> operands = {};
    /// A literal's bits, an input's TermNode::Kind, or which result.
    ir::Bits payload = 0;
  };

 private:
  std::vector<Step> steps_;
  std::vector<Leaf> leaves_;
};

}  // namespace separatrix::array
