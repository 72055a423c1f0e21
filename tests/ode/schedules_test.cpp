// Registers or loops, long launches or short, and lanes that are regrouped: none may change a bit.
#include "support/devices.hpp"

namespace separatrix::test {
namespace {

using testing::DoubleNear;
using testing::Each;

SUITE_ON_EVERY_SCHEDULE(Schedules);

class Kitchen {
 public:
  explicit Kitchen(const Device& device)
      : drive_(linspace(device, 1, 2, 5)), forcing_(device, {0, 1, 5}, {0, 1, -1}) {}

  System<double> system(bool has_noise) const {
    return [=, this](const auto& x, auto& dxdt, const auto& t) {
      dxdt[0] = x[1];
      dxdt[1] = drive_ * forcing_(t) -
                branch(
                    x[0] > 0, [&] { return stiffness_ * x[0]; }, [&] { return x[0] * x[0] * x[0]; });
      if (has_noise) dxdt[1] += 0.1 * white_noise();
    };
  }

  EnsembleOptions<> options(const Method& method, bool is_plain) const {
    EnsembleOptions<> options = {
        .to = 5, .method = method, .dt = 0.07, .rtol = 1e-4, .save_at = {0.5, 4.321}};
    if (is_plain) return options;
    options.stop_at = {1};
    options.events = {{first_state, Direction::Down,
                       [this](auto& x, const auto&) { x[1] *= 0.9, x[stiffness_] += 1; }, false, 2}};
    options.transient = 0.3;
    options.observe = {observe::peaks(first_state, 2), observe::standard_deviation(first_state)};
    options.lyapunov = method.name() == "dopri5" ? 2 : 0;
    return options;
  }

 private:
  Array<double> drive_;
  Table<> forcing_;
  Parameter<> stiffness_{2};
};

TEST_P(Schedules, AllGiveTheInterpretersBits) {
  const Kitchen here(device());
  const Device reference("reference");
  const Kitchen there(reference);
  // Where compiling is free, or a card is at hand, there is time for every method.
  std::vector<std::pair<Method, bool>> cases = {{dopri5, false}, {rosenbrock, true}};

  if (is_interpreted() || GetParam() == "cuda" || GetParam() == "opencl:gpu") {
    for (const Method& method : {rk4, verlet}) cases.insert(cases.end(), {{method, true}, {method, false}});
    for (const Method& method : {cash_karp, bulirsch_stoer, adams_bashforth_moulton(6), implicit_euler,
                                 rosenbrock, euler_maruyama, sriw1})
      cases.emplace_back(method, false);
  }
  for (const auto& [method, is_plain] : cases) {
    SCOPED_TRACE(method.name());
    const bool has_noise = method.tableau().is_stochastic();
    const EnsembleResult<> expected =
        solve_ensemble(there.system(has_noise), {1, 0}, there.options(method, is_plain));
    EXPECT_THAT(expected.status.to_vector(), Each(Status::Ok));
    for (const bool is_looped : {false, true})
      expect_same_result(
          solve_in_launches_of(3, here.system(has_noise), {1, 0}, here.options(method, is_plain), is_looped),
          expected);
  }
}

TEST_P(Schedules, LoopOverAThousandStates) {
  const auto all_decay = [](const auto& x, auto& dxdt, const auto&) {
    for (std::size_t i = 0; i < x.size(); ++i) dxdt[i] = -x[i];
  };
  const auto result = solve(
      all_decay, std::vector<Expr<double>>(1000, full(device(), is_interpreted() ? 2 : 4096, 1)), {.to = 1});
  for (const Array<double>& state : result.x)
    ASSERT_THAT(state.to_vector(), Each(DoubleNear(std::exp(-1), 1e-6)));
}

// Heat on a ring, with a sink at every site that is proportional to the total: the Jacobian is dense.
TEST_P(Schedules, SolveAHundredStiffStates) {
  constexpr std::size_t count = 100;
  // That takes a minute to compile.
  const bool is_dense = is_interpreted() || GetParam() == "cuda";
  const auto ring = [&](const auto& x, auto& dxdt, const auto&) {
    Expr<double> total = is_dense ? std::accumulate(x.begin(), x.end(), Expr<double>(0)) : 0;
    const Expr<double> conduction = 1e4;
    for (std::size_t i = 0; i < count; ++i)
      dxdt[i] = conduction * (x[(i + 1) % count] + x[(i + count - 1) % count] - (x[i] + x[i])) - total;
  };
  const double wave = 2 * std::numbers::pi / count;
  std::vector<Expr<double>> mode;
  for (std::size_t i = 0; i < count; ++i) mode.emplace_back(std::cos(wave * static_cast<double>(i)));
  const auto result = solve(ring, mode, {.to = 0.05, .method = rosenbrock, .rtol = 1e-5, .atol = 1e-5});
  EXPECT_NEAR(only(result.x[0]), std::exp(500 * (2 * std::cos(wave) - 2)), 1e-5);
  EXPECT_LT(only(result.steps), 20);
}

TEST_P(Schedules, RegroupCostlyMembersWithoutChangingThem) {
  const std::size_t count = device().info().is_gpu ? 100'000 : 2'000;
  const Array<double> to = select(indices(device(), count) % 97 == 5, 300.0, 3.0);
  for (const Method& method : {rk4, dopri5}) {
    const auto end_at = [&](const Expr<double>& end) {
      return solve(oscillator, {0, 1}, {.to = end, .method = method, .dt = 0.1}).x[0];
    };
    const std::vector<double> alone = end_at(array({3.0, 300.0})).to_vector();
    EXPECT_TRUE(same_bits(end_at(to).to_vector(), values(select(to > 3, alone[1], alone[0]))));
  }
}

}  // namespace
}  // namespace separatrix::test
