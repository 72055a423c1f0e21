// Tiles must give the bits of a kernel for each stage, and of the interpreter.
#include <map>
#include <random>

#include "exec/communicator.hpp"
#include "exec/devices/inventory.hpp"
#include "exec/stepping/tiling_choice.hpp"
#include "support/devices.hpp"
#include "workloads/workloads.hpp"

namespace separatrix::test {
namespace {

using Pair = MultiArray<double, 2>;
using Tilings = std::vector<plan::Tiling>;

class WithTiles : public OnEveryDevice {
 protected:
  /// Runs `work` in tiles, whatever the cost model would say. `choice` picks among those that fit.
  template <class Work>
  auto tiled(std::size_t choice, Work work) const {
    bool had_tiles = false;
    const exec::TilingOverride chosen(context(), [&](const Tilings& all) {
      had_tiles = !all.empty();
      return had_tiles ? std::optional(all[choice % all.size()]) : std::nullopt;
    });
    auto result = work(device());
    EXPECT_TRUE(had_tiles);
    return result;
  }

  /// The same, with the quickest tiling of a kind.
  template <class Work>
  auto tiled_if(const std::function<bool(const plan::Tiling&)>& is_wanted, Work work) const {
    bool was_found = false;
    const exec::TilingOverride chosen(context(), [&](const Tilings& all) -> std::optional<plan::Tiling> {
      const auto found = std::ranges::find_if(all, is_wanted);
      if (found == all.end()) return std::nullopt;
      was_found = true;
      return *found;
    });
    auto result = work(device());
    EXPECT_TRUE(was_found);
    return result;
  }

  Device listed_twice() const {
    return detail::Access::device(
        exec::Inventory::current().join({&context(), &context()}, exec::Communicator::alone()));
  }

  template <class Work>
  auto by_stages(Work work) const {
    const exec::TilingOverride chosen(context(), [](const Tilings&) { return std::nullopt; });
    auto result = work(device());
    return result;
  }
};

class Tiles : public WithTiles {};
INSTANTIATE_TEST_SUITE_P(, Tiles, testing::Values("cpu", "gpu_stand_in", "opencl:gpu", "cuda"),
                         device_test_name);

Array<double> noise(const Device& device, const Shape& shape, int seed) {
  std::vector<double> host(shape.size());
  std::generate(host.begin(), host.end(), [random = std::minstd_rand(seed + 1)]() mutable {
    return static_cast<double>(random()) * 0x1p-31 - 0.5;
  });
  return reshape(Array<double>(device, host), shape);
}

std::vector<double> random_stencil_run(const Device& device, std::uint64_t seed, const Shape& shape) {
  std::mt19937_64 random(seed);
  const auto moved = [&](const Expr<double>& field) {
    const auto distance = [&] { return static_cast<int>(random() % 3) - 1; };
    const Edge edge = std::array{clamped, periodic, mirrored, constant(0.25)}.at(random() % 4);
    const std::array d = {distance(), distance(), distance()};
    return shift(field,
                 shape.rank() == 1   ? Offset(d[0] + d[1] + d[2])
                 : shape.rank() == 2 ? Offset(d[0], d[1])
                                     : Offset(d[0], d[1], d[2]),
                 edge);
  };
  const Array<double> weight = noise(device, shape, 2);
  const auto system = [&](const auto& x, auto& dxdt, const auto& t) {
    const std::array near = {moved(x[0]), moved(x[1]), moved(x[0] * weight), moved(x[1])};
    dxdt = {near[0] * near[1] - x[0] + t, near[2] / (2 + near[3] * near[3]) + weight * x[0]};
  };
  const Pair start = {noise(device, shape, 0), noise(device, shape, 1)};
  const Pair end = solve(system, start,
                         {.to = 0.65,
                          .method = shape.rank() == 3 ? euler
                                    : seed % 2 == 0   ? midpoint
                                                      : rk4,
                          .dt = 0.1})
                       .x;
  return values(end[0] + 3 * end[1]);
}

LABELS(slow_on_pocl);
TEST_P(Tiles, AgreeOnRandomStencils) {
  const std::vector<Shape> shapes = {1, 2, 1021, 3001, {1, 2}, {131, 67}, {2, 257}, {19, 3, 37}};
  for (std::size_t seed = 0; seed < shapes.size(); seed += GetParam() == "gpu_stand_in" ? 3 : 1) {
    const auto run = [&](const Device& where) { return random_stencil_run(where, seed, shapes[seed]); };
    const std::vector<double> expected = run(Device("reference"));
    EXPECT_TRUE(same_bits(tiled(seed, run), expected)) << "seed " << seed;
    if (seed == 6) {
      EXPECT_TRUE(same_bits(by_stages(run), expected));
    }
  }
}

SUITE_LABELS(CpuTiles, heavy);

// A CPU's kernel takes a tile's size as an argument, so many cost little.
TEST(CpuTiles, AgreeAtAnySizeAndDepth) {
  const Device cpu("cpu");
  std::minstd_rand random(1);
  const auto up_to = [&](std::int64_t most) { return 1 + static_cast<std::int64_t>(random()) % most; };
  for (const auto& [seed, shape] : {std::pair<std::uint64_t, Shape>{5, {131, 67}}, {7, {19, 23, 37}}}) {
    const std::vector<double> expected = random_stencil_run(Device("reference"), seed, shape);
    ASSERT_TRUE(std::ranges::all_of(expected, [](double x) { return std::isfinite(x); }));
    for (int trial = 0; trial < 12; ++trial) {
      const std::int64_t depth = up_to(4);
      const std::int64_t halo = depth * (shape.rank() == 2 ? 8 : 2);
      const plan::Tiling tiling = {
          .cells = {shape.rank() == 2 ? 1 : halo + up_to(9), halo + up_to(9), 32 * (halo / 32 + up_to(2))},
          .depth = depth,
          .rows_per_iteration = up_to(5)};
      const exec::TilingOverride chosen(detail::Access::context(cpu), [&](const Tilings&) { return tiling; });
      EXPECT_TRUE(same_bits(random_stencil_run(cpu, seed, shape), expected)) << seed << ", trial " << trial;
    }
  }
}

TEST_P(Tiles, AgreeOnEitherSideOfATile) {
  const auto spread = [](auto& x, auto step) {
    x = (shift(x, -1, mirrored) + 2 * shift(x, 2, periodic) + step) % 1009;
  };
  for (const std::size_t size : {399, 400, 401, 799, 800, 801, 1601}) {
    const auto run = [&](const Device& where) {
      Array<int> x(where, noise(where, size, 0).to_vector());
      x += indices(where, size);
      iterate(60, spread, x);
      return x.to_vector();
    };
    // Such a tile stores 400 cells.
    const exec::TilingOverride chosen(context(), [&](const Tilings&) {
      plan::Tiling tiling = {{1, 1, 448}, {}, 16};
      if (context().target().kind == plan::Target::Kind::Gpu) tiling = {{1, 1, 512}, {1, 1, 4}, 37};
      return tiling;
    });
    const std::vector<int> result = run(device());
    EXPECT_TRUE(same_bits(result, run(Device("reference")))) << size;
  }
}

TEST_P(Tiles, TakeWideStencilsAndMasks) {
  const auto run = [&](const Device& where) {
    Array<bool> x = noise(where, 2003, 0) > 0;
    iterate(
        9,
        [](auto& cells, auto) {
          cells = shift(cells, -19, mirrored) != (cells || shift(cells, 37, constant(1)));
        },
        x);
    return x.to_vector();
  };
  EXPECT_EQ(tiled(0, run), run(Device("reference")));
}

LABELS(shared_memory, slow_on_pocl);
TEST_P(Tiles, TakeEveryStageInThreeDimensions) {
  const auto heat = [](const auto& u, auto& dudt, const auto&) {
    dudt = stencil(u, mirrored, [](auto at) {
      return at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) + at(0, 0, -1) + at(0, 0, 1) -
             6 * at(0, 0, 0);
    });
  };
  const auto run = [&](const Device& where) {
    return separatrix::solve(heat, noise(where, {23, 53, 53}, 0), {.to = 0.2, .method = rk4, .dt = 0.1})
        .x.to_vector();
  };
  EXPECT_TRUE(same_bits(tiled(0, run), run(Device("reference"))));
}

LABELS(slow_on_pocl, code_generation, memory_access, host_code, shared_memory);
TEST_P(Tiles, WindAMatrixOfDiagonalsIntoAGrid) {
  for (const std::vector<std::int64_t>& offsets : {std::vector<std::int64_t>{1, 71, 72}, {1, 11, 132}}) {
    constexpr std::int64_t size = 5003;
    std::vector<Triplet> entries;
    for (std::int64_t i = 0; i < size; ++i) {
      for (const std::int64_t offset : offsets) {
        entries.push_back({i, (i + offset) % size, 0.1});
        if (i >= offset) entries.push_back({i, i - offset, std::sin(i)});
      }
    }
    const auto run = [&](const Device& where) {
      const auto a = SparseMatrix<double>::from_triplets(where, {size, size}, entries);
      const auto force = [&](const auto& q, auto& dp) { dp = a * q - q * q * q; };
      return solve_hamiltonian(force, noise(where, size, 0), noise(where, size, 1),
                               {.to = 0.5, .method = verlet, .dt = 0.1})
          .p.to_vector();
    };
    EXPECT_TRUE(same_bits(tiled(0, run), run(Device("reference")))) << offsets.back();
  }
}

TEST(Rings, CloseOnThemselvesWithAnyEdge) {
  const Device cpu("cpu");
  const auto waves = [](const Device& where) {
    const auto system = [](const auto& u, auto& dudt, const auto& t) {
      dudt = t * shift(u, 3, periodic) - shift(u, -2, mirrored) * shift(u, 1, constant(0.5));
    };
    const auto end = solve(system, noise(where, 101, 0), {.to = 0.6, .method = rk4, .dt = 0.002});
    EXPECT_EQ(end.status, Status::Ok);
    return end.x.to_vector();
  };
  const auto lattice = [](const Device& where) {
    return workloads::lattice(where, workloads::Lattice{37}.matrix(where), 7)().to_vector();
  };
  const exec::TilingOverride chosen(detail::Access::context(cpu), [](const Tilings& all) {
    return all.at(
        static_cast<std::size_t>(std::ranges::find_if(all, &plan::Tiling::is_resident) - all.begin()));
  });
  const std::array results = {waves(cpu), lattice(cpu)};
  EXPECT_TRUE(same_bits(results[0], waves(Device("reference"))));
  EXPECT_TRUE(same_bits(results[1], lattice(Device("reference"))));
}

// Seven steps are two launches of three, and one of a single step.
LABELS(shared_memory, slow_on_pocl);
TEST_P(Tiles, StreamRowsThroughSeveralSteps) {
  if (context().target().kind != plan::Target::Kind::Gpu) SKIP_AS_NOT_APPLICABLE() << "the tiling is a GPU's";
  const auto waves = [](const Device& where) {
    const auto system = [](const auto& u, auto& dudt, const auto& t) {
      dudt = t * shift(u, {0, 1, 0}, mirrored) - shift(u, {0, -1, 1}, constant(0.5)) * shift(u, {0, 0, -1}) +
             shift(u, {0, -1, 0}, periodic);
    };
    return separatrix::solve(system, noise(where, {2, 53, 397}, 0),
                             {.to = 0.7, .method = midpoint, .dt = 0.1})
        .x.to_vector();
  };
  const auto lattice = [](const Device& where) {
    return workloads::lattice(where, workloads::Lattice{150}.matrix(where), 7)().to_vector();
  };
  const exec::TilingOverride chosen(context(), [](const Tilings&) {
    return plan::Tiling{{1, 47, 192}, {1, 47, 1}, 3, 1, 3, 1};
  });
  const std::array results = {waves(device()), lattice(device())};
  const Device twice = listed_twice();
  const std::vector<double> partitioned = lattice(twice);
  EXPECT_TRUE(same_bits(results[0], waves(Device("reference"))));
  EXPECT_TRUE(same_bits(results[1], lattice(Device("cpu"))));
  EXPECT_TRUE(same_bits(partitioned, results[1]));
}

// The last exchange comes early, and after a launch that is not full.
LABELS(shared_memory);
TEST_P(Tiles, OfOneWaveExchangeAfterSeveralLaunches) {
  if (context().target().kind != plan::Target::Kind::Gpu) SKIP_AS_NOT_APPLICABLE() << "the tiling is a GPU's";
  const Device twice = listed_twice();
  for (const Edge& edge : {Edge(periodic), Edge(mirrored)}) {
    const auto waves = [&](const Device& where) {
      const auto system = [&](const auto& u, auto& dudt, const auto& t) {
        dudt = t * shift(u, {1, 0}, edge) - shift(u, {-1, 1}, edge);
      };
      return separatrix::solve(system, noise(where, {501, 9}, 0), {.to = 1.5, .method = midpoint, .dt = 0.1})
          .x.to_vector();
    };
    const exec::TilingOverride chosen(context(), [](const Tilings&) {
      return plan::Tiling{.cells = {1, 32, 32}, .block = {1, 2, 2}, .depth = 2, .is_one_wave = true};
    });
    const std::vector<double> partitioned = waves(twice);
    EXPECT_TRUE(same_bits(partitioned, waves(Device("reference"))));
  }
}

LABELS(slow_on_pocl);
TEST_P(Tiles, AreNotMistakenForThoseOfALikeProblem) {
  const auto drift = [](const Device& where, const Shape& shape, int distance) {
    const auto system = [=](const auto& u, auto& dudt, const auto&) {
      dudt = shift(u, {distance, 1}, periodic);
    };
    return separatrix::solve(system, noise(where, shape, 0), {.to = 0.3, .method = midpoint, .dt = 0.1})
        .x.to_vector();
  };
  for (const Shape& shape : {Shape{40, 90}, Shape{90, 40}}) {
    for (const int distance : {1, -1})
      EXPECT_TRUE(same_bits(drift(device(), shape, distance), drift(Device("reference"), shape, distance)));
  }
}

LABELS(slow_on_pocl);
TEST_P(Tiles, ComputeShiftedCopiesOnceAndTakeAdaptiveSteps) {
  const auto run = [&](const Device& where) {
    const Array<double> coupling = reshape(Array<double>(where, {0.5, 1, 2}), {3, 1});
    const auto chains = [&](const auto& x, auto& dxdt, const auto&) {
      const auto flux = [](const auto& gap) { return gap / (1 + gap * gap); };
      dxdt = broadcast(coupling, {3, 1500}) * (flux(shift(x, 1) - x) - flux(x - shift(x, -1)));
    };
    return separatrix::solve(chains, noise(where, {3, 1500}, 0), {.to = 0.5, .rtol = 1e-4}).x.to_vector();
  };
  EXPECT_TRUE(same_bits(tiled(0, run), run(Device("reference"))));
}

bool has_passes(const plan::Tiling& tiling) { return !tiling.passes.empty(); }

LABELS(slow_on_pocl);
TEST_P(Tiles, CutAStepIntoPasses) {
  const auto run = [](const Device& where) {
    const auto system = [](const auto& x, auto& dxdt, const auto& t) {
      const auto flux = x[0] * x[1] / (2 + shift(x[0], {0, 2, 0}, clamped));
      dxdt = {flux - shift(flux, {0, -1, 1}, mirrored) + t, shift(x[0], {-2, 0, 0}, periodic) - x[1] / 4};
    };
    const Pair start = {noise(where, {21, 11, 37}, 0), noise(where, {21, 11, 37}, 1)};
    const Pair end = separatrix::solve(system, start, {.to = 0.25, .method = midpoint, .dt = 0.1}).x;
    return values(end[0] + 3 * end[1]);
  };
  const std::vector<double> expected = run(Device("reference"));
  EXPECT_TRUE(same_bits(tiled_if(has_passes, run), expected));
  EXPECT_TRUE(same_bits(tiled_if(has_passes, [&](const Device&) { return run(listed_twice()); }), expected));
}

// The older level is passed on without a copy, and only the source's row tests for the source. The rows are
// no whole count of vectors.
LABELS(slow_on_pocl);
TEST_P(Tiles, TakeLeapfrogStepsWithASourceOneAtATime) {
  const auto is_one_step = [&](const plan::Tiling& tiling) {
    return context().target().kind == plan::Target::Kind::Gpu ? tiling.walks_columns() : tiling.depth == 1;
  };
  for (const std::int64_t source : {0, 5000, 9 * 13 * 75 - 1}) {
    const auto run = [&](const Device& where) {
      const Shape shape = {9, 13, 75};
      const Array<double> start = noise(where, shape, 0);
      Array<double> now = start, before = noise(where, shape, 1);
      const auto step = [&](auto& u, auto& old, auto number) {
        const Expr<double> around = shift(u, {0, 0, 3}, constant(1)) + shift(u, {0, 0, -2}, periodic) +
                                    shift(u, {0, -3, 0}, mirrored) + shift(u, {2, 1, 0}, clamped) +
                                    shift(u, {-1, 0, 0}, clamped);
        const Expr<double> next =
            0.3 * around - old + select(indices(where, shape) == source, 1.0 + number, 0.0);
        old = u;
        u = next;
      };
      iterate(1, step, now, before);
      before += 1;
      iterate(4, step, now, before);
      return values(now + 3 * before + 7 * start);
    };
    const std::vector<double> expected = run(Device("reference"));
    EXPECT_TRUE(same_bits(tiled_if(is_one_step, run), expected)) << source;
    if (source != 5000) continue;
    EXPECT_TRUE(
        same_bits(tiled_if(is_one_step, [&](const Device&) { return run(listed_twice()); }), expected));
  }
}

/// Moderate numbers, then the type's limits, then numbers of every magnitude. Each has either sign.
template <class Real>
std::vector<Real> numbers_of_every_size(std::size_t count) {
  using Limits = std::numeric_limits<Real>;
  const std::array<Real, 10> limits = {0,
                                       1,
                                       2 - Limits::epsilon(),
                                       Limits::denorm_min(),
                                       Limits::min(),
                                       Limits::max(),
                                       Limits::infinity(),
                                       Limits::quiet_NaN(),
                                       std::log(Limits::min()),
                                       std::log(Limits::max())};
  std::mt19937_64 random(1);
  std::vector<Real> numbers;
  for (std::size_t k = 0; k < count; ++k) {
    const auto fraction = static_cast<Real>(static_cast<double>(random() >> 11) * 0x1p-53);
    const auto exponent = static_cast<int>(random() % (2 * Limits::max_exponent + Limits::digits));
    Real magnitude = std::ldexp(fraction, exponent - Limits::max_exponent - Limits::digits);
    if (k < count / 2)
      magnitude = k < count / 3 ? fraction * limits.back() : limits.at(random() % limits.size());
    numbers.push_back(random() % 2 == 0 ? magnitude : -magnitude);
  }
  return numbers;
}

// A GPU's tiles take shortcuts through these operations, which extreme operands must not.
LABELS(slow_on_pocl);
TEST_P(Tiles, KeepTheBitsOfExtremeQuotientsAndExponentials) {
  const std::size_t count = GetParam() == "cuda" ? 300'000 : 3000;
  const auto expect_same_for = [&]<class Real>(const auto& formula, Real divisor) {
    const auto run = [&](const Device& where) {
      const Array<Real> start(where, numbers_of_every_size<Real>(count));
      Array<Real> operand = start, result = start;
      const auto step = [&](auto& x, auto& y, auto) {
        y = formula(x, divisor);
        x = shift(x, 1, periodic);
      };
      iterate(2, step, operand, result);
      return result.to_vector();
    };
    EXPECT_TRUE(same_bits(tiled(0, run), run(Device("reference")))) << divisor;
  };
  const auto quotient = [](const auto& x, auto divisor) { return x / divisor; };
  const auto decay = [](const auto& x, auto divisor) { return exp(-(x / divisor)); };
  for (const double divisor :
       {1.0, 3.0, -0.7, 0x1.fffffffffffffp4, 1e-9, 1e9, 1e-70, 1e70, 1e-300, 0.0, HUGE_VAL}) {
    expect_same_for(quotient, divisor);
    expect_same_for(decay, divisor);
    expect_same_for(quotient, static_cast<float>(divisor));
    expect_same_for(decay, static_cast<float>(divisor));
  }
}

// A flux is stored by one pass, or computed again for each neighbour.
LABELS(slow_on_pocl, memory_access);
TEST_P(Tiles, ComputeSeveralPhasesWithoutABarrier) {
  if (context().target().kind != plan::Target::Kind::Gpu) SKIP_AS_NOT_APPLICABLE() << "the tiling is a GPU's";
  const auto run = [](const Device& where) {
    const auto system = [](const auto& u, auto& dudt, const auto& t) {
      const auto flux = u / (2 + shift(u, {0, 2}, clamped) * shift(u, {1, 0}, periodic));
      dudt = shift(flux, {-1, 0}, constant(0.5)) - shift(flux, {0, -1}, mirrored) + t;
    };
    return separatrix::solve(system, noise(where, {21, 77}, 0), {.to = 0.3, .method = euler, .dt = 0.1})
        .x.to_vector();
  };
  const std::vector<double> expected = run(Device("reference"));
  for (const bool walks : {false, true}) {
    const auto is_wanted = [&](const plan::Tiling& tiling) {
      return tiling.walks_columns() && tiling.streamed_axis.has_value() == walks;
    };
    EXPECT_TRUE(same_bits(tiled_if(is_wanted, run), expected)) << walks;
  }
}

// The last layer of tiles is so low that some of its pieces are empty.
LABELS(slow, shared_memory);
TEST_P(Tiles, MayBeCutIntoPiecesAtTheEdges) {
  if (context().target().kind != plan::Target::Kind::Gpu) SKIP_AS_NOT_APPLICABLE() << "the tiling is a GPU's";
  int streamed = 0;
  const exec::TilingOverride chosen(context(), [&](const Tilings& all) {
    plan::Tiling tiling = *std::ranges::find_if(all, &plan::Tiling::is_streamed_with_halo);
    const std::size_t axis = tiling.streamed_axis.value();
    tiling.cells.at(axis) = 10 + 2 * tiling.depth;
    tiling.block.at(axis) = tiling.cells.at(axis);
    tiling.pieces_at_edges = 3;
    ++streamed;
    return tiling;
  });
  for (const Shape& shape : {Shape{41, 1100}, Shape{41, 67, 131}}) {
    const auto system = [&](const auto& u, auto& dudt, const auto& /*t*/) {
      const auto diagonal = [&](int by) { return shape.rank() == 2 ? Offset(by, by) : Offset(by, by, by); };
      dudt = shift(u, diagonal(1), constant(0.5)) * shift(u, diagonal(-1), mirrored) - u;
    };
    const auto run = [&](const Device& where) {
      return separatrix::solve(system, noise(where, shape, 0), {.to = 0.4, .method = euler, .dt = 0.1})
          .x.to_vector();
    };
    const std::vector<double> expected = run(Device("cpu"));
    EXPECT_TRUE(same_bits(run(device()), expected));
    EXPECT_TRUE(same_bits(run(listed_twice()), expected));
  }
  EXPECT_GE(streamed, 4);
}

// The two fluxes hold equal numbers in one solve, and different ones in the other.
TEST(Faces, AreSharedOnlyIfTheirNumbersAreEqual) {
  const Device cpu("cpu");
  std::map<double, std::size_t> most_passes;
  for (const double weight : {3.0, 5.0}) {
    const auto run = [&](const Device& where) {
      const auto system = [&](const auto& u, auto& dudt, const auto&) {
        const auto flux = [](const auto& gap, double stiffness) { return gap / (1 + stiffness * gap * gap); };
        dudt = flux(shift(u, 1, periodic) - u, 3) / 2 - flux(u - shift(u, -1, periodic), weight);
      };
      return solve(system, noise(where, 301, 0), {.to = 0.3, .method = euler, .dt = 0.1}).x.to_vector();
    };
    const std::vector<double> expected = run(Device("reference"));
    const exec::TilingOverride chosen(detail::Access::context(cpu), [&](const Tilings& all) {
      for (const plan::Tiling& tiling : all)
        most_passes[weight] = std::max(most_passes[weight], tiling.passes.size());
      return all.at(0);
    });
    EXPECT_TRUE(same_bits(run(cpu), expected)) << weight;
  }
  // A flux that is computed once is a phase of its own.
  EXPECT_EQ(most_passes[3], 2);
  EXPECT_EQ(most_passes[5], 0);
}

TEST(Grids, OfOtherSizesNeedNoOtherKernel) {
  const Device cpu("cpu");
  const auto compiled_after = [&](const Shape& shape) {
    Array<double> u = noise(cpu, shape, 0);
    iterate(
        3,
        [](auto& x, auto) {
          x = 0.25 * shift(x, {1, 0}) + shift(x, {0, -1}) / 3;
        },
        u);
    const device::CompileStatistics statistics = detail::Access::context(cpu).compile_statistics();
    return statistics.compiled + statistics.read_from_disk;
  };
  const int first = compiled_after({200, 300});
  for (const Shape& shape : {Shape{64, 64}, Shape{333, 97}, Shape{700, 1000}})
    EXPECT_EQ(compiled_after(shape), first);
}

TEST(Grids, OfMoreShortRowsNeedNoOtherKernel) {
  const Device cpu("cpu");
  exec::Context& context = detail::Access::context(cpu);
  const auto compiled_after = [&](std::size_t rows_for_each_core) {
    const std::size_t rows = rows_for_each_core * static_cast<std::size_t>(context.target().units);
    Array<double> u = noise(cpu, {rows, std::size_t{5}}, 0);
    const auto step = [](auto& x, auto) { x = 0.25 * shift(x, {0, 1}) - x; };
    iterate(3, step, u);
    return context.compile_statistics().compiled + context.compile_statistics().read_from_disk;
  };
  const int first = compiled_after(100);
  EXPECT_EQ(compiled_after(300), first);
}

}  // namespace
}  // namespace separatrix::test
