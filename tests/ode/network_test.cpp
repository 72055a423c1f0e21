// Networks in C++, and the schedules of their loops. tests/python/test_networks.py checks their accuracy.
#include <random>
#include <separatrix/network.hpp>
#include <separatrix/profiler.hpp>

#include "support/devices.hpp"

namespace separatrix::test {
namespace {

using testing::Each;

SUITE_ON_EVERY_SCHEDULE(Networks);

constexpr std::size_t node_count = 37;

/// Row i has about `i * density` edges.
std::vector<double> random_connections(unsigned seed, double density) {
  std::mt19937 random(seed);
  std::vector<double> matrix;
  for (std::size_t k = 0; k < node_count * node_count; ++k) {
    const std::size_t row = k / node_count;
    const bool is_edge = static_cast<double>(random() % node_count) < density * static_cast<double>(row);
    matrix.push_back(is_edge ? static_cast<double>(1 + random() % 100) / 1024 : 0);
  }
  return matrix;
}

enum class Coupling : std::uint8_t { Instant, Delayed };

/// It has a dense product, and a sparse sum of a pairwise term that reads the product or a delay.
template <class T>
EnsembleResult<T> solve_network(const Device& device, Coupling coupling, EnsembleOptions<T> options,
                                const ode::EnsembleSetup& setup = {}) {
  const Network<T> full(node_count, random_connections(1, node_count));
  const Network<T> few(node_count, random_connections(2, 0.5));
  const std::vector<double> lengths = random_connections(3, node_count);
  const Array<T> speed(device, std::vector<T>{0.25, 0.5, 1, 2, 40});
  const System<T> system = [&](const State<T>& x, State<T>& dxdt, const Expr<T>& /*t*/) {
    const std::vector<Expr<T>> field = full * x;
    const std::vector<Expr<T>> arriving = few.sum([&](const Connection<T>& edge) {
      if (coupling == Coupling::Instant) return Expr<T>(edge.weight() * edge.source(field) * speed);
      return Expr<T>(edge.weight() * (delay(edge.source(x), edge.entry(lengths) / speed) - edge.target(x)));
    });
    for (std::size_t i = 0; i < node_count; ++i) {
      dxdt[i] = field[i] + arriving[i] - x[i] * x[(i + 1) % node_count];
      if (coupling == Coupling::Delayed) dxdt[i] += T(0.1) * white_noise<T>(i);
    }
  };
  std::vector<Expr<T>> start;
  while (start.size() < node_count) start.emplace_back(static_cast<T>(start.size() % 5) / 4);
  options.device = device;
  ode::EnsembleRun run(ode::make_problem(system, start, options, setup));
  run.solve();
  return ode::typed_result<T>(run.output());
}

/// Against the interpreter, in short launches. Without a `team` the device chooses.
template <class T>
void expect_networks_to_agree(const Device& device, Coupling coupling, const Method& method,
                              std::optional<std::size_t> team = {}) {
  const EnsembleOptions<T> options = {
      .to = T(0.14), .method = method, .dt = T(0.03), .rtol = 1e-3, .save_at = {0.05}};
  const EnsembleResult<T> expected = solve_network(Device("reference"), coupling, options);
  EXPECT_THAT(expected.status.to_vector(), Each(Status::Ok));
  expect_same_result(solve_network(device, coupling, options, {.most_steps_per_launch = 2, .team = team}),
                     expected);
}

LABELS(slow_to_compile);
TEST_P(Networks, HaveTheSameBitsWithDelaysAndNoise) {
  expect_networks_to_agree<double>(device(), Coupling::Delayed, stochastic_heun);
}

LABELS(slow);
TEST_P(Networks, HaveTheSameBitsWithOtherMethodsAndPrecisions) {
  expect_networks_to_agree<double>(device(), Coupling::Instant, tsit5);
  expect_networks_to_agree<float>(device(), Coupling::Instant, rk4);
  expect_networks_to_agree<float>(device(), Coupling::Delayed, euler_maruyama);
}

LABELS(slow, memory_access, shared_memory);
TEST_P(Networks, HaveTheSameBitsInATeam) {
  if (context().group() != nullptr || !context().target().shares_members) SKIP_AS_NOT_APPLICABLE();
  const bool is_gpu = context().target().kind == plan::Target::Kind::Gpu;
  expect_networks_to_agree<double>(device(), Coupling::Delayed, stochastic_heun, is_gpu ? 32 : 1);
  expect_networks_to_agree<double>(device(), Coupling::Instant, rk4, is_gpu ? 64 : 1);
}

// There are enough members to fill a GPU, and they leave its last block short. They take different counts of
// steps, and some diverge.
LABELS(slow, shared_memory);
TEST_P(Networks, HaveTheSameBitsWhenMembersShareABlock) {
  if (context().group() != nullptr || context().target().requestable_shared_bytes == 0)
    SKIP_AS_NOT_APPLICABLE();
  const std::size_t members = 50 * static_cast<std::size_t>(context().target().units) + 3;
  const auto solve_on = [&](const Device& where) {
    const Network<double> full(node_count, random_connections(1, node_count));
    const Array<double> kind = cast<double>(indices(where, members) % 7);
    const System<double> system = [&](const State<double>& x, State<double>& dxdt, const Expr<double>& t) {
      const std::vector<Expr<double>> field = full * x;
      for (std::size_t i = 0; i < node_count; ++i)
        dxdt[i] = kind * field[i] * x[i] - t * x[(i + 1) % node_count];
    };
    const std::vector<Expr<double>> start(node_count, 0.5);
    const EnsembleOptions<double> options = {
        .to = 0.21 + kind / 10, .method = rk4, .dt = 0.02, .save_at = {0.05, 0.1}, .device = where};
    ode::EnsembleRun run(ode::make_problem(system, start, options, {.most_steps_per_launch = 9}));
    run.solve();
    return ode::typed_result<double>(run.output());
  };
  const EnsembleResult<double> expected = solve_on(Device("cpu"));
  EXPECT_THAT(expected.status.to_vector(), testing::IsSupersetOf({Status::Ok, Status::NonFinite}));
  expect_same_result(solve_on(device()), expected);
}

// Tensor cores take four sources at a time, and larger networks have fewer members in a block. The terms
// differ so widely in size that any other order of a sum would change its bits. The first target's sum is -0.
LABELS(slow, shared_memory);
TEST_P(Networks, SumTheirSourcesInOrderWhenMembersShareABlock) {
  if (context().group() != nullptr || context().target().requestable_shared_bytes == 0)
    SKIP_AS_NOT_APPLICABLE();
  const std::size_t members = 50 * static_cast<std::size_t>(context().target().units);
  for (const std::size_t nodes : {34, 47, 64, 901}) {
    std::mt19937 random(1);
    std::vector<double> weights(nodes, -std::numeric_limits<double>::denorm_min());
    while (weights.size() < nodes * nodes)
      weights.push_back(std::ldexp(std::sin(random()), static_cast<int>(random() % 40)));
    const Network<double> network(nodes, weights);
    const auto solve_on = [&](const Device& where) {
      const Array<double> scale = linspace(where, 0.1, 0.4, members);
      const System<double> system = [&](const State<double>& x, State<double>& dxdt, const Expr<double>&) {
        std::ranges::copy(network * x, dxdt.begin());
        dxdt[0] = atan2(dxdt[0], -1);
      };
      const std::vector<Expr<double>> start(nodes, scale);
      return solve_ensemble(system, start, {.to = 1, .method = euler, .dt = 1});
    };
    expect_same_result(solve_on(device()), solve_on(Device("cpu")));
  }
}

/// Many short chains, with every edge rule, for more steps than one launch takes.
std::vector<double> solve_chains(const Device& device, std::size_t chains) {
  const Shape shape = {chains, std::size_t{7}};
  const Array<double> gain = reshape(linspace(device, 0, 1, shape.size()), shape);
  const auto system = [&](const auto& x, auto& dxdt, const auto& t) {
    dxdt = {shift(x[1], 2, periodic) * shift(x[0], -1, clamped) - gain * x[0],
            shift(x[0] * gain, -2, mirrored) - shift(x[1], 1, constant(0.25)) * t};
  };
  const MultiArray<double, 2> start = {gain, Array<double>(1 - gain)};
  const MultiArray<double, 2> end = solve(system, start, {.to = 0.705, .method = midpoint, .dt = 0.01}).x;
  return Array<double>(end[0] + end[1]).to_vector();
}

LABELS(slow);
TEST_P(Networks, OfShortRowsStayInRegistersWithTheSameBits) {
  if (is_interpreted() || context().group() != nullptr) SKIP_AS_NOT_APPLICABLE();
  const std::size_t chains = 128 * static_cast<std::size_t>(context().target().units) + 3;
  const Profiler profiler(device());
  EXPECT_TRUE(same_bits(solve_chains(device(), chains), solve_chains(Device("reference"), chains)));
  EXPECT_THAT(profiler.kernels(), testing::Contains(testing::Field(
                                      &KernelProfile::name, testing::StartsWith("steps of whole rows"))));
}

TEST(NetworkInput, MayListItsEdgesInAnyOrder) {
  const std::vector<std::size_t> targets = {2, 0, 2, 1, 2};
  const std::vector<std::size_t> sources = {1, 2, 0, 0, 1};
  const Network<> network(3, targets, sources, std::vector<double>{1, 2, 3, 0, 5});
  const std::vector<double> offsets = {10, 20, 30, 40, 50};
  const auto system = [&](const State<double>& x, State<double>& dxdt, const auto& /*t*/) {
    std::ranges::copy(
        network.sum([&](const auto& edge) { return edge.weight() * edge.source(x) + edge.entry(offsets); }),
        dxdt.begin());
  };
  const auto result =
      solve_ensemble(system, {1, 2, 4}, {.to = 1, .method = euler, .dt = 1, .device = Device("reference")});
  EXPECT_EQ(network.edges(), 4U);
  EXPECT_EQ(result.x[0].to_vector()[0], 1 + 2 * 4 + 20);
  EXPECT_EQ(result.x[1].to_vector()[0], 2);
  EXPECT_EQ(result.x[2].to_vector()[0], 4 + 6 * 2 + 3 * 1 + 90);
}

TEST(NetworkInput, IsRefusedIfItsSizesDisagree) {
  const std::vector<double> weights = {0, 1, 1, 0};
  const std::vector<std::size_t> ends = {0, 1, 2, 0};
  EXPECT_THAT([&] { Network<>(3, weights); }, is_refused("3 nodes need a matrix of 9 weights"));
  EXPECT_THAT([&] { Network<>(2, ends, ends, weights); }, is_refused("edge 2 goes from node 2 to node 2"));
  EXPECT_THAT([&] { Network<>(1, std::vector{HUGE_VAL}); }, is_refused("weights[0] is inf"));
  const std::vector<Expr<double>> three(3, 1.0);
  EXPECT_THAT([&] { return Network<>(2, weights) * three; }, is_refused("2 nodes, but was given 3 values"));
}

TEST(NetworkKernel, DoesNotGrowWithTheNodesOrTheEdges) {
  const auto length_of_source = [](std::size_t nodes) {
    const Network<> network(nodes, std::vector<double>(nodes * nodes, 0.5));
    const auto system = [&](const State<double>& x, State<double>& dxdt, const auto& /*t*/) {
      const std::vector<Expr<double>> field = network * x;
      for (std::size_t i = 0; i < nodes; ++i) dxdt[i] = field[i] - 0.5 * x[i];
    };
    const std::vector<Expr<double>> start(nodes, 1.0);
    return explain_ensemble(system, start, {.to = 1, .method = rk4, .dt = 1, .device = Device("cpu")}).size();
  };
  EXPECT_LT(length_of_source(320), length_of_source(40) * 11 / 10);
}

}  // namespace
}  // namespace separatrix::test
