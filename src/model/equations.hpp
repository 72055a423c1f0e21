#pragma once

#include <functional>
#include <map>
#include <separatrix/detail/term.hpp>
#include <span>
#include <vector>

#include "model/model.hpp"

namespace separatrix::model {

/// Gives a table of values at an argument within its range.
using LookUp = std::function<detail::Term(const Table&, const detail::Term&)>;

/// Records a model's formulas at one state and time, just as a C++ system would be. No name goes any further.
class Recorder {
 public:
  Recorder(const Model& model, const detail::Terms& states, const detail::Term& time,
           const detail::Terms& parameters, LookUp look_up = {});

  detail::Terms derivatives();
  detail::Terms aux();
  detail::Term evaluate(const Definition& definition) { return evaluate(definition, {}); }
  /// The same for a formula from outside the file, which may also use the aux quantities.
  detail::Term evaluate_with_aux(const Definition& definition);

  /// As in XPP, each formula sees the states that were assigned before it, but the old parameters.
  void apply(const Event& event, detail::Terms& states, std::map<std::size_t, detail::Term>& parameters);

  /// For a recorder whose arguments are all literals.
  void require_no_noise(const Definition& definition, const detail::Term& value) const;

  /// Throws for any fault of the formulas, so that recording them cannot.
  static void check(const Model& model);

 private:
  detail::Term evaluate(const Definition& definition, std::span<const detail::Term> arguments);
  void bind(const std::vector<Definition>& definitions, const detail::Terms& terms);
  void define_in_order(const std::vector<Definition>& definitions);
  detail::Term execute(const Instruction& instruction, std::span<const detail::Term> operands,
                       const Definition& within, std::span<const detail::Term> arguments);
  detail::Term call(const Instruction& instruction, const std::string& name,
                    std::span<const detail::Term> operands);
  detail::Term interpolate(const Table& table, const detail::Term& x);
  [[noreturn]] void refuse_function(const Instruction& use) const;
  [[noreturn]] void refuse_name(const Instruction& use, const Definition& within) const;

  const Model& model_;
  detail::ElementType type_;
  LookUp look_up_;
  std::map<std::string, detail::Term> values_;
  std::map<std::string, const Definition*> functions_;
  std::vector<const Definition*> callers_;
  std::size_t expansion_ = 0;
};

/// `name` is in lower case.
bool is_reserved(std::string_view name);

}  // namespace separatrix::model
