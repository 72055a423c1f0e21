// The models that come with XPPAUT, against XPPAUT itself.
#include "model/model.hpp"
#include "support/devices.hpp"
#include "support/program.hpp"

namespace separatrix::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* examples = "/usr/share/doc/xppaut/examples/ode";

// XPP writes t, the states and the aux quantities, in single precision.
std::vector<std::vector<double>> by_xppaut(const fs::path& model) {
  const Scratch scratch;
  run({"/usr/bin/env", "-C", scratch.path(), "xppaut", model, "-silent"});
  std::vector<std::vector<double>> rows;
  std::ifstream output(scratch.path("output.dat"));
  for (std::string line; std::getline(output, line);) {
    rows.emplace_back();
    for (const std::string_view cell : split(trim(line), ' '))
      rows.back().push_back(std::stod(std::string(cell)));
  }
  return rows;
}

// Two step controllers agree only to their tolerance, and the files' own are loose.
std::string with_tight_tolerances(const std::string& text) {
  std::string changed;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty() && std::string_view("done").starts_with(lower_case(trim(line)))) break;
    changed.append(line).push_back('\n');
  }
  return changed + "@ toler=1e-7,atoler=1e-7,dtmin=1e-14\n";
}

void expect_agreement(const fs::path& original, const model::Model& model) {
  const Scratch scratch;
  const bool is_adaptive = Method(model.options.method).is_adaptive();
  const fs::path file =
      is_adaptive ? fs::path(scratch.write("m.ode", with_tight_tolerances(contents(original)))) : original;
  const std::vector<std::vector<double>> theirs = by_xppaut(file);
  const Outcome ours = separatrix({"run", file, "--device", "reference"});
  const std::string header = ours.header();
  const std::vector<std::string_view> headings = split(header, ',');
  ASSERT_EQ(headings.size(), theirs.at(0).size() + 3) << ours.errors;
  // XPP stops early at its bound and at the end of its storage.
  ASSERT_GE(ours.column("t").size(), theirs.size());
  // XPP finds events on a line, and its noise is not ours. Chaos parts even equal methods in the end.
  const double tolerance = !model.events.empty() ? 1e-2 : is_adaptive ? 5e-3 : 1e-6;
  for (std::size_t column = 0; column < (model.noises.empty() ? theirs[0].size() : 1); ++column) {
    const std::vector<double> values = ours.numbers(headings[column + 1]);
    for (std::size_t row = 0; row < std::min<std::size_t>(theirs.size(), column == 0 ? theirs.size() : 100);
         ++row) {
      ASSERT_NEAR(values[row], theirs[row][column], tolerance * (1 + std::abs(values[row])))
          << headings[column + 1] << ", row " << row;
    }
  }
}

TEST(Xppaut, EveryExampleAgreesOrIsRefusedByLine) {
  if (!find_program("xppaut") || !fs::exists(examples))
    GTEST_SKIP() << "XPPAUT and its examples are not installed";
  int solved = 0;
  for (const fs::path& file : fs::directory_iterator(examples)) {
    if (file.extension() != ".ode") continue;
    SCOPED_TRACE(file.string());
    try {
      const model::Model model = model::read_model(file);
      if (model.options.method.empty()) continue;
      expect_agreement(file, model);
      ++solved;
    } catch (const InputError& refusal) {
      EXPECT_THAT(refusal.what(), testing::ContainsRegex("\\.ode:[0-9]+:[0-9]+: "));
    }
  }
  EXPECT_GE(solved, 20);
}

}  // namespace
}  // namespace separatrix::test
