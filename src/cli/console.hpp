#pragma once

#include <string>
#include <string_view>

namespace separatrix::cli {

/// To standard output. Throws if that fails.
void print(std::string_view text);

/// One line to standard error.
void tell(std::string_view message);

std::string json_string(std::string_view text);

/// While it lives, Ctrl-C is noted instead of ending the program, so that no draft file is left behind.
/// It also shows a percentage on a terminal.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Returns false after Ctrl-C.
  bool show(double fraction);
  void hide();
  static void throw_if_interrupted();

 private:
  int percent_shown_ = -1;
};

}  // namespace separatrix::cli
