#include "plan/graph_key.hpp"

#include <fmt/ranges.h>

namespace separatrix::plan {

std::string graph_key(const ArrayGraph& graph) {
  std::string key =
      fmt::format("{}{}{}", fingerprint(graph.function), graph.function.outputs, graph.output_domains);
  const auto end = std::back_inserter(key);
  for (const Source& source : graph.sources)
    fmt::format_to(end, " {}:{}:{}", static_cast<int>(source.kind), source.detail, source.domain);
  for (const Domain& domain : graph.domains) fmt::format_to(end, " {}:{}", domain.rank, domain.is_huge);
  return key;
}

}  // namespace separatrix::plan
