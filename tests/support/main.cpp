#include <gtest/gtest.h>

#include <cstdlib>

#include "base/file.hpp"

// Drivers keep memory until the process ends. Theirs is not ours to free.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libnvrtc\nleak:libcuda\nleak:libhwloc\n";
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // Every run starts cold, and leaves the user's caches alone.
  const separatrix::TemporaryFolder caches(testing::TempDir());
  for (const char* variable : {"SEPARATRIX_CACHE", "POCL_CACHE_DIR"})
    setenv(variable, caches.path().c_str(), 1);
  unsetenv("SEPARATRIX_DEVICE");
  return RUN_ALL_TESTS();
}
