#pragma once

#include "model/scanner.hpp"

namespace separatrix::model {

/// Reads what follows an `@` into the model's options.
void parse_options(Scanner& scanner, Model& model);

}  // namespace separatrix::model
