#pragma once

#include <vector>

#include "array/term.hpp"

// Inside compile(), an assignment gives its target an allocation that holds a term in place of memory.
namespace separatrix::array {

bool is_deferring();

/// Storage that will hold the term's values by the end of the outermost compile().
Storage promise(const detail::Term& term);

/// Null if the allocation has its values.
inline detail::Term promised_term(const exec::Allocation& allocation) {
  return std::static_pointer_cast<const detail::TermNode>(allocation.promise());
}

/// This thread's promises on a device that someone still holds. The caller is to keep them.
std::vector<exec::Memory> take_promises(const exec::Context& context);

/// Makes sure that the storage has its values.
void settle(const Storage& storage);

}  // namespace separatrix::array
