// Lists terms in order of evaluation.
#include "array/trace.hpp"

#include <algorithm>
#include <unordered_map>

namespace separatrix::array {
namespace {

using detail::TermNode;
using Kind = TermNode::Kind;
using Step = Trace::Step;
using StepId = std::uint32_t;

// Past this, compilers take many minutes.
constexpr std::size_t most_operations = 100'000;

class Walker {
 public:
  Walker(std::vector<Step>& steps, std::vector<Leaf>& leaves) : steps_(steps), leaves_(leaves) {
    constexpr std::size_t typical = 16;
    steps_.reserve(typical);
    leaves_.reserve(typical);
    frames_.reserve(typical);
    finished_.reserve(typical);
  }

  void add_placeholder(const TermNode& term) { known_[&term] = add_input(term); }

  void add_output(const Term& root) {
    enter(root, true);
    while (!frames_.empty()) {
      Frame& frame = frames_.back();
      const TermNode& term = *frame.term;
      if (!term.parts.empty()) mark_region(frame);
      if (frame.next_child < term.children().size()) {
        enter(term.children()[frame.next_child++], frame.is_private);
      } else {
        leave();
      }
    }
    add({.kind = Step::Kind::Output, .operands = {pop()}});
  }

 private:
  struct Frame {
    const TermNode* term;
    /// It may be met again.
    bool is_shared;
    /// Nothing but the outputs can reach it.
    bool is_private;
    std::size_t next_child = 0;
    std::size_t scope_start = 0;
  };

  StepId add(const Step& step) {
    if (steps_.size() > most_operations) {
      refuse("the expression has more than {} operations, which is the limit", most_operations);
    }
    steps_.push_back(step);
    return static_cast<StepId>(steps_.size() - 1);
  }

  StepId add_input(const TermNode& term) {
    return add({.kind = Step::Kind::Input, .type = term.type, .payload = static_cast<ir::Bits>(term.kind)});
  }

  StepId pop() {
    const StepId last = finished_.back();
    finished_.pop_back();
    return last;
  }

  void enter(const Term& term, bool parent_is_private) {
    const bool is_shared = term.use_count() > 1;
    if (const auto found = is_shared ? known_.find(term.get()) : known_.end(); found != known_.end()) {
      finished_.push_back(found->second);
    } else {
      frames_.push_back({term.get(), is_shared, parent_is_private && !is_shared});
    }
  }

  void remember(const TermNode& term, StepId step) {
    known_[&term] = step;
    // Leaves are inputs, which every region can see.
    if (steps_[step].kind != Step::Kind::Input) scoped_.push_back(&term);
  }

  void leave() {
    const Frame frame = frames_.back();
    frames_.pop_back();
    finished_.push_back(step_for(frame));
    if (frame.is_shared) remember(*frame.term, finished_.back());
  }

  StepId step_for(const Frame& frame) {
    const TermNode& term = *frame.term;
    switch (term.kind) {
      case Kind::Literal: return add({.kind = Step::Kind::Literal, .type = term.type, .payload = term.bits});
      case Kind::Result: return add({.kind = Step::Kind::Result, .operands = {pop()}, .payload = term.bits});
      case Kind::Scalar:
      case Kind::Index:
      case Kind::Array: return add_leaf(frame);
      case Kind::Loop:
      case Kind::Branch: return close_region(frame);
      case Kind::Placeholder:
        refuse("a state, a time or a loop's value was used outside the call that it was given to");
      case Kind::Operation: break;
    }
    Step step{Step::Kind::Operation, term.type, term.op};
    for (std::size_t i = term.arity; i-- > 0;) step.operands.at(i) = pop();
    return add(step);
  }

  // An array that is read in several places is loaded once. Looking only so far keeps a long sum linear.
  StepId add_leaf(const Frame& frame) {
    constexpr std::size_t searched = 64;
    const TermNode& term = *frame.term;
    const int references = frame.is_private ? 1 : 0;
    for (std::size_t i = 0; term.kind == Kind::Array && i < std::min(leaves_.size(), searched); ++i) {
      const Storage& other = leaves_[i].term->storage;
      if (other.allocation != term.storage.allocation || other.offset != term.storage.offset) continue;
      leaves_[i].private_references += references;
      return leaf_steps_.at(i);
    }
    if (leaves_.size() < searched) leaf_steps_.at(leaves_.size()) = static_cast<StepId>(steps_.size());
    leaves_.push_back({&term, references});
    return add_input(term);
  }

  // Called before each part of a loop or a branch, to add the steps that stand between the parts.
  void mark_region(Frame& frame) {
    const TermNode& term = *frame.term;
    const std::size_t count = term.bits;
    const bool is_loop = term.kind == Kind::Loop;
    if (frame.next_child == (is_loop ? count : count + 1)) {
      frame.scope_start = scoped_.size();
      add({.kind = is_loop ? Step::Kind::Loop : Step::Kind::Branch,
           .operands = {is_loop ? 0 : pop()},
           .payload = count});
      for (std::size_t i = 0; i < count; ++i) {
        const StepId carry =
            add({.kind = Step::Kind::Carry, .operands = {finished_[finished_.size() - count + i]}});
        if (is_loop) remember(*term.parts[frame.next_child++], carry);
      }
      finished_.resize(finished_.size() - count);
    } else if (is_loop && frame.next_child == 2 * count + 1) {
      add({.kind = Step::Kind::While, .operands = {pop()}});
    }
  }

  StepId close_region(const Frame& frame) {
    const std::size_t first = finished_.size() - frame.term->bits;
    for (std::size_t i = first; i < finished_.size(); ++i)
      add({.kind = Step::Kind::Update, .operands = {finished_[i]}});
    finished_.resize(first);
    // What was computed inside is gone, and must be listed again if it is needed later.
    for (; scoped_.size() > frame.scope_start; scoped_.pop_back()) known_.erase(scoped_.back());
    return add({.kind = Step::Kind::End});
  }

  std::vector<Step>& steps_;
  std::vector<Leaf>& leaves_;
  std::vector<Frame> frames_;
  /// The steps of the children that have been walked, for each frame in turn.
  std::vector<StepId> finished_;
  std::array<StepId, 64> leaf_steps_{};
  std::unordered_map<const TermNode*, StepId> known_;
  std::vector<const TermNode*> scoped_;
};

}  // namespace

Trace::Trace(std::span<const Term> outputs, std::span<const Term> placeholders) {
  Walker walker(steps_, leaves_);
  for (const Term& placeholder : placeholders) walker.add_placeholder(*placeholder);
  for (const Term& output : outputs) walker.add_output(output);
}

std::string_view Trace::key() const {
  static_assert(std::has_unique_object_representations_v<Step>);
  return {reinterpret_cast<const char*>(steps_.data()), steps_.size() * sizeof(Step)};
}

}  // namespace separatrix::array
