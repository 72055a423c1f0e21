#include "array/trace.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::detail {
namespace {

ir::Graph elementwise_kernel(const array::Trace& trace, ir::Type type) {
  const ir::Graph function = form_fmas(trace.function(), trace.function().inputs.size());
  ir::Builder kernel("elementwise");
  const ir::BufferId result = kernel.buffer(type, true);
  const ir::Values leaves = trace.declare_leaves(kernel);
  kernel.store(result, kernel.index(), inline_graph(kernel, function, leaves, function.outputs)[0]);
  return kernel.finish();
}

}  // namespace

Storage evaluate(const Term& term) {
  if (!term) refuse("array = expression: the expression was never assigned a value");
  if (term->kind == TermNode::Kind::Array) return term->storage;
  const array::Trace trace(std::span(&term, 1), {});
  if (!term->extent) refuse("array = expression: the expression reads no array, so it has no size or device");
  exec::Context& context = *term->extent->context;

  Storage result = array::allocate(context, term->type, term->extent->size);
  if (result.size == 0) return result;
  exec::Arguments arguments{{result.allocation}, {}};
  trace.pass_leaves(arguments);
  const auto kernel =
      context.kernel("elementwise" + trace.key(), [&] { return elementwise_kernel(trace, term->type); });
  context.launch(*kernel, arguments, 0, static_cast<std::int64_t>(result.size));
  return result;
}

}  // namespace separatrix::detail
