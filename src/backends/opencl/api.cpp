#include "backends/opencl/api.hpp"

#include "base/error.hpp"

namespace separatrix::backends::opencl {
namespace {

const Api* load_library() {
  try {
    auto loaded = std::make_unique<Api>();
    loaded->library.keep_forever();
    return loaded.release();
  } catch (const Error& problem) {
    fail("no OpenCL loader: {}; install ocl-icd-libopencl1 and a driver", problem.what());
  }
}

}  // namespace

const Api& api() {
  static const Api* const loaded = load_library();
  return *loaded;
}

void check(Status status, const char* doing) {
  if (status == 0) return;
  const bool is_full =
      status == allocation_failure || status == out_of_resources || status == out_of_host_memory;
  fail("OpenCL failed while {}: error {}{}", doing, status, is_full ? " (out of memory or resources)" : "");
}

}  // namespace separatrix::backends::opencl
