// Kuramoto oscillators fall into step, coupled all to all and then on a random graph. It writes kuramoto.ppm:
// the sine of each phase on the graph, by natural frequency across and by time downward.
#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>

#include "picture.hpp"

namespace sx = separatrix;
using std::numbers::pi;

int main() {
  constexpr int count = 4096;
  constexpr int degree = 100;
  constexpr int snapshots = 256;
  constexpr double coupling = 4;
  const sx::Device device = sx::Device::best();
  const auto i = sx::indices(device, count);
  const sx::Array<double> omega = tan(pi * ((i + 0.5) / count - 0.5));

  // `mean(values)` averages over each oscillator's neighbours. It returns the late order parameter.
  sx::Array<double> picture = sx::full(device, {snapshots, count / 8}, 0);
  const auto order_with = [&](const auto& mean) {
    const auto system = [&](const auto& x, auto& dxdt, auto /*t*/) {
      dxdt = omega + coupling * (mean(sin(x)) * cos(x) - mean(cos(x)) * sin(x));
    };
    sx::SolveOptions options = {.to = 20, .method = sx::rk4, .dt = 20.0 / 1024};
    for (int k = 1; k <= snapshots; ++k) options.observe_at.push_back(20.0 * k / snapshots);
    double order = 0;
    int row = 0;
    sx::solve(system, sx::Array<double>(2 * pi * sx::random_uniform(1, i)), options,
              [&](const auto& x, double t) {
                set_slice(picture, reshape(sin(slice(x, {.step = 8})), {1, count / 8}), {row, row + 1});
                ++row;
                if (t > 10) order += std::abs(sum(polar(1, x))) / count * 2 / snapshots;
              });
    return order;
  };
  const double all_to_all =
      order_with([&](const auto& values) { return sum(values, sx::every_axis) / count; });

  std::mt19937 random(1);
  std::vector<sx::Triplet> links;
  for (int k = 0; k < count * degree; ++k)
    links.push_back({k / degree, static_cast<int>(random() % count), 1.0 / degree});
  const auto graph = sx::SparseMatrix<double>::from_triplets(device, {count, count}, links);
  const double on_graph = order_with([&](const auto& values) { return graph * values; });
  write_picture("kuramoto.ppm", picture, -1, 1);

  const double theory = std::sqrt(1 - 2 / coupling);
  std::printf("order: %.3f all to all, %.3f on the graph, %.3f in theory\n", all_to_all, on_graph, theory);
  return std::abs(all_to_all - theory) < 0.005 && std::abs(on_graph - theory) < 0.02 ? 0 : 1;
}
