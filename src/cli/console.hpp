#pragma once

#include <string>
#include <string_view>

namespace separatrix::cli {

// Only rank 0 says anything.

/// To standard output. Throws if that fails.
void print(std::string_view text);

/// One line to standard error.
void tell(std::string_view message);
void warn(std::string_view message);

std::string json_string(std::string_view text);

/// While it lives, Ctrl-C and SIGTERM are noted instead of ending the program, so that it can leave things
/// tidy.
class Interruptions {
 public:
  Interruptions();
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;
  ~Interruptions();

  static bool has_come();
};

}  // namespace separatrix::cli
