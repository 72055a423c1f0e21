#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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
/// Each element's position in memory, or along an axis, as a 64-bit integer.
Term indices(const Device& device, const Shape& shape, std::optional<int> axis);
/// One value, for every element of a shape.
Term spread(const Term& term, const Device& device, const Shape& shape);
/// A literal 0 with the type and shape of another term.
Term zero_like(const Term& term);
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

/// As if it read everything before it wrote anything. It takes the terms, and if those were the only
/// references to them, a target may be written in place.
void assign(std::span<Storage* const> targets, std::span<Term> terms);

/// Assigns `factors[0] * sources[0] + factors[1] * sources[1] + ...`, where each source has a part for each
/// target.
void linear_combination(std::span<Storage* const> targets, std::span<Storage* const> sources,
                        std::span<const double> factors);

/// Computes terms that have a device and no shape, and copies their values to the host, one after another.
void fetch(std::span<const Term> terms, void* values);

}  // namespace separatrix::detail
