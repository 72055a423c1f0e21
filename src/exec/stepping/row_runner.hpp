#pragma once

#include "exec/stepping/step_runner.hpp"

namespace separatrix::exec {

/// Applies a map with plan::row_kernel. Null unless that suits the map and the device.
std::unique_ptr<StepRunner> make_row_runner(Context& context, const plan::StepMap& map, const Shape& shape,
                                            std::span<const ir::Bits> values);

}  // namespace separatrix::exec
