#include <gtest/gtest.h>

#include <cstdlib>

#include "base/file.hpp"

// Drivers keep memory until the process ends. Theirs is not ours to free.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libnvrtc\nleak:libcuda\nleak:libhwloc\n";
}

// The leak check can crash on what it guesses about the thread-local storage of libraries that we load.
extern "C" const char* __asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
  return "intercept_tls_get_addr=0";
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // Tests share many kernels, and leave the user's caches alone.
  setenv("SEPARATRIX_CACHE", TEST_CACHE, 1);
  const separatrix::TemporaryFolder pocl_cache(testing::TempDir());
  setenv("POCL_CACHE_DIR", pocl_cache.path().c_str(), 1);
  // PoCL would compile each kernel once more, for its size of work-group.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1);
  // Nor need it vectorise kernels that run for less time than they take to compile.
  setenv("POCL_WORK_GROUP_METHOD", "loops", 0);
  unsetenv("SEPARATRIX_DEVICE");
  return RUN_ALL_TESTS();
}
