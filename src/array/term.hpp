#pragma once

#include <array>
#include <optional>
#include <separatrix/detail/term.hpp>

#include "array/storage.hpp"
#include "ir/operation.hpp"

namespace separatrix::array {

/// Where an expression's arrays are, and how long they are.
struct Extent {
  exec::Context* context;
  std::size_t size;
};

/// Throws, naming `operation`, if the two disagree.
std::optional<Extent> merge(const std::optional<Extent>& a, const std::optional<Extent>& b,
                            std::string_view operation);

/// The extent that all the terms share. Throws if they have none, or if one was never assigned.
Extent extent_of(std::span<const detail::Term> terms, std::string_view operation);

}  // namespace separatrix::array

namespace separatrix::detail {

/// Terms only record calls; they mean what the IR operation means, once array/trace.hpp has copied them into
/// a graph.
struct TermNode {
  enum class Kind : std::uint8_t {
    Operation,
    Literal,
    Scalar,
    Array,
    Index,
    Placeholder,
    Loop,    ///< Its parts are `bits` initial values, as many placeholders, the condition, and the updates.
    Branch,  ///< Its parts are `bits` initial values, the condition, and the updates.
    Result,  ///< Value number `bits` of its operand, a loop or a branch.
  };

  TermNode(Kind kind, ir::Type type) : kind(kind), type(type) {}
  TermNode(const TermNode&) = delete;
  TermNode& operator=(const TermNode&) = delete;
  ~TermNode();

  std::span<Term> children() const { return parts.empty() ? std::span<Term>(operands.data(), arity) : parts; }

  Kind kind;
  ir::Type type;
  ir::Op op = ir::Op::Constant;
  std::uint8_t arity = 0;
  ir::Bits bits = 0;
  Storage storage{};
  std::optional<array::Extent> extent;
  /// Mutable so that a long chain can be taken apart without recursion.
  mutable std::array<Term, 3> operands;
  mutable Terms parts;
};

}  // namespace separatrix::detail
