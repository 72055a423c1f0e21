#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <separatrix/detail/storage.hpp>

namespace separatrix::detail {

/// A recorded expression, with its type erased. It owns what it reads.
struct TermNode;
using Term = std::shared_ptr<const TermNode>;

/// A kernel argument: another value needs no other kernel.
Term scalar(ElementType type, const void* value);
/// Part of the kernel's source.
Term literal(ElementType type, double value);
Term read(const Storage& storage);
/// Stands for an argument of a function that is being traced.
Term placeholder(ElementType type);

Term convert(const Term& term, ElementType type);
Term integer_power(const Term& base, long long exponent);

int operation_code(const char* name);
Term apply(int operation, std::initializer_list<Term> operands);

template <std::size_t Size>
struct OperationName {
  constexpr OperationName(const char (&name)[Size]) {
    for (std::size_t i = 0; i < Size; ++i) text[i] = name[i];
  }
  char text[Size] = {};
};

template <OperationName Name>
Term apply(std::initializer_list<Term> operands) {
  static const int code = operation_code(Name.text);
  return apply(code, operands);
}

/// Runs one kernel.
Storage evaluate(const Term& term);

}  // namespace separatrix::detail
