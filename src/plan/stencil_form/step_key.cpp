#include "plan/stencil_form/step_key.hpp"

#include <fmt/format.h>

#include <map>

#include "plan/graph_key.hpp"
#include "plan/tile/equal_numbers.hpp"

namespace separatrix::plan {

std::string step_key(const StepMap& map, std::span<const Shape> shapes, std::span<const ir::Bits> values) {
  std::string key = fmt::format("{} {} {}", graph_key(map.graph), map.fields, map.is_repeated);
  const auto end = std::back_inserter(key);
  for (const StepMap::Table& table : map.tables) fmt::format_to(end, " table {} {}", table.input, table.size);
  for (const Shape& shape : shapes) key += to_string(shape);
  std::map<ir::Bits, std::size_t> first_inputs;
  for (std::size_t input = 0; input < values.size(); ++input) {
    if (map.graph.sources[input].kind != Source::Kind::Scalar) continue;
    const ir::Type type = map.graph.function.inputs[input];
    if (is_float(type) && !is_halving_divisor(decode(type, values[input]))) {
      fmt::format_to(end, " as {}", first_inputs.try_emplace(values[input], input).first->second);
    } else {
      fmt::format_to(end, " {}", values[input]);
    }
  }
  return key;
}

}  // namespace separatrix::plan
