#pragma once

#include <span>

#include "plan/array_graph.hpp"

namespace separatrix::plan {

/// Each number that a user writes is an input of its own, so two uses of one formula, such as the flux
/// through a cell's two faces, are not the same expression. Where two operations differ only by shifts and by
/// inputs that hold equal numbers, this makes the second read the first's inputs. Equal values are then
/// computed once, and ShiftedCopies finds those that are a neighbour's.
///
/// `values` has the bits of each scalar input. Those from `first_constant` on never change.
ir::Graph with_equal_numbers_shared(const ArrayGraph& graph, std::span<const ir::Bits> values,
                                    std::size_t first_constant);

/// Turns each division by an input that holds 2, 4, 8 or 16 into a multiplication by the reciprocal, which
/// gives the same bits. Other powers of two are left alone: those are mostly a grid's spacing, and another
/// spacing should need no other kernel.
ir::Graph with_halving_by_products(const ArrayGraph& graph, std::span<const ir::Bits> values,
                                   std::size_t first_constant);

inline bool is_halving_divisor(double value) { return value == 2 || value == 4 || value == 8 || value == 16; }

}  // namespace separatrix::plan
