#pragma once

#include "plan/tile/tiling.hpp"

// What the models of a tiling's cost share. Their unit is the time of one addition on one of the device's
// units.
namespace separatrix::plan {

inline constexpr std::int64_t longest_tile_kernel = 20'000;

class CostModel {
 public:
  CostModel(const StepMap& map, const Stencil& stencil, const Target& target);

  double cost_by_stages() const;

 protected:
  std::int64_t radius(std::size_t axis) const { return stencil_.before.at(axis) + stencil_.after.at(axis); }
  int axes() const { return radius(0) > 0 ? 3 : radius(1) > 0 ? 2 : 1; }
  /// The depths that are worth trying for a tile whose kernel has a loop over steps.
  std::vector<std::int64_t> depths() const;
  /// How many cover an axis, or the grid. That is 0 if a tile is all halo.
  std::int64_t tiles_along(const Tiling& tiling, std::size_t axis) const;
  double count_tiles(const Tiling& tiling) const;
  /// To load one tile and to store it.
  double traffic(const Tiling& tiling) const;
  /// Adds the quickest of the candidates, if any fits.
  static void add_best(const std::vector<Tiling>& candidates, std::vector<Tiling>& list);

  const Stencil& stencil() const { return stencil_; }
  const Target& target() const { return target_; }
  double launch() const { return target_.kind == Target::Kind::Gpu ? 5e5 : 1e5; }

 private:
  const Stencil& stencil_;
  const Target& target_;
  double bytes_in_ = 0;
  double bytes_out_ = 0;
};

std::vector<Tiling> cpu_tilings(const StepMap& map, const Stencil& stencil, const Target& target);
std::vector<Tiling> gpu_tilings(const StepMap& map, const Stencil& stencil, const Target& target);

}  // namespace separatrix::plan
