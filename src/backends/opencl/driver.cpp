#include "backends/opencl/driver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/opencl/backend.hpp"
#include "base/text.hpp"

namespace separatrix::backends::opencl {
namespace {

// Having none is reported as an error, so any error means none.
template <class List, class... Args>
std::vector<Object> list(List function, Args... args) {
  Count count = 0;
  if (function(args..., 0, nullptr, &count) != 0) return {};
  std::vector<Object> objects(count);
  if (count == 0 || function(args..., count, objects.data(), nullptr) != 0) return {};
  return objects;
}

std::vector<Object> all_devices() {
  std::vector<Object> devices;
  for (Object platform : list(api().platforms)) {
    for (Object device : list(api().devices, platform, all_types)) devices.push_back(device);
  }
  return devices;
}

std::string single_precision_gaps(Flags abilities) {
  std::vector<std::string_view> gaps;
  if ((abilities & has_subnormals) == 0) gaps.emplace_back("subnormals");
  if ((abilities & has_fma) == 0) gaps.emplace_back("an exact FMA");
  if ((abilities & has_exact_division) == 0) gaps.emplace_back("correctly rounded division and square root");
  return gaps.empty() ? "" : fmt::format("single precision lacks {}", fmt::join(gaps, ", "));
}

DeviceInfo describe(Object device, std::size_t position) {
  const Api::Query query = api().device_info;
  const std::string name = fmt::format("opencl:{}", position);
  const std::string model =
      fmt::format("{} ({})", trim(text(query, device, Property::DeviceName)),
                  text(api().platform_info, number<Object>(query, device, Property::DevicePlatform),
                       Property::PlatformName));
  if (text(query, device, Property::DeviceVersion) < "OpenCL 1.2")
    return {name, model + " is older than OpenCL 1.2"};
  if (number<Count>(query, device, Property::HasCompiler) == 0) return {name, model + " has no compiler"};
  return {.name = name,
          .description = model,
          .is_gpu = is_gpu(device),
          .compute_units = static_cast<int>(number<Count>(query, device, Property::ComputeUnits)),
          .memory_bytes = number<std::uint64_t>(query, device, Property::Memory),
          .largest_array_bytes = number<std::uint64_t>(query, device, Property::LargestAllocation),
          .has_double = number<Flags>(query, device, Property::DoubleConfig) != 0,
          .inexact = single_precision_gaps(number<Flags>(query, device, Property::SingleConfig))};
}

std::vector<DeviceInfo> probe() {
  std::vector<DeviceInfo> found;
  for (Object device : all_devices()) found.push_back(describe(device, found.size()));
  if (found.empty()) fail("no OpenCL device; install your GPU's driver, or pocl-opencl-icd for the CPU");
  return found;
}

std::unique_ptr<device::Backend> open(std::size_t position) {
  return make_backend(all_devices().at(position));
}

std::pair<DeviceInfo, std::unique_ptr<device::Backend>> adopt(void* queue) {
  Object device = number<Object>(api().queue_info, queue, Property::QueueDevice);
  if (device == nullptr) refuse("Device::from_opencl: {} is not a command queue", queue);
  const std::vector<Object> devices = all_devices();
  DeviceInfo info = describe(
      device, static_cast<std::size_t>(std::find(devices.begin(), devices.end(), device) - devices.begin()));
  if (!info.unavailable.empty()) refuse("Device::from_opencl: {}", info.unavailable);
  info.name += fmt::format(" on queue {}", queue);
  return {info, make_backend(device, queue)};
}

}  // namespace

device::Driver driver() { return {"opencl", probe, open, false, adopt}; }

}  // namespace separatrix::backends::opencl
