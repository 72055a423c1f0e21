#include "support/devices.hpp"

namespace separatrix::test {
namespace {

auto solving(EnsembleOptions<> options, const System<double>& system = decay,
             const std::vector<Expr<double>>& initial = {1}) {
  options.device = Device("reference");
  return [=] { solve_ensemble(system, initial, options); };
}

TEST(EnsembleInput, BadOptionsAreNamed) {
  EXPECT_THAT(solving({}), is_refused("give the end time"));
  EXPECT_THAT(solving({.to = std::nan("")}), is_refused("to is nan"));
  EXPECT_THAT(solving({.to = 1, .method = rk4}), is_refused("rk4 takes fixed steps"));
  EXPECT_THAT(solving({.to = 1, .dt = 0}), is_refused("dt is 0"));
  EXPECT_THAT(solving({.to = 1, .max_dt = -1}), is_refused("max_dt is -1"));
  EXPECT_THAT(solving({.to = 1, .rtol = -1}), is_refused("rtol is -1"));
  EXPECT_THAT(solving({.to = 1, .rtol = 0, .atol = 0}), is_refused("both zero"));
  EXPECT_THAT(solving({.to = 1, .atol = {1, 2}}), is_refused("atol has 2 values for 1 states"));
  EXPECT_THAT(solving({.to = 1, .max_steps = 0}), is_refused("max_steps is 0"));
  EXPECT_THAT(solving({.to = 1, .save_at = {0.5, 2}}), is_refused("save_at[1] is 2, outside"));
  EXPECT_THAT(solving({.to = 1, .save_at = {0.1, 0.5, 0.2}}), is_refused("sort the times"));
  EXPECT_THAT([] { return Method("dopri"); }, is_refused("did you mean 'dopri5'?"));
}

TEST(EnsembleInput, BadSystemsAreNamed) {
  EXPECT_THAT(solving({.to = 1}, decay, {1, 2}), is_refused("did not assign dxdt[1]"));
  EXPECT_THAT(solving({.to = 1}, [](const auto& x, auto& dxdt, const auto&) { dxdt[0] = x[3]; }),
              is_refused("state [3]"));
  EXPECT_THAT(solving({.to = 1}, decay, {}), is_refused("0 states"));
  EXPECT_THAT(solving({.to = 1}, decay, std::vector<Expr<double>>(300, 1)), is_refused("1 to 256"));

  Expr<double> escaped;
  solving({.to = 1}, [&](const auto& x, auto& dxdt, const auto&) { dxdt[0] = escaped = x[0]; })();
  EXPECT_THAT(solving({.to = 1}, decay, {escaped}), is_refused("outside the call"));
}

TEST(EnsembleInput, ArraysMustAgree) {
  const Device device("reference");
  EXPECT_THAT(solving({.to = linspace(device, 1, 2, 4)}, decay, {linspace(device, 1, 2, 3)}),
              is_refused("sizes differ (3 and 4)"));
  EXPECT_THAT(solving({.to = linspace(Device("cpu"), 1, 2, 4)}), is_refused("the arrays are on cpu"));
}

}  // namespace
}  // namespace separatrix::test
