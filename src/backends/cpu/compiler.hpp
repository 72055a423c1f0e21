#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace separatrix::backends::cpu {

/// The system's C compiler, set up for this processor's widest vectors.
class Compiler {
 public:
  /// Throws if there is none.
  Compiler();

  int vector_bytes() const { return vector_bytes_; }
  const std::filesystem::path& program() const { return program_; }

  /// Changes with the compiler and its options, and is found without running it.
  const std::string& identity() const { return identity_; }

  /// The bytes of a shared library.
  std::string compile(const std::string& source) const;

 private:
  std::string compile_in(const std::filesystem::path& parent, const std::string& source) const;

  std::filesystem::path program_;
  int vector_bytes_;
  std::vector<std::string> options_;
  std::string identity_;
};

}  // namespace separatrix::backends::cpu
