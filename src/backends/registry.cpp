#include "backends/registry.hpp"

#include <array>

#include "backends/cpu/driver.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/opencl/driver.hpp"
#include "backends/reference/driver.hpp"

namespace separatrix::backends {

std::span<const device::Driver> drivers() {
  static const std::array all = {cuda::driver(), opencl::driver(), cpu::driver(), reference::driver()};
  return all;
}

}  // namespace separatrix::backends
