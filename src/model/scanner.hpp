#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/model.hpp"

namespace separatrix::model {

/// One statement, with its continuation lines joined.
struct Line {
  std::string text;
  /// Where each character stood, and last where the line ends.
  std::vector<Location> locations;
};

std::vector<Line> split_lines(std::string_view text);

/// Reads a line from left to right, skipping blanks. A `#` ends it.
class Scanner {
 public:
  Scanner(const Line& line, Model& model) : line_(line), model_(model) {}

  Model& model() const { return model_; }
  Location location();
  /// What has not been read.
  std::string_view rest();
  bool at_end() { return rest().empty(); }

  /// Reads `symbol` if it comes next.
  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);
  void expect_end();

  /// Letters, digits, underscores and any of `also`, starting with a letter or an underscore.
  std::optional<std::string> accept_name(std::string_view also = "");
  std::string expect_name(std::string_view what, std::string_view also = "");

  /// Without a sign.
  std::optional<double> accept_number();

  /// Everything up to the next blank or comma.
  std::string_view word();

  [[noreturn]] void unexpected(std::string_view wanted);

 private:
  std::string_view take(std::size_t length);

  const Line& line_;
  Model& model_;
  std::size_t position_ = 0;
};

}  // namespace separatrix::model
