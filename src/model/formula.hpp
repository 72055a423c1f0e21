#pragma once

#include "model/scanner.hpp"

namespace separatrix::model {

/// Reads the rest of the line, with XPP's precedence, and warns where that would surprise a reader.
Formula parse_formula(Scanner& scanner);
/// The same, but it stops at the first thing that cannot continue the formula.
Formula parse_leading_formula(Scanner& scanner);

}  // namespace separatrix::model
