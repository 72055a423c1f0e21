#pragma once

#include <optional>

#include "exec/steps.hpp"
#include "plan/tile/tiling.hpp"

namespace separatrix::exec {

/// The tilings that are worth trying, the quickest first.
std::vector<plan::Tiling> tilings_for(const Context& context, const plan::StepMap& map,
                                      const plan::Stencil& stencil, bool includes_slow = false);

/// Applies a stencil in tiles.
class TiledSteps : public Steps {
 public:
  /// With the first tiling that the device can launch. Null if there is none.
  static std::unique_ptr<TiledSteps> make(Context& context, const plan::StepMap& map,
                                          const plan::Stencil& stencil,
                                          const std::vector<plan::Tiling>& tilings,
                                          const std::optional<plan::Share>& share = {});
  TiledSteps(Context& context, const plan::StepMap& map, std::size_t size, std::int64_t depth,
             plan::TileKernel tiles, std::shared_ptr<const device::Kernel> kernel);

  std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                               std::int64_t first_step, std::int64_t count) override;
  std::int64_t depth() const override { return depth_; }

  /// For one launch, of `depth` steps at most. The first buffers are new, and receive the outputs.
  Arguments prepare(const std::vector<Operand>& inputs, std::int64_t first_step, std::int64_t count) const;
  /// Runs the tiles at the ends of a share, or the rest, or both.
  void launch(const Arguments& arguments, bool ends, bool middle) const;

 private:
  Context& context_;
  std::size_t fields_;
  std::size_t size_;
  std::int64_t depth_;
  std::vector<std::size_t> output_bytes_;
  std::size_t bytes_a_cell_ = 0;
  plan::TileKernel tiles_;
  std::shared_ptr<const device::Kernel> kernel_;
};

}  // namespace separatrix::exec
