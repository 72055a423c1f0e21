#pragma once

#include "model/scanner.hpp"

namespace separatrix::model {

/// Reads the rest of the line, with XPP's precedence, and warns where that would surprise a reader.
Formula parse_formula(Scanner& scanner);

}  // namespace separatrix::model
