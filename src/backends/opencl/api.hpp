#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/shared_library.hpp"

namespace separatrix::backends::opencl {

using Status = std::int32_t;
using Count = std::uint32_t;
using Flags = std::uint64_t;
using Object = void*;  ///< A platform, device, context, queue, buffer, program or kernel.
using Owned = std::unique_ptr<void, Status (*)(Object)>;

inline constexpr Status allocation_failure = -4;
inline constexpr Status out_of_resources = -5;
inline constexpr Status out_of_host_memory = -6;

inline constexpr Flags gpu_type = 1 << 2;
inline constexpr Flags all_types = 0xffffffff;
inline constexpr Flags read_write = 1;
inline constexpr Flags out_of_order = 1;

inline constexpr Flags has_subnormals = 1 << 0;
inline constexpr Flags has_fma = 1 << 5;
inline constexpr Flags has_exact_division = 1 << 7;

enum class Property : std::uint32_t {
  PlatformName = 0x0902,
  DeviceType = 0x1000,
  ComputeUnits = 0x1002,
  ClockMegahertz = 0x100C,
  LargestGroupOnDevice = 0x1004,
  LargestAllocation = 0x1010,
  SingleConfig = 0x101B,
  Memory = 0x101F,
  LocalMemory = 0x1023,
  HasCompiler = 0x1028,
  DeviceName = 0x102B,
  DriverVersion = 0x102D,
  DeviceVersion = 0x102F,
  Extensions = 0x1030,
  DevicePlatform = 0x1031,
  DoubleConfig = 0x1032,
  QueueContext = 0x1090,
  QueueDevice = 0x1091,
  QueueProperties = 0x1093,
  BufferSize = 0x1102,
  BufferContext = 0x1106,
  BinarySizes = 0x1165,
  Binaries = 0x1166,
  BuildLog = 0x1183,
  LargestGroup = 0x11B0,
};

/// The part of OpenCL 1.2 that we use, declared here so that building needs no headers.
struct Api {
  using Size = std::size_t;
  using Query = Status (*)(Object, Property, Size, void*, Size*);
  using QueryOnDevice = Status (*)(Object, Object, Property, Size, void*, Size*);
  using Release = Status (*)(Object);
  using Events = const Object*;

  SharedLibrary library{{"libOpenCL.so.1", "libOpenCL.so"}};

  Status (*platforms)(Count, Object*, Count*) = library["clGetPlatformIDs"];
  Status (*devices)(Object, Flags, Count, Object*, Count*) = library["clGetDeviceIDs"];
  Query platform_info = library["clGetPlatformInfo"];
  Query device_info = library["clGetDeviceInfo"];

  Object (*create_context)(const std::intptr_t*, Count, const Object*, void*, void*,
                           Status*) = library["clCreateContext"];
  Release release_context = library["clReleaseContext"];
  Object (*create_queue)(Object, Object, Flags, Status*) = library["clCreateCommandQueue"];
  Release release_queue = library["clReleaseCommandQueue"];
  Query queue_info = library["clGetCommandQueueInfo"];
  Release retain_context = library["clRetainContext"];
  Release retain_queue = library["clRetainCommandQueue"];
  Status (*flush)(Object) = library["clFlush"];
  Status (*finish)(Object) = library["clFinish"];

  Object (*create_buffer)(Object, Flags, Size, void*, Status*) = library["clCreateBuffer"];
  Query buffer_info = library["clGetMemObjectInfo"];
  Release release_buffer = library["clReleaseMemObject"];
  Status (*write)(Object, Object, Count, Size, Size, const void*, Count, Events,
                  Object*) = library["clEnqueueWriteBuffer"];
  Status (*read)(Object, Object, Count, Size, Size, void*, Count, Events,
                 Object*) = library["clEnqueueReadBuffer"];
  Status (*copy)(Object, Object, Object, Size, Size, Size, Count, Events,
                 Object*) = library["clEnqueueCopyBuffer"];
  Status (*fill)(Object, Object, const void*, Size, Size, Size, Count, Events,
                 Object*) = library["clEnqueueFillBuffer"];

  Object (*program_from_source)(Object, Count, const char**, const Size*,
                                Status*) = library["clCreateProgramWithSource"];
  Object (*program_from_binary)(Object, Count, const Object*, const Size*, const char**, Status*,
                                Status*) = library["clCreateProgramWithBinary"];
  Status (*build)(Object, Count, const Object*, const char*, void*, void*) = library["clBuildProgram"];
  Query program_info = library["clGetProgramInfo"];
  QueryOnDevice build_info = library["clGetProgramBuildInfo"];
  Release release_program = library["clReleaseProgram"];

  Object (*create_kernel)(Object, const char*, Status*) = library["clCreateKernel"];
  QueryOnDevice kernel_info = library["clGetKernelWorkGroupInfo"];
  Status (*set_argument)(Object, Count, Size, const void*) = library["clSetKernelArg"];
  Status (*launch)(Object, Object, Count, const Size*, const Size*, const Size*, Count, Events,
                   Object*) = library["clEnqueueNDRangeKernel"];
  Release release_kernel = library["clReleaseKernel"];
};

/// Loads the library on first use. Throws if that fails.
const Api& api();

/// Throws unless the call succeeded.
void check(Status status, const char* doing);

/// Calls a function whose last parameter receives the status, and owns what it returns.
template <class Create, class... Args>
Owned create(const char* doing, Api::Release release, Create function, Args... args) {
  Status status = 0;
  Owned object(function(args..., &status), release);
  check(status, doing);
  return object;
}

/// Zero if the driver does not know the property.
template <class T, class Query, class... Subjects>
T number(Query query, Subjects... subjects) {
  T value{};
  query(subjects..., sizeof value, &value, nullptr);
  return value;
}

template <class Query, class... Subjects>
std::string text(Query query, Subjects... subjects) {
  std::size_t size = 0;
  query(subjects..., 0, nullptr, &size);
  std::string value(size + 1, '\0');
  query(subjects..., size, value.data(), nullptr);
  return value.substr(0, value.find('\0'));
}

inline bool is_gpu(Object device) {
  return (number<Flags>(api().device_info, device, Property::DeviceType) & gpu_type) != 0;
}

}  // namespace separatrix::backends::opencl
