#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/model.hpp"

namespace separatrix::cli {

/// A parameter, or a state's initial value.
struct Setting {
  bool is_state;
  std::size_t position;

  bool operator==(const Setting&) const = default;
};

Setting find_setting(const model::Model& model, std::string_view flag, std::string_view name);
/// Its name in the results.
std::string heading_of(const model::Model& model, Setting setting);

struct Axis {
  Setting setting;
  /// Its heading in the results.
  std::string name;
  std::vector<double> values;
  /// How many members in a row share a value.
  std::size_t stride = 1;

  double at(std::size_t member) const { return values[member / stride % values.size()]; }
};

/// Every combination of the swept values, the last axis varying fastest.
struct Grid {
  std::vector<Axis> axes;
  std::size_t members = 1;
};

/// Writes each `NAME=VALUE` into the model, and makes a grid of each `NAME=LO:HI:COUNT[:log]`.
Grid set_and_sweep(model::Model& model, const std::vector<std::string>& sets,
                   const std::vector<std::string>& sweeps);

/// Throws if that many numbers cannot be held in main memory.
void require_memory(double numbers, std::string_view what);

}  // namespace separatrix::cli
