#include "model/formula.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace separatrix::model {
namespace {

using Kind = Instruction::Kind;
using namespace std::string_view_literals;

constexpr int deepest_nesting = 200;

// Every level associates to the left, and comparisons bind as tightly as powers.
constexpr std::array sum_operators = {"+"sv, "-"sv, "|"sv};
constexpr std::array product_operators = {"*"sv, "/"sv, "&"sv};
constexpr std::array power_operators = {"^"sv, "**"sv, "<="sv, ">="sv, "=="sv, "!="sv, "<"sv, ">"sv};

constexpr std::array unsupported_functions = {
    std::pair{"delay"sv, "delay equations"sv},      std::pair{"del_shft"sv, "delay equations"sv},
    std::pair{"int"sv, "Volterra equations"sv},     std::pair{"ran"sv, "random numbers"sv},
    std::pair{"normal"sv, "random numbers"sv},      std::pair{"poisson"sv, "random numbers"sv},

    std::pair{"besselj"sv, "Bessel functions"sv},   std::pair{"bessely"sv, "Bessel functions"sv},
    std::pair{"besseli"sv, "Bessel functions"sv},   std::pair{"lgamma"sv, "gamma functions"sv},
    std::pair{"hom_bcs"sv, "boundary conditions"sv}};

/// The outermost operation of what was parsed, unless it stood in parentheses.
enum class Shape { Plain, Power, Comparison };

class Parser {
 public:
  explicit Parser(Scanner& scanner) : scanner_(scanner) {}

  Formula parse() {
    sum();
    return std::move(formula_);
  }

 private:
  template <std::size_t Count>
  std::optional<Instruction> accept_operator(const std::array<std::string_view, Count>& symbols) {
    const Location location = scanner_.location();
    for (const std::string_view symbol : symbols) {
      if (scanner_.accept(symbol)) return Instruction{Kind::Operator, location, std::string(symbol), 0, 2};
    }
    return std::nullopt;
  }

  void emit_arithmetic(const Instruction& instruction, Shape left, Shape right) {
    const bool is_logical = instruction.text == "&" || instruction.text == "|";
    if (!is_logical && (left == Shape::Comparison || right == Shape::Comparison)) {
      scanner_.warn(instruction.location,
                    "XPP compares before it does arithmetic, so a+b<c means a+(b<c); add parentheses");
    }
    formula_.push_back(instruction);
  }

  void sum() {
    Shape left = product();
    while (const std::optional<Instruction> instruction = accept_operator(sum_operators)) {
      emit_arithmetic(*instruction, std::exchange(left, Shape::Plain), product());
    }
  }

  Shape product() {
    Shape left = signed_power();
    while (const std::optional<Instruction> instruction = accept_operator(product_operators)) {
      emit_arithmetic(*instruction, std::exchange(left, Shape::Plain), signed_power());
    }
    return left;
  }

  Shape signed_power() {
    const Location location = scanner_.location();
    if (++depth_ > deepest_nesting) {
      refuse_at(location, "the formula nests more than {} deep", deepest_nesting);
    }
    Shape shape = Shape::Plain;
    if (scanner_.accept("+")) {
      shape = signed_power();
    } else if (scanner_.accept("-")) {
      const bool is_from_subscript = scanner_.location().column == location.column;
      const Shape negated = signed_power();
      if (is_from_subscript && negated == Shape::Power)
        scanner_.warn(location,
                      "XPP pastes this in with its sign, so -1 squared is -1 here; add parentheses");
      emit_arithmetic({Kind::Operator, location, "unary -", 0, 1}, Shape::Plain, negated);
    } else if (accept_not()) {
      if (signed_power() != Shape::Plain)
        scanner_.warn(location, "in XPP, not(a)<b means not(a<b); add parentheses");
      formula_.push_back({Kind::Operator, location, "not", 0, 1});
    } else {
      shape = power();
    }
    --depth_;
    return shape;
  }

  bool accept_not() {
    Scanner ahead = scanner_;
    return lower_case(ahead.accept_name().value_or("")) == "not" && scanner_.accept_name();
  }

  Shape power() {
    operand();
    Shape shape = Shape::Plain;
    while (const std::optional<Instruction> instruction = accept_operator(power_operators)) {
      const bool is_power = instruction->text == "^" || instruction->text == "**";
      if (is_power && shape != Shape::Plain) {
        scanner_.warn(instruction->location,
                      "XPP works from the left, so a^b^c means (a^b)^c and a<b^c means (a<b)^c");
      }
      if (scanner_.rest().starts_with('-') || scanner_.rest().starts_with('+')) {
        signed_power();
      } else {
        operand();
      }
      formula_.push_back(*instruction);
      shape = is_power ? Shape::Power : Shape::Comparison;
    }
    return shape;
  }

  void parenthesised() {
    scanner_.expect("(");
    sum();
    scanner_.expect(")");
  }

  void part_after(std::string_view keyword) {
    Scanner before = scanner_;
    if (lower_case(scanner_.accept_name().value_or("")) != keyword) before.unexpected(quote(keyword));
    parenthesised();
  }

  void conditional(Location location) {
    parenthesised();
    part_after("then");
    part_after("else");
    formula_.push_back({Kind::Operator, location, "if", 0, 3});
  }

  void summation(Location location) {
    sum();
    scanner_.expect(",");
    sum();
    scanner_.expect(")");
    const std::size_t position = formula_.size();
    formula_.push_back({Kind::Sum, location, "sum", 0, 2});
    part_after("of");
    formula_[position].body_length = formula_.size() - position - 1;
  }

  void shift() {
    const Location location = scanner_.location();
    const std::string first = scanner_.expect_name("the name to count from");
    scanner_.expect(",");
    sum();
    scanner_.expect(")");
    formula_.push_back({Kind::Shift, location, first, 0, 1});
  }

  void refuse_if_unsupported(const std::string& name, Location location) {
    if (scanner_.rest().find_first_of(name == "int" ? "{[" : "(") != 0) return;
    for (const auto& [function, feature] : unsupported_functions) {
      if (name == function) refuse_at(location, "'{}': {} are not supported", function, feature);
    }
  }

  void operand() {
    const Location location = scanner_.location();
    if (scanner_.rest().starts_with('(')) return parenthesised();
    if (const std::optional<double> number = scanner_.accept_number()) {
      return formula_.push_back({Kind::Number, location, "", *number});
    }
    const std::string name = scanner_.expect_name("a number, a name or '('");
    if (lower_case(name) == "if") return conditional(location);
    refuse_if_unsupported(lower_case(name), location);
    if (lower_case(name) == "i" && scanner_.accept("'"))
      return formula_.push_back({Kind::SumIndex, location});
    if (!scanner_.accept("(")) return formula_.push_back({Kind::Name, location, name});
    if (lower_case(name) == "sum") return summation(location);
    if (lower_case(name) == "shift") return shift();
    std::size_t arguments = 0;
    do {
      sum();
      ++arguments;
    } while (scanner_.accept(","));
    scanner_.expect(")");
    formula_.push_back({Kind::Call, location, name, 0, arguments});
  }

  Scanner& scanner_;
  Formula formula_;
  int depth_ = 0;
};

}  // namespace

Formula parse_leading_formula(Scanner& scanner) { return Parser(scanner).parse(); }

Formula parse_formula(Scanner& scanner) {
  Formula formula = parse_leading_formula(scanner);
  scanner.expect_end();
  return formula;
}

}  // namespace separatrix::model
