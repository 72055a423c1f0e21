#pragma once

#include <separatrix/shape.hpp>
#include <span>
#include <vector>

namespace separatrix {

Shape shape_from(std::span<const std::size_t> extents);
std::vector<std::size_t> extents_of(const Shape& shape);

/// How far apart in memory the neighbours along an axis are.
std::size_t stride_of(const Shape& shape, int axis);

}  // namespace separatrix
