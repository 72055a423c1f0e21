#pragma once

#include <cstddef>

#include "ir/builder.hpp"

namespace separatrix::ir {

/// Turns `a * b + c` and its signed forms into FMAs. That changes bits, so it runs once,
/// on the expression as the user wrote it, and looks at nothing but a sum's own operands.
///
/// Only products that depend on one of the first `variables` inputs are fused. The rest is what a C++ caller
/// would have multiplied on the host, so a parameter gives the same bits as a number, a scalar or an array.
Graph form_fmas(const Graph& graph, std::size_t variables);

/// The rule that lets a GPU approximate what it can in single precision. What it gives has no derivative.
Value approximate(const Node& node, std::span<const Value> operands);

/// Replaces each composite operation with its definition.
Graph expand_composites(const Graph& graph, bool keeps_approximations = false);

/// Folds constants and applies identities that hold bit for bit, NaN payloads aside.
Graph simplify(const Graph& graph);

/// In hot loops, computes a value as soon as it can be if that frees a register, as a partial sum of slopes
/// does.
Graph shorten_lives(Graph graph);

/// Moves independent work ahead of short branches. A compiler cannot overlap what a branch stands between.
Graph postpone_branches(Graph graph);

}  // namespace separatrix::ir
