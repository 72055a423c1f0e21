#include "support/devices.hpp"

namespace separatrix::test {
namespace {

SUITE_ON_EVERY_DEVICE(RandomNumbers);

// The known answers that Random123 publishes for Philox4x32-10.
TEST_P(RandomNumbers, ArePhilox) {
  using Word = std::uint64_t;
  const Array<Word> key = array<Word>({0, ~Word{0}, 0x299f31d0a4093822});
  const Array<Word> counter = array<Word>({0, ~Word{0}, 0x85a308d3243f6a88});
  const Array<Word> stream = array<Word>({0, ~Word{0}, 0x0370734413198a2e});
  Array<Word> low;
  Array<Word> high;
  tie(low, high) = {detail::record<"philox_low", Word>(key, counter, stream),
                    detail::record<"philox_high", Word>(key, counter, stream)};
  EXPECT_THAT(low.to_vector(),
              testing::ElementsAre(0xe169c58d6627e8d5, 0x41c83b0e408f276d, 0x94fdccebd16cfe09));
  EXPECT_THAT(high.to_vector(),
              testing::ElementsAre(0x9b00dbd8bc57ac4c, 0x6d5451fda20bc7c6, 0x24126ea15001e420));
}

// Each bound is about four standard errors.
TEST_P(RandomNumbers, HaveTheRightMoments) {
  constexpr int count = 40'000;
  const Expr<std::int64_t> i = indices(device(), count);
  Array<double> uniform;
  Array<double> normal;
  Array<double> other;
  tie(uniform, normal, other) = {random_uniform<float>(7, i), random_normal(8, i),
                                 random_normal<float>(8, i, 1)};
  EXPECT_TRUE(all(uniform >= 0 && uniform < 1));
  EXPECT_NEAR(sum(uniform) / count, 0.5, 0.006);
  EXPECT_NEAR(dot(uniform, uniform) / count, 1.0 / 3, 0.006);
  EXPECT_NEAR(sum(normal) / count, 0, 0.02);
  EXPECT_NEAR(dot(normal, normal) / count, 1, 0.03);
  EXPECT_NEAR(dot(other, other) / count, 1, 0.03);
  EXPECT_NEAR(sum(pow(normal, 4)) / count, 3, 0.2);
  EXPECT_NEAR(dot(normal, other) / count, 0, 0.02);
}

}  // namespace
}  // namespace separatrix::test
