#pragma once

#include "device/backend.hpp"

namespace separatrix::backends::reference {

device::Driver driver();

}  // namespace separatrix::backends::reference
