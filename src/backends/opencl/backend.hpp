#pragma once

#include <memory>

#include "backends/opencl/api.hpp"
#include "device/backend.hpp"

namespace separatrix::backends::opencl {

std::unique_ptr<device::Backend> make_backend(Object device);
/// On a user's queue, which it retains.
std::unique_ptr<device::Backend> make_backend(Object device, Object queue);

}  // namespace separatrix::backends::opencl
