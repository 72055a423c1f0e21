#pragma once

#include <separatrix/detail/term.hpp>
#include <vector>

#include "model/model.hpp"

namespace separatrix::model {

struct Equations {
  std::vector<detail::Term> derivatives;
  std::vector<detail::Term> aux;
};

/// Records the model's formulas on the given values, just as a C++ system would be. No name goes any further.
Equations record_equations(const Model& model, const std::vector<detail::Term>& states,
                           const detail::Term& time, const std::vector<detail::Term>& parameters);

/// Throws for any fault of the formulas, so that record_equations cannot.
void check_equations(const Model& model);

/// `name` is in lower case.
bool is_reserved(std::string_view name);

}  // namespace separatrix::model
