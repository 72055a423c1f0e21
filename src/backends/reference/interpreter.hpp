#pragma once

#include <span>
#include <vector>

#include "device/backend.hpp"
#include "ir/evaluate.hpp"

namespace separatrix::backends::reference {

/// Runs a graph of primitives, one index at a time, exactly as it is written.
class Interpreter : public device::Program {
 public:
  explicit Interpreter(ir::Graph graph);

  void launch(const device::Launch& launch) override;

  /// For a graph that is a function.
  std::vector<ir::Bits> call(std::span<const ir::Bits> inputs) const;

 private:
  struct Frame {
    std::vector<ir::Bits> values;
    std::span<const device::Handle> buffers;
    std::vector<ir::Bits> updates;
    std::int64_t index = 0;
  };

  Frame make_frame(std::span<const ir::Bits> inputs, std::span<const device::Handle> buffers) const;
  void run_at(std::int64_t index, Frame& frame) const;
  /// Returns false if a While ended the body early.
  bool run_body(const ir::Region& region, Frame& frame) const;
  void run_region(const ir::Region& region, Frame& frame) const;

  ir::Graph graph_;
  std::vector<ir::Evaluator> evaluators_;
  std::vector<ir::Id> positions_;
  std::vector<std::unique_ptr<Interpreter>> callees_;
  std::vector<std::unique_ptr<Interpreter>> routines_;
};

}  // namespace separatrix::backends::reference
