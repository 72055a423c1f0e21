#include "support/devices.hpp"

namespace separatrix::test {
namespace {

using testing::ElementsAre;

SUITE_ON_EVERY_DEVICE(Fusion);

TEST_P(Fusion, StatementsBecomeOneKernelWithTheSameBits) {
  NEEDS_ONE_DEVICE();
  double scale = 0.1;
  const auto statements = [&](Array<double>& x, Array<double>& y) {
    const Array<double> product = x * y;
    x = product + y;
    y = scale * x - product;
  };
  const auto fused = compile(statements);
  Array<double> x = linspace(device(), 0.1, 0.9, 100), y = x, plain_x = x, plain_y = x;
  for (const double value : {0.3, 0.7}) {
    scale = value;
    statements(plain_x, plain_y);
    const Profiler profiler(device());
    fused(x, y);
    EXPECT_EQ(launches(profiler), 1);
  }
  EXPECT_TRUE(same_bits(x.to_vector(), plain_x.to_vector()));
  EXPECT_TRUE(same_bits(y.to_vector(), plain_y.to_vector()));
}

TEST_P(Fusion, ReadingBackInsideSeesWhatCameBefore) {
  NEEDS_ONE_DEVICE();
  const Array<double> result = compile([](Array<double> x) {
    while (max(x) < 100) x *= 2;
    Array<double> other = slice(x, {1});
    EXPECT_THAT(other.to_vector(), ElementsAre(192));
    scatter(x, indices(x.device(), 1), other);
    return Array<double>(x + 1);
  })(array({1.0, 3.0}));
  EXPECT_THAT(result.to_vector(), ElementsAre(193, 193));
}

TEST_P(Fusion, AnErrorLeavesNoArrayWithWrongValues) {
  Array<double> good = array({1.0});
  Array<double> bad = good;
  EXPECT_THAT(compile([&] { good += 1, good + array({1.0, 2.0}); }), is_refused("sizes differ"));
  EXPECT_THAT(compile([&] { good += 1, bad = gather(good, array<int>({5})); }), is_refused("the index 5"));
  EXPECT_EQ(only(good), 3);
  EXPECT_THAT([&] { bad.to_vector(); }, is_refused("the index 5"));
}

TEST_P(Fusion, AChainOfStencilsTakesAKernelEach) {
  NEEDS_ONE_DEVICE();
  Array<int> x = array<int>({0, 0, 0, 1, 0, 0, 0});
  const Profiler profiler(device());
  compile([&] {
    for (int i = 0; i < 3; ++i) x = shift(x, -1) + x + shift(x, 1);
  })();
  EXPECT_EQ(launches(profiler), 3);
  EXPECT_THAT(x.to_vector(), ElementsAre(1, 3, 6, 7, 6, 3, 1));
}

TEST_P(Fusion, FiveThousandArraysAreSummed) {
  Expr<double> total = 0;
  for (int k = 1; k <= 5000; ++k) total += array(std::vector<double>(3, k));
  EXPECT_THAT(values(total), ElementsAre(12502500, 12502500, 12502500));
}

TEST_P(Fusion, IterateLoopsInsideTheKernelWhenItCan) {
  Array<std::int64_t> a = array<std::int64_t>({0, 2}), b = array<std::int64_t>({1, 1});
  const Profiler profiler(device());
  iterate(
      50, [](auto& p, auto& q, auto) { std::tie(p, q) = std::tuple(q, p + q); }, a, b);
  EXPECT_LT(launches(profiler), 25);
  EXPECT_THAT(a.to_vector(), ElementsAre(12586269025, 28143753123));
  iterate(
      5, [](auto& p, auto k) { p = shift(p, 1, periodic) + k; }, a);
  EXPECT_THAT(a.to_vector(), ElementsAre(28143753133, 12586269035));
  EXPECT_THAT(
      [&] {
        iterate(
            1, [](auto& p, auto) { p = p + sum(p); }, a);
      },
      is_refused("sum(x, every_axis)"));
}

}  // namespace
}  // namespace separatrix::test
