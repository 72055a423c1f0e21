// A step that is rewritten as a stencil must give the bits of the interpreter, which runs it as it was
// written.
#include <random>

#include "exec/stepping/tiling_choice.hpp"
#include "support/devices.hpp"

namespace separatrix::test {
namespace {

using FormField = Expr<double>;

class StencilForm : public OnEveryDevice {
 protected:
  /// `work` must run in tiles, which are chosen whatever they cost.
  template <class Work>
  void expect_tiles_with_the_interpreters_bits(const Work& work, std::size_t choice = 0) const {
    const std::vector<double> expected = work(Device("reference"));
    ASSERT_TRUE(std::ranges::all_of(expected, [](double x) { return std::isfinite(x); }));
    bool had_tiles = false;
    const exec::TilingOverride chosen(context(), [&](const std::vector<plan::Tiling>& all) {
      had_tiles = had_tiles || !all.empty();
      return all.empty() ? std::nullopt : std::optional(all[choice % all.size()]);
    });
    EXPECT_TRUE(same_bits(work(device()), expected));
    EXPECT_TRUE(had_tiles);
  }
};
INSTANTIATE_TEST_SUITE_P(, StencilForm, testing::Values("cpu", "gpu_stand_in", "opencl:gpu", "cuda"),
                         device_test_name);

Array<double> uniform_grid(const Device& device, const Shape& shape) {
  return tabulate(device, shape, [](std::size_t i) { return static_cast<double>(i * i % 101) / 101; });
}

LABELS(slow_on_pocl);
TEST_P(StencilForm, TilesSlicesAndTables) {
  expect_tiles_with_the_interpreters_bits([](const Device& device) {
    constexpr std::int64_t rows = 150, columns = 290;
    const Table<> table(device, {0, 0.1, 0.25, 0.7, 2}, {0, 1, -1, 0.5, 0});
    const Array<double> weight = uniform_grid(device, {rows - 2, 1});
    const auto system = [&](const FormField& u, FormField& dudt, const FormField& t) {
      const auto at = [&](int i, int j) { return slice(u, {1 + i, rows - 1 + i}, {1 + j, columns - 1 + j}); };
      dudt = table(u);
      set_slice(dudt, at(0, 1) + at(-1, 0) - broadcast(weight * t, {rows - 2, columns - 2}) * at(0, 0),
                {1, rows - 1}, {1, columns - 1});
      set_slice(dudt, table(t), {0, 5});
    };
    return separatrix::solve(system, uniform_grid(device, {rows, columns}),
                             {.to = 0.55, .method = euler, .dt = 0.1})
        .x.to_vector();
  });
}

// The first step's two numbers are equal and halve, and its shifts are alike. A later step has the same
// graph, and must not get a plan that relies on any of that.
LABELS(slow_on_pocl);
TEST_P(StencilForm, IsNotReusedForNumbersThatItDoesNotSuit) {
  for (const auto& [divisor, distance] : {std::pair(2.0, 1), {3.0, 1}, {5.0, 1}, {5.0, 2}}) {
    expect_tiles_with_the_interpreters_bits([divisor = divisor, distance = distance](const Device& device) {
      const auto system = [&](const FormField& u, FormField& dudt, const FormField& /*t*/) {
        dudt = shift(u, 1) / 2.0 - shift(u, distance) / divisor + u / 3.0;
      };
      return separatrix::solve(system, uniform_grid(device, 3001), {.to = 0.3, .method = euler, .dt = 0.1})
          .x.to_vector();
    });
  }
}

LABELS(slow);
TEST_P(StencilForm, TilesRandomSlices) {
  const std::vector<Shape> shapes = {3001, {131, 167}, {70, 300}, {29, 23, 70}};
  for (std::size_t seed = 0; seed < 8; ++seed) {
    const Shape& shape = shapes[seed % shapes.size()];
    const auto work = [&](const Device& device) {
      std::minstd_rand random(seed + 1);
      const auto assign_somewhere = [&](FormField& target, const FormField& source) {
        std::array<Range, 3> to, from;
        for (int axis = 0; axis < shape.rank(); ++axis) {
          const auto length = static_cast<std::int64_t>(shape[axis]) - 2;
          for (Range* range : {&to.at(axis), &from.at(axis)}) {
            const auto first = static_cast<std::int64_t>(random() % 3);
            *range = {first, first + length};
          }
        }
        set_slice(target, 0.5 * slice(source, from[0], from[1], from[2]), to[0], to[1], to[2]);
      };
      const auto system = [&](const FormField& u, FormField& dudt, const FormField& t) {
        FormField flux = u * t;
        assign_somewhere(flux, u * u);
        dudt = -u;
        assign_somewhere(dudt, flux);
      };
      return separatrix::solve(system, uniform_grid(device, shape), {.to = 0.55, .method = euler, .dt = 0.1})
          .x.to_vector();
    };
    expect_tiles_with_the_interpreters_bits(work, seed);
  }
}

// The right-hand side is costly enough to be compiled once, apart from the stages.
LABELS(slow_on_pocl);
TEST_P(StencilForm, TilesEachStageAfterItsReduction) {
  expect_tiles_with_the_interpreters_bits([](const Device& device) {
    const auto system = [](const FormField& u, FormField& dudt, const FormField& t) {
      FormField flux = max(u, every_axis) * (shift(u, 1) - u);
      for (int k = 1; k <= 12; ++k) flux += t / (k + u * u);
      dudt = flux - shift(flux, -1);
    };
    return separatrix::solve(system, uniform_grid(device, 1 << 15),
                             {.to = 0.25, .method = midpoint, .dt = 0.1})
        .x.to_vector();
  });
}

LABELS(slow_on_pocl);
TEST_P(StencilForm, ReportsAGatherThatLeavesItsTable) {
  const Array<double> wavelet = uniform_grid(device(), 5);
  Array<double> u = uniform_grid(device(), 1 << 15);
  const auto step = [&](auto& x, auto k) {
    x = 0.25 * (shift(x, 1) + shift(x, -1)) + x * x / 9 + gather(wavelet, k);
  };
  iterate(5, step, u);
  EXPECT_THAT([&] { iterate(6, step, u); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("the index 5 is out of range")));
}

}  // namespace
}  // namespace separatrix::test
