// A pass folds n elements into about n/32 lanes: lane i takes elements i, i + lanes, i + 2 lanes and so on.
// Passes repeat until one lane is left. So neighbouring lanes read neighbouring memory, no lane waits for
// another, and the order depends on n alone.
#include <cstring>

#include "array/leaves.hpp"
#include "ir/notation.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::detail {
namespace {

using namespace ir;

constexpr std::size_t fan_in = 32;

constexpr std::array<const char*, 5> names = {"sum", "min", "max", "argmin", "argmax"};

const char* name_of(Reduction reduction) { return names.at(static_cast<std::size_t>(reduction)); }
bool finds_position(Reduction reduction) {
  return reduction == Reduction::ArgMin || reduction == Reduction::ArgMax;
}
bool seeks_least(Reduction reduction) {
  return reduction == Reduction::Min || reduction == Reduction::ArgMin;
}

// Whole multiples of 32 lanes keep every row aligned.
std::size_t lanes_for(std::size_t count) {
  return count <= fan_in ? 1 : (count + fan_in * fan_in - 1) / (fan_in * fan_in) * fan_in;
}

Values identity(Builder& builder, Reduction reduction, Type type) {
  if (reduction == Reduction::Sum) return {builder.constant(type, -0.0)};
  const Bits extreme = with_type(type, [&](auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    if (is_float(type)) return encode(type, seeks_least(reduction) ? infinity : -infinity);
    return to_bits(seeks_least(reduction) ? Limits::max() : Limits::lowest());
  });
  Values values = {builder.bits(type, extreme)};
  if (finds_position(reduction))
    values.push_back(builder.constant(Type::I64, std::numeric_limits<std::int64_t>::max()));
  return values;
}

Values combine(Reduction reduction, const Values& best, const Values& next) {
  if (reduction == Reduction::Sum) return {best[0] + next[0]};
  if (!finds_position(reduction))
    return {operate(seeks_least(reduction) ? Op::Min : Op::Max, best[0], next[0])};
  const auto beats = [&](Value a, Value b) {
    const Value by_value = seeks_least(reduction) ? a < b : a > b;
    return is_float(a.type()) ? by_value | (is_nan(a) & (!is_nan(b))) : by_value;
  };
  const Value wins = beats(next[0], best[0]) | ((!beats(best[0], next[0])) & (next[1] < best[1]));
  return {select(wins, next[0], best[0]), select(wins, next[1], best[1])};
}

Graph pass_kernel(Reduction reduction, const array::Trace& trace) {
  Graph function = trace.function();
  function = form_fmas(function, function.inputs.size());
  Builder kernel(name_of(reduction));
  for (const Id output : function.outputs) kernel.buffer(function[output].type, true);
  const Value count = kernel.input(Type::I64);
  const Value lanes = kernel.input(Type::I64);
  // A plain count lets GPU compilers unroll the loop and overlap its loads.
  const Value whole_rows = kernel.input(Type::I32);
  const array::LeafParameters leaves(kernel, trace);
  const auto take = [&](const Values& best, Value row) {
    const Value position = kernel.index() + cast(row, Type::I64) * lanes;
    return combine(reduction, best, inline_graph(kernel, function, leaves.at(position), function.outputs));
  };

  Values carried = identity(kernel, reduction, function[function.outputs[0]].type);
  carried.push_back(like(whole_rows, 0));
  carried = kernel.loop(
      carried, [&](const Values& now) { return now.back() < whole_rows; },
      [&](const Values& now) {
        Values next = take(now, now.back());
        next.push_back(now.back() + 1);
        return next;
      });
  carried.pop_back();
  carried = kernel.branch(kernel.index() + cast(whole_rows, Type::I64) * lanes < count, carried,
                          [&] { return take(carried, whole_rows); });
  for (BufferId i = 0; i < carried.size(); ++i) kernel.store(i, kernel.index(), carried[i]);
  return kernel.finish();
}

Terms run_pass(Reduction reduction, const Terms& terms, array::Extent extent) {
  const array::Trace trace(terms);
  const std::size_t lanes = lanes_for(extent.size);
  exec::Arguments arguments{{}, {extent.size, lanes, extent.size / lanes}};
  Terms partial;
  std::size_t bytes = 0;
  for (const Term& term : terms) {
    const Storage storage = array::allocate(*extent.context, term->type, lanes);
    arguments.buffers.push_back(storage.allocation);
    partial.push_back(read(storage));
    bytes += array::bytes_of(storage);
  }
  bytes += pass_leaves(arguments, trace);
  const auto kernel = extent.context->kernel(std::string(name_of(reduction)).append(trace.key()),
                                             [&] { return pass_kernel(reduction, trace); });
  extent.context->launch(*kernel, arguments, 0, static_cast<std::int64_t>(lanes), bytes);
  return partial;
}

}  // namespace

void reduce(Reduction reduction, const Term& term, const void* if_empty, void* result) {
  Terms terms = {term};
  const array::Extent extent = array::extent_of(terms, name_of(reduction));
  if (extent.size == 0) {
    if (if_empty == nullptr) refuse("{}: the array is empty", name_of(reduction));
    std::memcpy(result, if_empty, size_of(term->type));
    return;
  }
  if (finds_position(reduction)) terms.push_back(indices(Access::device(*extent.context), extent.size));
  do {
    terms = run_pass(reduction, terms, *terms[0]->extent);
  } while (terms[0]->extent->size > 1);
  download(terms.back()->storage, result);
}

}  // namespace separatrix::detail
