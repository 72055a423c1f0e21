#include <gmock/gmock.h>

#include "support/program.hpp"

namespace separatrix::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(DevicesCommand, ListsEachBackEndOrWhyItIsMissing) {
  const Outcome text = separatrix({"devices"}, {"SEPARATRIX_CC=absent\"compiler"});
  EXPECT_EQ(text.status, 0);
  for (const char* name : {"cuda", "opencl", "reference"}) EXPECT_THAT(text.out, HasSubstr(name));
  EXPECT_THAT(text.out, ContainsRegex("cpu +unavailable: SEPARATRIX_CC"));
  const Outcome json = separatrix({"devices", "--json"}, {"SEPARATRIX_CC=absent\"compiler"});
  EXPECT_THAT(
      json.out,
      HasSubstr(
          R"({"name": "cpu", "available": false, "reason": "SEPARATRIX_CC names 'absent\u0022compiler')"));
  EXPECT_THAT(json.out, HasSubstr(R"({"name": "reference", "available": true)"));
}

TEST(BenchCommand, PrintsItsContractAsJson) {
  const Outcome outcome =
      separatrix({"bench", "lorenz", "--size", "1024", "--steps", "100", "--device", "cpu", "--json"});
  EXPECT_THAT(outcome.out,
              testing::MatchesRegex(R"(\{"workload": "lorenz", "device": "cpu", "size": 1024, "steps": 100, )"
                                    R"("seconds": [-0-9.e]+, "first_call_seconds": [-0-9.e]+, )"
                                    R"("sum_squares": 72330\.464524[0-9]*\}.)"));
  EXPECT_THAT(separatrix({"bench", "adaptive", "--size", "16", "--device", "cpu"}).out,
              HasSubstr("adaptive on cpu"));
  EXPECT_EQ(separatrix({"bench", "lorenz", "--size", "0"}).status, 2);
}

TEST(Program, HelpsAndNeedsACommand) {
  EXPECT_THAT(separatrix({"run", "--help"}).out, HasSubstr("--sweep"));
  EXPECT_EQ(separatrix({"--version"}).status, 0);
  EXPECT_EQ(separatrix({}).status, 2);
  EXPECT_EQ(separatrix({"walk"}).status, 2);
}

}  // namespace
}  // namespace separatrix::test
