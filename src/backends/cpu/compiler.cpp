#include "backends/cpu/compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace separatrix::backends::cpu {
namespace {

namespace fs = std::filesystem;

#if defined(__aarch64__)
constexpr bool is_aarch64 = true;
#else
constexpr bool is_aarch64 = false;
#endif

/// As by Ctrl-C, after which the compiler must not be started again.
class CompilerKilled : public Error {
 public:
  using Error::Error;
};

fs::path find_compiler() {
  if (const auto chosen = environment_variable("SEPARATRIX_CC")) {
    if (const auto program = find_program(*chosen)) return *program;
    fail("SEPARATRIX_CC names {}, which is not a program", quote(*chosen));
  }
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (const auto program = find_program(name)) return *program;
  }
  const std::vector<fs::path> from_pip = find_in_python_packages("ziglang/zig");
  if (!from_pip.empty()) return from_pip.front();
  fail("no C compiler on PATH; install gcc, clang or Python's separatrix[compiler], or set SEPARATRIX_CC");
}

/// Zig holds a Clang, which its command `cc` runs.
bool is_zig(const fs::path& program) { return program.filename() == "zig"; }

int widest_vector_bytes() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 16;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? 64 : 32;
#else
  return 16;
#endif
}

int chosen_vector_bytes() {
  const std::string bits = environment_variable("SEPARATRIX_VECTOR_BITS").value_or("512");
  if (bits != "128" && bits != "256" && bits != "512") {
    fail("SEPARATRIX_VECTOR_BITS is {}; use 128, 256 or 512", quote(bits));
  }
  return std::min(std::stoi(bits) / 8, widest_vector_bytes());
}

// Instruction sets are named, not -march=native, so that machines that share a home folder can share its
// cache.
std::vector<std::string> options_for(int vector_bytes) {
  std::vector<std::string> options = {
      "-std=gnu11", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math",
      "-fPIC",      "-shared",           "-nostartfiles",   "-pipe",
      "-w",         "-Wno-psabi"};
  // GCC may address a strided loop from the base 0. Some versions then take that for a null access, conclude
  // that the routine has no effect, and drop its calls.
  options.emplace_back("-fno-delete-null-pointer-checks");
  // With AVX2 or AVX-512, each statement is already one instruction, and -O2 would only compile more slowly.
  options.emplace_back(vector_bytes >= 32 ? "-O1" : "-O2");
  // Without -fcaller-saves, a value that is live across a rare call is kept in memory on the usual path too.
  if (vector_bytes >= 32) options.insert(options.end(), {"-fcaller-saves", "-mavx2", "-mfma"});
  if (vector_bytes >= 64)
    options.insert(options.end(), {"-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw"});
  // Atomics would otherwise call the compiler's own library, which kernels do not link.
  if (is_aarch64) options.emplace_back("-mno-outline-atomics");
  return options;
}

}  // namespace

Compiler::Compiler()
    : program_(find_compiler()), vector_bytes_(chosen_vector_bytes()), options_(options_for(vector_bytes_)) {
  // By default Zig compiles for this very processor, and with debugging information.
  if (is_zig(program_)) options_.insert(options_.begin(), {"cc", "-mcpu=baseline", "-g0"});
  struct stat file {};
  stat(program_.c_str(), &file);
  utsname system{};
  uname(&system);
  identity_ = fmt::format("{} {} {} {} {}", &system.machine[0], program_.string(), file.st_size,
                          file.st_mtime, fmt::join(options_, " "));
}

std::string Compiler::compile(const std::string& source) const {
  // A full or read-only disk should not stop a solve, so /dev/shm, which is in memory, is the last resort.
  std::string first_problem;
  for (const fs::path parent : {environment_variable("TMPDIR").value_or("/tmp"), std::string("/dev/shm")}) {
    try {
      return compile_in(parent, source);
    } catch (const CompilerKilled&) {
      throw;
    } catch (const Error& problem) {
      if (first_problem.empty()) first_problem = problem.what();
    }
  }
  fail("{}", first_problem);
}

std::string Compiler::compile_in(const fs::path& parent, const std::string& source) const {
  constexpr std::size_t largest_output = 1 << 30;
  const TemporaryFolder folder(parent);
  const fs::path input = folder.path() / "kernel.c";
  const fs::path library = folder.path() / "kernel.so";
  const fs::path log = folder.path() / "log";
  AtomicFile file(input);
  file.write(source);
  file.commit(AtomicFile::Durability::ProcessCrash);

  Command command{.arguments = {program_}, .output = log};
  for (const char* variable : {"TMPDIR", "ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"})
    command.environment.push_back(fmt::format("{}={}", variable, folder.path().string()));
  command.arguments.insert(command.arguments.end(), options_.begin(), options_.end());
  command.arguments.insert(command.arguments.end(), {"-o", library, input});
  // A processor without an FMA instruction needs libm's. Linking takes time, so the others get no library.
  // Zig would have to build one, so its kernels use the process's own.
  const bool may_lack_fma = vector_bytes_ == 16 && !is_aarch64;
  command.arguments.emplace_back(may_lack_fma && !is_zig(program_) ? "-lm" : "-nostdlib");
  const int status = run_command(command);
  constexpr int first_signal_status = 128;
  if (status > first_signal_status)
    throw CompilerKilled(
        fmt::format("{} was stopped by signal {}", program_.string(), status - first_signal_status));
  if (status != 0) {
    fail("{} failed on a kernel, with status {}:\n{}", program_.string(), status,
         read_file(log, largest_output).substr(0, 4000));
  }
  return read_file(library, largest_output);
}

}  // namespace separatrix::backends::cpu
