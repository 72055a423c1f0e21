#include "model/builtins.hpp"

#include <array>
#include <cmath>

#include "array/term.hpp"

namespace separatrix::model {
namespace {

using detail::apply;
using detail::Term;
using TermSpan = std::span<const Term>;

Term number(TermSpan x, double value) { return detail::literal(array::element_type(x[0]->type), value); }
Term truth(TermSpan x, const Term& condition) {
  return apply<"select">(condition, number(x, 1), number(x, 0));
}
Term is_true(TermSpan x) { return apply<"not_equal">(x[0], number(x, 0)); }
Term is_negative(TermSpan x) { return apply<"less">(x[0], number(x, 0)); }

template <detail::OperationName Name, std::size_t First = 0>
Term comparison(TermSpan x) {
  return truth(x, apply<Name>(x[First], x[1 - First]));
}

template <detail::OperationName Name>
Term logic(TermSpan x) {
  return truth(x, apply<Name>(is_true(x), is_true(x.subspan(1))));
}

// A literal stays one, so that x^(-2) is seen to be a whole power.
Term negate(TermSpan x) {
  if (x[0]->kind == detail::TermNode::Kind::Literal) return number(x, -decode(x[0]->type, x[0]->bits));
  return apply<"negate">(x[0]);
}

Term power(TermSpan x) {
  const double exponent =
      x[1]->kind == detail::TermNode::Kind::Literal ? decode(x[1]->type, x[1]->bits) : 0.5;
  if (exponent != std::floor(exponent) || std::abs(exponent) > 1e9) return apply<"pow">(x[0], x[1]);
  return detail::integer_power(x[0], static_cast<long long>(exponent));
}

Term modulo(TermSpan x) {
  const std::array remainder = {apply<"fmod">(x[0], x[1])};
  return apply<"select">(is_negative(remainder), apply<"add">(remainder[0], x[1]), remainder[0]);
}

Term sign(TermSpan x) {
  return apply<"select">(is_negative(x), number(x, -1), truth(x, apply<"less">(number(x, 0), x[0])));
}
Term heaviside(TermSpan x) { return apply<"select">(is_negative(x), number(x, 0), number(x, 1)); }
Term conditional(TermSpan x) { return apply<"select">(is_true(x), x[1], x[2]); }
Term logical_not(TermSpan x) { return truth(x, apply<"equal">(x[0], number(x, 0))); }

constexpr std::array table = {
    Builtin{"+", 2, "add"},
    Builtin{"-", 2, "subtract"},
    Builtin{"*", 2, "multiply"},
    Builtin{"/", 2, "divide"},
    Builtin{"^", 2, nullptr, power},
    Builtin{"**", 2, nullptr, power},
    Builtin{"unary -", 1, nullptr, negate},
    Builtin{"<", 2, nullptr, comparison<"less">},
    Builtin{">", 2, nullptr, comparison<"less", 1>},
    Builtin{"<=", 2, nullptr, comparison<"less_equal">},
    Builtin{">=", 2, nullptr, comparison<"less_equal", 1>},
    Builtin{"==", 2, nullptr, comparison<"equal">},
    Builtin{"!=", 2, nullptr, comparison<"not_equal">},
    Builtin{"&", 2, nullptr, logic<"and">},
    Builtin{"|", 2, nullptr, logic<"or">},
    Builtin{"not", 1, nullptr, logical_not},
    Builtin{"if", 3, nullptr, conditional},
    Builtin{"heav", 1, nullptr, heaviside},
    Builtin{"sign", 1, nullptr, sign},
    Builtin{"mod", 2, nullptr, modulo},
    Builtin{"flr", 1, "floor"},
    Builtin{"ceil", 1, "ceil"},
    Builtin{"abs", 1, "abs"},
    Builtin{"min", 2, "min"},
    Builtin{"max", 2, "max"},
    Builtin{"sqrt", 1, "sqrt"},
    Builtin{"exp", 1, "exp"},
    Builtin{"ln", 1, "log"},
    Builtin{"log", 1, "log"},
    Builtin{"log10", 1, "log10"},
    Builtin{"sin", 1, "sin"},
    Builtin{"cos", 1, "cos"},
    Builtin{"tan", 1, "tan"},
    Builtin{"asin", 1, "asin"},
    Builtin{"acos", 1, "acos"},
    Builtin{"atan", 1, "atan"},
    Builtin{"atan2", 2, "atan2"},
    Builtin{"sinh", 1, "sinh"},
    Builtin{"cosh", 1, "cosh"},
    Builtin{"tanh", 1, "tanh"},
    Builtin{"erf", 1, "erf"},
    Builtin{"erfc", 1, "erfc"},
};

}  // namespace

Term Builtin::apply(TermSpan x) const {
  if (define != nullptr) return define(x);
  const int code = detail::operation_code(operation);
  return arity == 1 ? detail::apply(code, x[0]) : detail::apply(code, x[0], x[1]);
}

std::span<const Builtin> builtins() { return table; }

const Builtin* find_builtin(std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

}  // namespace separatrix::model
