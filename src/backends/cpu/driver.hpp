#pragma once

#include "device/backend.hpp"

namespace separatrix::backends::cpu {

device::Driver driver();

}  // namespace separatrix::backends::cpu
