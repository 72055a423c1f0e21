#pragma once

#include "device/backend.hpp"

namespace separatrix::backends::cuda {

device::Driver driver();

}  // namespace separatrix::backends::cuda
