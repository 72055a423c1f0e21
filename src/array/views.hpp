#pragma once

#include <separatrix/indexing.hpp>

#include "array/term.hpp"

namespace separatrix::array {

/// Elements of `subject`, at positions that are a term of i64.
detail::Term look_up(const detail::Term& subject, const detail::Term& positions, ir::Lookup lookup);

/// Where each element of a slice is in the whole.
detail::Term slice_positions(const Extent& whole, const detail::Ranges& ranges, std::string_view operation);

}  // namespace separatrix::array
