#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

// A model in XPP's .ode format. docs/models.md says which part of the format we read.
namespace separatrix::model {

/// Both count from 1.
struct Location {
  int line = 0;
  int column = 0;
};

/// One step of a formula in postfix order.
struct Instruction {
  enum class Kind : std::uint8_t { Number, Name, Call, Operator };

  Kind kind;
  Location location;
  /// As it was typed. Operators are "+", "<=", "unary -", "not", "if" and so on.
  std::string text = {};
  double number = 0;
  /// How many values it takes from the stack.
  std::size_t operands = 0;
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
  bool is_upward = true;
  Definition condition = {};
  /// To states and parameters.
  std::vector<Definition> assignments = {};
  bool stops = false;
};

/// Evenly spaced points, which are joined, and continued at the ends, by lines.
struct Table {
  /// Which of the functions it is. That has the formula for the points, if they are not from a file.
  std::size_t function = 0;
  std::size_t points;
  double low, high;
  std::vector<double> values = {};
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

struct Model {
  std::string file;
  std::vector<Definition> states;
  std::vector<Definition> parameters;
  std::vector<Definition> numbers;
  /// Written `!name=...`: these depend on parameters alone.
  std::vector<Definition> derived;
  std::vector<Definition> fixed;
  std::vector<Definition> functions;
  std::vector<Definition> aux;
  /// Written `wiener name`.
  std::vector<Definition> noises;
  std::vector<Table> tables;
  std::vector<Event> events;
  Options options;
  std::vector<std::string> warnings;

  /// "file:line:column: message"
  std::string describe(Location location, std::string_view message) const {
    return fmt::format("{}:{}:{}: {}", file, location.line, location.column, message);
  }

  template <class... Args>
  [[noreturn]] void refuse(Location location, fmt::format_string<Args...> message, Args&&... args) const {
    throw InputError(describe(location, fmt::format(message, std::forward<Args>(args)...)));
  }
};

/// Both throw InputError, with the place, for anything that is wrong or that we do not solve.
Model read_model(const std::filesystem::path& file);
Model parse_model(std::string_view text, std::string file);

/// The position of a name, in any letter case.
std::optional<std::size_t> find_name(const std::vector<Definition>& definitions, std::string_view name);

}  // namespace separatrix::model
