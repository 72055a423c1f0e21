#pragma once

#include "ir/notation.hpp"
#include "plan/array_graph.hpp"

// Lets values of any type pass through one local buffer of unsigned integers.
namespace separatrix::plan {

inline ir::Value as_word(ir::Value value, ir::Type word) {
  return cast(bits_of(converted(value, stored_type(value.type()))), word);
}

inline ir::Value from_word(ir::Value word, ir::Type type) {
  return converted(bitcast(cast(word, unsigned_like(type)), stored_type(type)), type);
}

}  // namespace separatrix::plan
