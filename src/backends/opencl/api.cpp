#include "backends/opencl/api.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/process.hpp"

namespace separatrix::backends::opencl {
namespace {

// Khronos's loader splits this list where it lies in the environment, which would hide all but the first
// driver from any process that we or our user start later.
void start_drivers(const Api& loaded) {
  constexpr const char* variable = "OCL_ICD_FILENAMES";
  const std::optional<std::string> drivers = environment_variable(variable);
  Count platforms = 0;
  loaded.platforms(0, nullptr, &platforms);
  if (drivers && drivers != environment_variable(variable)) setenv(variable, drivers->c_str(), 1);
}

const Api* load_library() {
  try {
    auto loaded = std::make_unique<Api>();
    loaded->library.keep_forever();
    start_drivers(*loaded);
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
