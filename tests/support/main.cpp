#include <gtest/gtest.h>

#include <cstdlib>

// Drivers keep memory until the process ends. Theirs is not ours to free.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libnvrtc\nleak:libcuda\nleak:libhwloc\n";
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // Tests share many kernels, and leave the user's caches alone.
  for (const char* variable : {"SEPARATRIX_CACHE", "POCL_CACHE_DIR"}) setenv(variable, TEST_CACHE, 1);
  // PoCL would compile each kernel once more, for its size of work-group.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1);
  unsetenv("SEPARATRIX_DEVICE");
  return RUN_ALL_TESTS();
}
