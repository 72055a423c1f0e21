#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace separatrix::test {

inline std::string contents(const std::filesystem::path& file) { return read_file(file, 1 << 30); }

class Scratch {
 public:
  std::string path(const std::string& name = "") const { return folder_.path() / name; }

  std::string write(const std::string& name, std::string_view text) const {
    std::ofstream(path(name), std::ios::binary) << text;
    return path(name);
  }

 private:
  TemporaryFolder folder_{testing::TempDir()};
};

struct Outcome {
  int status;
  std::string out;
  std::string errors;

  /// A column of the CSV on standard output, by its heading.
  std::vector<std::string> column(std::string_view heading) const {
    const std::vector<std::string_view> lines = split(trim(out), '\n');
    const std::vector<std::string_view> header = split(lines[0], ',');
    const auto position =
        static_cast<std::size_t>(std::find(header.begin(), header.end(), heading) - header.begin());
    std::vector<std::string> cells;
    for (std::size_t i = 1; i < lines.size(); ++i) cells.emplace_back(split(lines[i], ',').at(position));
    return cells;
  }

  std::vector<double> numbers(std::string_view heading) const {
    std::vector<double> values;
    for (const std::string& cell : column(heading)) values.push_back(std::stod(cell));
    return values;
  }

  std::string header() const { return out.substr(0, out.find('\n')); }
};

inline Outcome run(const std::vector<std::string>& command,
                   const std::vector<std::string>& environment = {}) {
  const Scratch scratch;
  std::vector<std::string> all = environment;
  // Leaks are looked for in the tests' own process, where the drivers' are told apart from ours.
  all.emplace_back("ASAN_OPTIONS=detect_leaks=0");
  const int status = run_command({command, scratch.path("out"), scratch.path("errors"), all});
  return {status, contents(scratch.path("out")), contents(scratch.path("errors"))};
}

inline Outcome separatrix(std::vector<std::string> arguments,
                          const std::vector<std::string>& environment = {}) {
  arguments.insert(arguments.begin(), PROGRAM);
  return run(arguments, environment);
}

inline Outcome run_model(const std::string& text, std::vector<std::string> flags,
                         const std::string& device = "reference") {
  const Scratch scratch;
  flags.insert(flags.begin(), {"run", scratch.write("m.ode", text), "--device", device});
  return separatrix(flags);
}

inline const char* const lorenz_model = MODELS "/lorenz.ode";

}  // namespace separatrix::test
