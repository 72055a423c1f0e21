#pragma once

#include <optional>
#include <separatrix/shape.hpp>
#include <span>

#include "ir/builder.hpp"
#include "plan/step_map.hpp"

// Tiles need a step whose only non-local accesses are short shifts, and look-ups in tables. Many steps are
// stencils without being written as one, and the passes in this folder bring them to that form:
//   views.hpp     turns slices, pads, concatenations and assignments to slices into shifts
//   hoisting.hpp  takes out what is the same in every step, and the reductions that start a step
// stencil_form.hpp runs them in order. They come after FMAs are formed, and only move values about, so they
// change no bit.
namespace separatrix::plan {

/// A step, with what the host knows when it is about to run.
struct KnownStep {
  StepMap map;
  /// One for each domain.
  std::vector<Shape> shapes;
  /// For each input, a scalar's bits.
  std::vector<ir::Bits> values;
  /// The inputs from this one on never change.
  std::size_t first_constant;
};

/// What to pass for an input of a rewritten step.
struct InputOrigin {
  /// One of the old step's inputs or, counting on from those, one of the prologue's outputs.
  std::optional<Slot> slot;
  /// Without a slot, a scalar's bits. With one, how far into its array this one starts.
  ir::Bits value = 0;
};

struct RewrittenStep {
  StepMap map;
  /// One for each input.
  std::vector<InputOrigin> origins;
  std::size_t first_constant;
  /// A function of the old step's inputs, which must run first. It may have no outputs.
  ArrayGraph prologue = {};
  /// How many consecutive outputs, laid end to end, make one of the old step's.
  std::size_t parts = 1;
};

/// What the passes need to know of a node.
struct NodeFacts {
  ir::DomainId domain = ir::uniform_domain;
  /// It has the same value in every step.
  bool is_constant = false;
};

std::vector<NodeFacts> facts_of_nodes(const KnownStep& step);

/// Collects the inputs of a RewrittenStep, while its function is written.
class StepWriter {
 public:
  explicit StepWriter(const KnownStep& old) : old_(old) {}

  ir::Builder& builder() { return builder_; }
  const std::vector<InputOrigin>& origins() const { return origins_; }
  const Source& source_of(ir::Value input) const { return sources_[input.node().payload]; }

  ir::Value input(ir::Type type, Source source, InputOrigin origin);
  /// Adds one of the old step's inputs as it is.
  ir::Value same_input(std::size_t position);
  /// An i64 that depends on the shapes. It is an argument, so that other shapes need no other kernel.
  ir::Value number(std::int64_t value);
  /// The position, or else the last of an array's `size` elements if it is out of range.
  ir::Value within(ir::Value position, std::size_t size);

  RewrittenStep finish(const ir::Values& outputs, ir::DomainId domain);

 private:
  const KnownStep& old_;
  ir::Builder builder_{old_.map.graph.function.name};
  std::vector<Source> sources_;
  std::vector<InputOrigin> origins_;
  std::unordered_map<std::int64_t, ir::Value> numbers_;
};

}  // namespace separatrix::plan
