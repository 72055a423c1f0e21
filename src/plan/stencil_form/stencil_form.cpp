#include "plan/stencil_form/stencil_form.hpp"

#include <algorithm>
#include <utility>

#include "ir/rewrite.hpp"
#include "plan/stencil_form/hoisting.hpp"
#include "plan/stencil_form/views.hpp"
#include "plan/tile/equal_numbers.hpp"

namespace separatrix::plan {
namespace {

/// Transforms, products and loops are left as they were written.
bool may_become_stencil(const ArrayGraph& graph) {
  const auto is_opaque = [](const ir::Node& node) {
    return takes_whole_arrays(node.op) ||
           (node.op == ir::Op::At &&
            ir::NonLocalAccess::from_payload(node.payload).lookup == ir::Lookup::Product);
  };
  return std::ranges::none_of(graph.function.nodes, is_opaque) &&
         std::ranges::none_of(graph.function.regions, &ir::Region::is_loop) &&
         std::ranges::count(graph.sources, Source::Kind::BlockStart, &Source::kind) == 0;
}

/// Moves a pass's map into `step`, and returns the rest.
std::optional<RewrittenStep> adopt(std::optional<RewrittenStep> rewritten, KnownStep& step) {
  if (!rewritten) return rewritten;
  std::vector<ir::Bits> values;
  for (const InputOrigin& origin : rewritten->origins) {
    const bool is_old_input = origin.slot && *origin.slot < step.values.size();
    values.push_back(origin.value + (is_old_input ? step.values[*origin.slot] : 0));
  }
  step.map = std::exchange(rewritten->map, {});
  step.values = std::move(values);
  step.first_constant = rewritten->first_constant;
  return rewritten;
}

}  // namespace

StencilForm stencil_form(KnownStep step, bool may_split_state) {
  // On fewer sites than this, replaying several steps' kernels gains more than tiles do.
  constexpr std::size_t fewest_sites_after_reductions = 1 << 15;
  const std::size_t sites = step.shapes[step.map.domain()].size();
  ArrayGraph& graph = step.map.graph;
  if (sites == 0 || !may_become_stencil(graph)) return {std::move(step.map)};

  StencilForm form = {};
  form.views = adopt(with_shifts_for_views(step, may_split_state), step);
  form.constants = adopt(with_constants_hoisted(step), step);
  if (sites >= fewest_sites_after_reductions) form.reductions = adopt(with_reductions_hoisted(step), step);
  if (form.reductions) step.map.is_repeated = false;
  form.tables = adopt(with_tables_listed(step), step);
  graph.function = with_halving_by_products(graph, step.values, step.first_constant);
  graph.function = with_equal_numbers_shared(graph, step.values, step.first_constant);
  const std::vector<bool> is_read = inputs_read(graph.function, graph.function.outputs);
  for (std::size_t input = step.first_constant; input < is_read.size(); ++input) {
    if (is_read[input]) continue;
    graph.sources[input] = {};
    form.unread_inputs.push_back(input);
  }
  form.map = std::move(step.map);
  return form;
}

}  // namespace separatrix::plan
