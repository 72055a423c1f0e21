#pragma once

#include "device/backend.hpp"

namespace separatrix::backends::opencl {

device::Driver driver();

}  // namespace separatrix::backends::opencl
