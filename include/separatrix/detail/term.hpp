#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <separatrix/detail/storage.hpp>
#include <span>
#include <utility>
#include <vector>

namespace separatrix::detail {

/// A recorded expression, with its type erased. It owns what it reads.
struct TermNode;
using Term = std::shared_ptr<const TermNode>;
using Terms = std::vector<Term>;

/// A kernel argument: another value needs no other kernel.
Term scalar(ElementType type, const void* value);
/// Part of the kernel's source.
Term literal(ElementType type, double value);
Term read(const Storage& storage);
/// 0, 1, ... count - 1, as 64-bit integers.
Term indices(const Device& device, std::size_t count);
/// Stands for an argument of a function that is being traced.
Term placeholder(ElementType type);

Term convert(Term term, ElementType type);
Term integer_power(const Term& base, long long exponent);

int operation_code(const char* name);
Term apply(int operation, Term a, Term b = {}, Term c = {});

template <std::size_t Size>
struct OperationName {
  constexpr OperationName(const char (&name)[Size]) {
    for (std::size_t i = 0; i < Size; ++i) text[i] = name[i];
  }
  char text[Size] = {};
};

template <OperationName Name>
Term apply(Term a, Term b = {}, Term c = {}) {
  static const int code = operation_code(Name.text);
  return apply(code, std::move(a), std::move(b), std::move(c));
}

/// `condition` and `updates` are in terms of `carried`, which are placeholders.
Terms loop(const Terms& initial, const Terms& carried, const Term& condition, const Terms& updates);
Terms branch(const Term& condition, const Terms& if_true, const Terms& if_false);

/// Runs one kernel, as if it read everything before it wrote anything. If the caller holds the only
/// references to the terms, a target may be written in place.
void assign(std::span<Storage* const> targets, std::span<const Term> terms);

enum class Reduction : std::uint8_t { Sum, Min, Max, ArgMin, ArgMax };

/// Writes one value of the term's type, or a 64-bit position. An empty term gives `if_empty`, or throws if
/// that is null.
void reduce(Reduction reduction, const Term& term, const void* if_empty, void* result);

}  // namespace separatrix::detail
