#pragma once

#include <functional>
#include <map>
#include <separatrix/detail/term.hpp>
#include <span>
#include <vector>

#include "model/model.hpp"

namespace separatrix::model {

using detail::Term;
using detail::Terms;

/// Gives a table of values at an argument within its range.
using LookUp = std::function<Term(const Table&, const Term&)>;

/// Records a model's formulas, just as a C++ system would be. No name goes any further.
class Recorder {
 public:
  /// Until move_to(), it knows only the constants.
  Recorder(const Model& model, detail::ElementType type, const Terms& parameters, LookUp look_up = {});
  Recorder& move_to(const Terms& states, const Term& time);

  Terms derivatives();
  Term evaluate(const Definition& definition) { return evaluate(definition, {}); }
  /// The same for a formula from outside the file, which may also use the aux quantities.
  Term evaluate_with_aux(const Definition& definition);

  /// As in XPP, each formula sees the states that were assigned before it, but the old parameters.
  void apply(const Event& event, Terms& states, std::map<std::size_t, Term>& parameters);

  /// Throw for any fault of the formulas that does not depend on the parameters' values.
  static void check(const Model& model);
  static void check_quantity(const Model& model, const Definition& quantity);

 private:
  /// A shift out of range is an error only if an `if` does not rule it out.
  struct Value {
    Term term;
    const Instruction* stray_shift = nullptr;
  };
  struct Scope {
    const Definition& within;
    std::span<const Term> arguments;
  };

  static Recorder anywhere(const Model& model);
  void require_no_noise(const Definition& definition);
  Term number(double value) const { return detail::literal(type_, value); }
  void count_terms(std::size_t count, Location location);

  Term evaluate(const Definition& definition, std::span<const Term> arguments);
  Value run(std::span<const Instruction> formula, const Scope& scope);
  Value execute(const Instruction& instruction, std::span<const Value> operands, const Scope& scope);
  Term value_of(const Instruction& use, const Scope& scope);
  Term call(const Instruction& instruction, std::span<const Term> operands);
  void define_in_order(const std::vector<Definition>& definitions);

  // In indexing.cpp.
  Value sum(const Instruction& instruction, std::span<const Value> limits, std::span<const Instruction> body,
            const Scope& scope);
  /// Null if nothing that has a value yet stands there.
  Term shifted(const Instruction& first, double places);
  Value shift(const Instruction& first, const Term& places);
  Term choose(const Term& position, double least, const Terms& options, Location location);
  Term point_of(const Table& table, std::size_t k);
  Term point_of(const Table& table, const Term& k);
  Term interpolate(const Table& table, const Term& x);
  const Table& table_named(const Instruction& use, std::size_t points) const;
  Terms sums_of(const Network& network);
  Term element_of(const Network& network, const Instruction& use, const Term& position);

  // In unknown_names.cpp.
  [[noreturn]] void refuse_function(const Instruction& use) const;
  [[noreturn]] void refuse_name(const Instruction& use, const Definition& within) const;

  const Model& model_;
  detail::ElementType type_;
  LookUp look_up_;
  std::map<std::string, Term> values_;
  std::map<std::pair<const Table*, std::size_t>, Term> points_;
  std::map<const Network*, Terms> networks_;
  std::vector<const Definition*> callers_;
  Term sum_index_;
  bool has_fixed_ = false;
  bool sees_aux_ = false;
  std::size_t expansion_ = 0;
};

/// The value of simple arithmetic on literals, and on numbers given at run time too if `with_scalars`.
std::optional<double> known_value(const Term& term, bool with_scalars = true);

/// `name` is in lower case.
bool is_reserved(std::string_view name);

}  // namespace separatrix::model
