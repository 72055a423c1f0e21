#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/file.hpp"
#include "model/source.hpp"

// A model in XPP's .ode format. docs/models.md says which part of the format we read.
namespace separatrix::model {

/// One step of a formula in postfix order.
struct Instruction {
  enum class Kind : std::uint8_t {
    Number,
    Name,
    Call,
    Operator,
    /// Takes its limits from the stack. Its body follows it.
    Sum,
    SumIndex,
    /// The name that stands so many places after its text.
    Shift,
  };

  Kind kind;
  Location location;
  /// As it was typed. Operators are "+", "<=", "unary -", "not", "if" and so on.
  std::string text = {};
  double number = 0;
  /// How many values it takes from the stack.
  std::size_t operands = 0;
  std::size_t body_length = 0;
};

using Formula = std::vector<Instruction>;

struct Definition {
  std::string name;
  Location location;
  Formula formula = {};
  /// A function's.
  std::vector<std::string> arguments = {};
  /// A parameter's or a number's value, or a state's initial value.
  double value = 0;
};

struct Event {
  /// AtStart is XPP's `global 0 t`.
  enum class When { Rise, Fall, AtStart } when = When::Rise;
  Definition condition = {};
  /// To states and parameters.
  std::vector<Definition> assignments = {};
  bool stops = false;
};

/// Evenly spaced points, which are joined, and continued at the ends, by lines.
struct Table {
  /// Its formula gives the points, if they are not from a file.
  Definition definition;
  std::size_t points;
  double low, high;
  std::vector<double> values = {};
};

/// Written `special`: an array of weighted sums of the names from `first` on.
struct Network {
  enum class Kind { ZeroConvolution, EvenConvolution, PeriodicConvolution, Dense, Sparse } kind;
  Definition definition;
  std::size_t size = 0;
  /// Of each sum.
  std::size_t terms = 0;
  /// The first two name tables.
  Instruction weights = {}, positions = {}, first = {};
};

/// The numerical @ options, with XPP's defaults.
struct Options {
  double start = 0;
  double total = 20;
  /// Negative for backward time.
  double dt = 0.05;
  std::int64_t steps_per_output = 1;
  std::optional<double> transient;
  std::optional<double> max_dt;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::uint64_t seed = 0;
  /// One of our names. Empty if the file asks for a method that we lack, and then `method_note` says so.
  std::string method = "rk4";
  /// An error or a warning, which matters only if nothing overrides the method.
  std::string method_note;
};

enum class Role { State, Parameter, Number, Derived, Noise, Fixed, Function, Table, Network };

struct Symbol {
  Role role;
  /// In the model's list for that role.
  std::size_t position;
  Location location;
  /// Among the constants, if it is one.
  std::size_t rank = 0;
};

struct Model {
  /// The file itself, and then those that it names.
  std::vector<std::shared_ptr<const Source>> sources;
  std::vector<Definition> states;
  /// By state, for those whose initial value is a formula.
  std::map<std::size_t, Definition> initial_formulas;
  std::vector<Definition> parameters;
  std::vector<Definition> numbers;
  /// Written `!name=...`: these depend on parameters alone.
  std::vector<Definition> derived;
  /// Written `wiener name`.
  std::vector<Definition> noises;
  /// The names of the last four kinds, in file order and lower case, as `shift` counts them.
  std::vector<std::string> constants;
  std::vector<Definition> fixed;
  std::vector<Definition> functions;
  std::vector<Definition> aux;
  std::vector<Table> tables;
  std::vector<Network> networks;
  std::vector<Event> events;
  /// All names but those of the aux quantities, in lower case.
  std::map<std::string, Symbol> symbols;
  /// Whether its equations give the next state, and not a rate.
  bool is_map = false;
  Options options;
  std::vector<std::string> warnings;

  const std::string& file() const { return sources[0]->name; }
  /// In any letter case. Null if there is none.
  const Symbol* find(std::string_view name) const;
  /// The same for one that must be a state or a parameter. `asker` starts the error.
  const Symbol& setting(std::string_view asker, std::string_view name) const;
};

/// Both throw InputError, with the place, for anything that is wrong or that we do not solve.
Model read(const std::filesystem::path& file, const FileReader& files = read_file);
Model parse(Source source, const FileReader& files = read_file);

/// The position of a name, in any letter case.
std::optional<std::size_t> find_name(const std::vector<Definition>& definitions, std::string_view name);

}  // namespace separatrix::model
