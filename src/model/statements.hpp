#pragma once

#include "model/scanner.hpp"

// Statements with a syntax of their own. Each reads what follows its keyword.
namespace separatrix::model {

/// `global 1 v-1 {v=0; w=w+1}`
Event parse_event(Scanner& scanner);

/// `table f % 11 0 1 t^2` or `table f file.tab`. The definition has the formula, if there is one.
std::pair<Definition, Table> parse_table(Scanner& scanner);

}  // namespace separatrix::model
