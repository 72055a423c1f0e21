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
  EXPECT_THAT(solving({.to = 1}, decay, std::vector<Expr<double>>(10'001, 1)), is_refused("1 to 10000"));

  Expr<double> escaped;
  solving({.to = 1}, [&](const auto& x, auto& dxdt, const auto&) { dxdt[0] = escaped = x[0]; })();
  EXPECT_THAT(solving({.to = 1}, decay, {escaped}), is_refused("outside the call"));
}

TEST(EnsembleInput, BadFeaturesAreNamed) {
  const Parameter<> p(1);
  EXPECT_THAT(solving({.to = 1, .stop_at = {HUGE_VAL}}), is_refused("stop_at[0] is inf"));
  EXPECT_THAT(solving({.to = 1, .at_stop = [](auto&, const auto&) {}}), is_refused("needs the times"));
  EXPECT_THAT(solving({.to = 1, .events = {Event<>{}}}), is_refused("events[0] has no quantity"));
  EXPECT_THAT(solving({.to = 1, .transient = 2}), is_refused("transient is 2"));
  EXPECT_THAT(solving({.to = 1, .observe = {observe::peaks(first_state, 0)}}),
              is_refused("observe[0] would keep 0"));
  EXPECT_THAT(solving({.to = 1, .lyapunov = 2}), is_refused("lyapunov is 2"));
  EXPECT_THAT(solving({.to = p, .sensitivities = {p}}), is_refused("at fixed times"));
  EXPECT_THAT([&] { return Parameter<>(2 * p); }, is_refused("reads another Parameter"));
  EXPECT_THAT([] { return Table<>(Device("reference"), {1, 0}, {0, 0}); }, is_refused("sort the points"));
}

TEST(EnsembleInput, NoiseMustSuitTheMethod) {
  const auto noisy = [](auto amplitude) {
    return
        [=](const auto& x, auto& dxdt, const auto&) { dxdt[0] = amplitude(x) * white_noise(0), dxdt[1] = 1; };
  };
  const auto by_other = noisy([](const auto& x) { return x[1]; });
  EXPECT_THAT(solving({.to = 1}, by_other, {0, 0}), is_refused("use euler-maruyama"));
  EXPECT_THAT(solving({.to = 1, .method = sriw1, .dt = 1}, by_other, {0, 0}),
              is_refused("depends on state 1"));
  EXPECT_THAT(solving({.to = 1, .method = euler_maruyama, .dt = 1},
                      noisy([](const auto&) { return white_noise(1); }), {0, 0}),
              is_refused("not linear"));
  EXPECT_THAT(solving({.to = 1}, decay, {white_noise()}), is_refused("only the system"));
}

TEST(EnsembleInput, ATableauIsCheckedByItsOrderConditions) {
  const auto making = [](const ButcherTableau& tableau) { return [=] { return Method(tableau); }; };
  EXPECT_EQ(making({.a = {{}, {1}}, .b = {0.5, 0.5}})().order(), 2);
  EXPECT_THAT(making({.a = {{}, {0.9}}, .b = {0.5, 0.5}, .order = 2}), is_refused("order is 1, not 2"));
  EXPECT_THAT(making({.a = {{1}}, .b = {1}}), is_refused("not explicit"));
  EXPECT_THAT(making({.a = {{1}}, .b = {0.5, 0.5}}), is_refused("1 rows for 2 stages"));
  EXPECT_THAT(making({.a = {{}}, .b = {2}}), is_refused("add up to 1"));
  EXPECT_THAT(making({.a = {{}}, .b = {1}, .embedded = {1}}), is_refused("differ from b"));
  EXPECT_THAT([] { return adams_bashforth(9); }, is_refused("1 to 8"));
}

TEST(EnsembleInput, ArraysMustAgree) {
  const Device device("reference");
  EXPECT_THAT(solving({.to = linspace(device, 1, 2, 4)}, decay, {linspace(device, 1, 2, 3)}),
              is_refused("sizes differ (3 and 4)"));
  EXPECT_THAT(solving({.to = linspace(Device("cpu"), 1, 2, 4)}), is_refused("the arrays are on cpu"));
}

}  // namespace
}  // namespace separatrix::test
