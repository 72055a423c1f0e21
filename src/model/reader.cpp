// Sorts a file's statements into a Model.
#include <algorithm>
#include <array>
#include <map>

#include "base/file.hpp"
#include "base/text.hpp"
#include "model/equations.hpp"
#include "model/formula.hpp"
#include "model/options.hpp"
#include "model/statements.hpp"

namespace separatrix::model {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t largest_file = 4 << 20;

// A keyword may be cut short, so the order here decides between those that start alike.
constexpr std::array unsupported_keywords = {std::pair{"markov"sv, "Markov chains"sv},
                                             std::pair{"volterra"sv, "Volterra equations"sv},
                                             std::pair{"bdry"sv, "boundary conditions"sv},
                                             std::pair{"bndry"sv, "boundary conditions"sv},
                                             std::pair{"boundary"sv, "boundary conditions"sv},
                                             std::pair{"set"sv, "named sets of values"sv},
                                             std::pair{"special"sv, "networks"sv},
                                             std::pair{"solve"sv, "algebraic equations"sv},
                                             std::pair{"export"sv, "shared libraries"sv},
                                             std::pair{"only"sv, "output selections"sv},
                                             std::pair{"options"sv, "option files"sv}};

class Reader {
 public:
  explicit Reader(Model& model) : model_(model) {}

  /// Returns false at `done`.
  bool read(const Line& line) {
    Scanner scanner(line, model_);
    const Location location = scanner.location();
    const std::string_view text = trim(line.text);
    if (text.starts_with("#include "))
      model_.refuse(location, "'#include': included files are not supported");
    if (text.starts_with("%[")) model_.refuse(location, "'%[': array blocks are not supported");
    if (scanner.at_end() || scanner.accept("\"") || scanner.accept("%")) return true;
    if (scanner.accept("0") && scanner.accept("="))
      model_.refuse(location, "'0=': algebraic equations are not supported");

    Scanner statement(line, model_);
    if (statement.accept("@")) {
      parse_options(statement);
    } else if (statement.accept("!")) {
      define(model_.derived, {statement.expect_name("a name"), location}, statement);
    } else {
      Definition named{statement.expect_name("a statement"), location};
      if (statement.at_end() && "done"sv.starts_with(lower_case(named.name))) return false;
      read_named(std::move(named), statement);
    }
    return true;
  }

  void assign_initial_values() {
    std::vector<std::string> names;
    for (const Definition& state : model_.states) names.push_back(state.name);
    for (const Definition& initial : initial_values_) {
      const auto known = declared_.find(lower_case(initial.name));
      if (known == declared_.end() || known->second.list != &model_.states) {
        model_.refuse(initial.location, "{} has an initial value but no equation{}", quote(initial.name),
                      suggest(initial.name, names));
      }
      model_.states[known->second.position].value = initial.value;
    }
  }

 private:
  void declare(std::vector<Definition>& list, Definition definition) {
    // Nothing can refer to an aux quantity, so it may repeat the name of what it reports.
    const std::string key = (&list == &model_.aux ? "aux " : "") + lower_case(definition.name);
    if (is_reserved(key)) model_.refuse(definition.location, "{} is a built-in name", quote(definition.name));
    const auto [known, is_new] = declared_.try_emplace(key, Declared{&list, list.size()});
    if (!is_new) {
      model_.refuse(definition.location, "{} is already defined, on line {}", quote(definition.name),
                    (*known->second.list)[known->second.position].location.line);
    }
    list.push_back(std::move(definition));
  }

  void define(std::vector<Definition>& list, Definition definition, Scanner& scanner) {
    scanner.expect("=");
    definition.formula = parse_formula(scanner);
    declare(list, std::move(definition));
  }

  void read_named(Definition named, Scanner& scanner) {
    if (scanner.accept("'")) {
      if (scanner.accept("'"))
        model_.refuse(named.location, "write a second derivative as two first-order equations");
      define(model_.states, std::move(named), scanner);
    } else if (scanner.accept("/")) {
      read_leibniz(std::move(named), scanner);
    } else if (scanner.accept("(")) {
      read_call(std::move(named), scanner);
    } else if (scanner.rest().starts_with('=')) {
      define(model_.fixed, std::move(named), scanner);
    } else {
      read_keyword(named, scanner);
    }
  }

  void read_leibniz(Definition named, Scanner& scanner) {
    const bool is_derivative = named.name.size() > 1 && lower_case(named.name)[0] == 'd' &&
                               lower_case(scanner.accept_name().value_or("")) == "dt";
    if (!is_derivative) model_.refuse(named.location, "expected a derivative, such as dx/dt=");
    named.name.erase(0, 1);
    define(model_.states, std::move(named), scanner);
  }

  // x(0)=1, f(a,b)=... or x(t+1)=...
  void read_call(Definition named, Scanner& scanner) {
    if (scanner.accept("0")) {
      scanner.expect(")");
      scanner.expect("=");
      named.value = read_value(named.name, scanner);
      scanner.expect_end();
      return initial_values_.push_back(std::move(named));
    }
    do {
      const Location location = scanner.location();
      std::string argument = lower_case(scanner.expect_name("an argument's name"));
      if (argument == "t" && scanner.accept("+")) {
        model_.refuse(named.location, "'{}(t+1)': maps are not supported", named.name);
      }
      if (std::count(named.arguments.begin(), named.arguments.end(), argument) > 0) {
        model_.refuse(location, "the argument {} is named twice", quote(argument));
      }
      constexpr std::size_t most_arguments = 64;
      if (named.arguments.size() == most_arguments)
        model_.refuse(location, "more than {} arguments", most_arguments);
      named.arguments.push_back(std::move(argument));
    } while (scanner.accept(","));
    scanner.expect(")");
    define(model_.functions, std::move(named), scanner);
  }

  void read_keyword(const Definition& keyword, Scanner& scanner) {
    const auto abbreviates = [typed = lower_case(keyword.name)](std::string_view whole) {
      return whole.starts_with(typed);
    };
    if (scanner.rest().starts_with('[')) scanner.unexpected("'='");
    if (abbreviates("parameters") || abbreviates("params") || abbreviates("pars")) {
      for (Definition& parameter : read_values(scanner)) declare(model_.parameters, std::move(parameter));
    } else if (abbreviates("numbers")) {
      for (Definition& number : read_values(scanner)) declare(model_.numbers, std::move(number));
    } else if (abbreviates("initial")) {
      for (Definition& initial : read_values(scanner)) initial_values_.push_back(std::move(initial));
    } else if (abbreviates("auxiliary")) {
      const Location location = scanner.location();
      define(model_.aux, {scanner.expect_name("a name", "."), location}, scanner);
    } else if (abbreviates("global")) {
      model_.events.push_back(parse_event(scanner));
    } else if (abbreviates("table") || abbreviates("tabular")) {
      auto [function, table] = parse_table(scanner);
      table.function = model_.functions.size();
      declare(model_.functions, std::move(function));
      model_.tables.push_back(std::move(table));
    } else if (abbreviates("wiener")) {
      for (Definition& noise : read_values(scanner)) declare(model_.noises, std::move(noise));
    } else {
      for (const auto& [word, feature] : unsupported_keywords) {
        if (abbreviates(word))
          model_.refuse(keyword.location, "'{}': {} are not supported", keyword.name, feature);
      }
      model_.refuse(keyword.location, "unknown statement {}{}", quote(keyword.name),
                    suggest(keyword.name, {"par", "init", "number", "aux", "done"}));
    }
  }

  // XPP would read 1/2 as 1, so a formula here is refused rather than given either meaning.
  double read_value(const std::string& name, Scanner& scanner) {
    const Location location = scanner.location();
    const std::string_view typed = scanner.word();
    if (const std::optional<double> value = parse_number(typed)) return *value;
    model_.refuse(location, "{} is {}; it must be a plain number", name, quote(typed));
  }

  std::vector<Definition> read_values(Scanner& scanner) {
    std::vector<Definition> values;
    while (!scanner.at_end()) {
      if (scanner.accept(",")) continue;
      const Location location = scanner.location();
      Definition& named = values.emplace_back(Definition{scanner.expect_name("a name"), location});
      if (scanner.accept("=")) named.value = read_value(named.name, scanner);
    }
    return values;
  }

  struct Declared {
    const std::vector<Definition>* list;
    std::size_t position;
  };

  Model& model_;
  std::map<std::string, Declared> declared_;
  std::vector<Definition> initial_values_;
};

}  // namespace

Model parse_model(std::string_view text, std::string file) {
  Model model;
  model.file = std::move(file);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    model.refuse({1, 1}, "the file is UTF-16; save it as UTF-8 or plain text");
  }
  Reader reader(model);
  for (const Line& line : split_lines(text)) {
    if (!reader.read(line)) break;
  }
  if (model.states.empty()) model.refuse({1, 1}, "the model has no differential equation, such as x'=-x");
  reader.assign_initial_values();
  Recorder::check(model);
  return model;
}

Model read_model(const std::filesystem::path& file) {
  return parse_model(read_file(file, largest_file), file.string());
}

std::optional<std::size_t> find_name(const std::vector<Definition>& definitions, std::string_view name) {
  for (std::size_t i = 0; i < definitions.size(); ++i) {
    if (lower_case(definitions[i].name) == lower_case(name)) return i;
  }
  return std::nullopt;
}

}  // namespace separatrix::model
