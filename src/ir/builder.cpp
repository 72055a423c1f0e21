#include "ir/builder.hpp"

#include <algorithm>

namespace separatrix::ir {
namespace {

Type result_type(const Operation& operation, std::span<const Value> operands, std::optional<Type> stated) {
  ensure(static_cast<int>(operands.size()) == operation.arity, "wrong count of operands");
  const Type type = operands.back().type();
  const bool is_choice = operation.signature == Signature::Choice;
  for (const Value operand : operands.subspan(is_choice ? 1 : 0)) {
    ensure(operand.type() == type, "operand types differ");
  }
  const auto giving = [](Type result, bool allowed) {
    ensure(allowed, "an operation does not take this type");
    return result;
  };
  switch (operation.signature) {
    case Signature::Number: return giving(type, size_of(type) > 1);
    case Signature::Float: return giving(type, is_float(type));
    case Signature::Integer: return giving(type, is_integer(type) && type != Type::U8);
    case Signature::Logic: return giving(type, !is_float(type) && type != Type::U8);
    case Signature::Comparison: return giving(Type::Bool, type != Type::Bool);
    case Signature::Choice: return giving(type, operands[0].type() == Type::Bool);
    case Signature::Conversion: {
      const Type target = stated.value();
      const bool numbers = type != Type::Bool && target != Type::Bool;
      return giving(target, operation.op == Op::Convert || operation.op == Op::Keep ||
                                operation.op == Op::Unlocated ||
                                (numbers && (operation.op == Op::Cast || size_of(type) == size_of(target))));
    }
    case Signature::Fragments: return giving(type, type == Type::F64);
    case Signature::Special: break;
  }
  internal_error("not a pure operation");
}

bool is_position(Value value, const Buffer& buffer) {
  const bool is_narrow = value.type() == Type::I32 || value.type() == Type::U32;
  return value.type() == Type::I64 || (is_narrow && buffer.is_local());
}

}  // namespace

std::size_t Builder::NodeHash::operator()(const Node& node) const {
  Bits hash = node.payload ^ (static_cast<Bits>(node.op) << 8 | static_cast<Bits>(node.type)) << 40;
  for (const Id slot : node.slots) hash = (hash ^ hash >> 29 ^ slot) * 0x9e3779b97f4a7c15;
  return hash;
}

bool Builder::SameOperation::operator()(const Node& a, const Node& b) const {
  return a.op == b.op && a.type == b.type && a.slots == b.slots && a.payload == b.payload;
}

Graph Builder::finish(std::span<const Value> outputs) {
  ensure(open_.size() == 1, "a region is still open");
  for (const Value output : outputs) {
    ensure(output.node().region == root_region, "an output lies inside a region");
    graph_.outputs.push_back(output.id());
  }
  return std::move(graph_);
}

Value Builder::bits(Type type, Bits bits) { return intern(make_node(Op::Constant, type, {}, bits)); }

Value Builder::input(Type type) {
  graph_.inputs.push_back(type);
  return intern(make_node(Op::Input, type, {}, graph_.inputs.size() - 1));
}

Value Builder::index(Position position) {
  const Type type = position == Position::Thread ? Type::I32 : Type::I64;
  return intern(make_node(Op::Index, type, {}, static_cast<Bits>(position)));
}

BufferId Builder::buffer(const Buffer& buffer) {
  ensure(buffer.type != Type::Bool, "buffers hold numbers");
  graph_.buffers.push_back(buffer);
  return static_cast<BufferId>(graph_.buffers.size() - 1);
}

Value Builder::apply(Op op, std::span<const Value> operands, std::optional<Type> result) {
  return intern(make_node(op, result_type(describe(op), operands, result), operands));
}

Value Builder::non_local(Op op, std::span<const Value> operands, NonLocalAccess access) {
  ensure(operands[0].node().region == root_region, "a non-local access's subject lies inside a region");
  const bool gives_position = op == Op::Reduce && access.fold >= Fold::ArgMin;
  return intern(make_node(op, gives_position ? Type::I64 : operands[0].type(), operands, access.payload()));
}

Value Builder::load(BufferId buffer, Value position) {
  const Buffer source = graph_.buffers.at(buffer);
  ensure(is_position(position, source), "a bad load");
  const Node node = make_node(Op::Load, source.type, std::array{position}, buffer);
  return source.writable ? append(node, open_.back()) : intern(node);
}

void Builder::prefetch(BufferId buffer, Value position) {
  ensure(position.type() == Type::I64 && !graph_.buffers.at(buffer).is_local(), "a bad prefetch");
  append(make_node(Op::Prefetch, Type::Bool, std::array{position}, buffer), open_.back());
}

void Builder::barrier(Scope scope) {
  append(make_node(Op::Barrier, Type::Bool, {}, static_cast<Bits>(scope)), open_.back());
}

void Builder::write(Op op, BufferId buffer, Value position, Value value) {
  const Buffer target = graph_.buffers.at(buffer);
  ensure(is_position(position, target) && target.writable && target.type == value.type(), "a bad store");
  ensure(op == Op::Store || target.type == (op == Op::AtomicMin ? Type::I32 : Type::U32), "a bad atomic");
  append(make_node(op, target.type, std::array{position, value}, buffer), open_.back());
}

Value Builder::claim(BufferId buffer, Value position) {
  const Buffer target = graph_.buffers.at(buffer);
  ensure(position.constant() && target.writable && target.type == Type::I32, "a bad claim");
  return append(make_node(Op::Claim, Type::I32, std::array{position}, buffer), open_.back());
}

Value Builder::is_sparse() { return append(make_node(Op::IsSparse, Type::Bool, {}), open_.back()); }

void Builder::run(const std::shared_ptr<const Graph>& routine, std::span<const Value> arguments) {
  ensure(routine->inputs == std::vector(3, Type::I64) && arguments.size() == 3 && routine->routines.empty(),
         "a bad routine");
  append(make_node(Op::Run, Type::Bool, arguments, list_once(graph_.routines, routine)), open_.back());
}

Value Builder::group_min(Value value) {
  ensure(is_signed_integer(value.type()), "group_min takes signed integers");
  return append(make_node(Op::GroupMin, value.type(), std::array{value}), open_.back());
}

Value Builder::call(const std::shared_ptr<const Graph>& callee, Value argument) {
  ensure(callee->inputs == std::vector{argument.type()} && callee->outputs.size() == 1 &&
             callee->callees.empty(),
         "a bad callee");
  const Bits slot = list_once(graph_.callees, callee);
  const Type type = (*callee)[callee->outputs[0]].type;
  return append(make_node(Op::Call, type, std::array{argument}, slot), open_.back());
}

Values Builder::loop(Values initial, const std::function<Value(const Values&)>& condition,
                     const std::function<Values(const Values&)>& body) {
  initial = open_region(true, initial);
  const Value proceed = condition(initial);
  ensure(proceed.type() == Type::Bool, "conditions are bool");
  append(make_node(Op::While, Type::Bool, std::array{proceed}), open_.back());
  graph_.regions[open_.back()].condition = proceed.id();
  return close_region(body(initial));
}

Values Builder::repeat(Value count, Values initial, const std::function<Values(Value, const Values&)>& body) {
  initial.push_back(constant(count.type(), 0));
  Values results = loop(
      initial,
      [&](const Values& now) {
        return apply(Op::Less, {now.back(), count});
      },
      [&](const Values& now) {
        Values next = body(now.back(), {now.begin(), now.end() - 1});
        next.push_back(apply(Op::Add, {now.back(), constant(count.type(), 1)}));
        return next;
      });
  results.pop_back();
  return results;
}

void Builder::for_each(Value count, const std::function<void(Value)>& body) {
  repeat(count, {}, [&](Value k, const Values&) {
    body(k);
    return Values{};
  });
}

Values Builder::branch(Value condition, Values otherwise, const std::function<Values()>& body) {
  ensure(condition.type() == Type::Bool && depth_of(condition.node().region), "a bad condition");
  otherwise = open_region(false, otherwise);
  graph_.regions[open_.back()].condition = condition.id();
  return close_region(body());
}

void Builder::when(Value condition, const std::function<void()>& body) {
  branch(condition, {}, [&] {
    body();
    return Values{};
  });
}

Values Builder::open_region(bool is_loop, const Values& initial) {
  if (open_.size() > max_nesting) refuse("loops and branches nest more than {} deep", max_nesting);
  const auto region = static_cast<RegionId>(graph_.regions.size());
  graph_.regions.push_back({open_.back(), is_loop});
  Values carries;
  for (const Value value : initial) {
    carries.push_back(add(make_node(Op::Carry, value.type(), std::array{value}, carries.size()), region));
    graph_.regions[region].carries.push_back(carries.back().id());
  }
  open_.push_back(region);
  return carries;
}

Values Builder::close_region(const Values& updates) {
  const RegionId id = open_.back();
  Region& region = graph_.regions[id];
  ensure(updates.size() == region.carries.size(), "a region must update each carry");
  std::vector<Node> results;
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const Value carry(*this, region.carries[i]);
    ensure(updates[i].type() == carry.type() && depth_of(updates[i].node().region), "a bad update");
    region.updates.push_back(updates[i].id());
    results.push_back(make_node(Op::Result, carry.type(), std::array{carry}));
  }
  open_.pop_back();
  // The Control node is appended last, so that it follows whatever was hoisted out of the region.
  append(make_node(Op::Control, Type::Bool, {}, id), open_.back());
  Values values;
  for (const Node& result : results) values.push_back(append(result, open_.back()));
  return values;
}

Node Builder::make_node(Op op, Type type, std::span<const Value> operands, Bits payload) const {
  Node node{.op = op, .type = type, .payload = payload};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    ensure(&operands[i].builder() == this && depth_of(operands[i].node().region),
           "an operand is out of scope");
    node.slots[i] = operands[i].id();
  }
  return node;
}

// Empty if the region has closed, so that its values are out of scope.
std::optional<std::size_t> Builder::depth_of(RegionId region) const {
  const auto found = std::find(open_.begin(), open_.end(), region);
  if (found == open_.end()) return std::nullopt;
  return found - open_.begin();
}

// The region for a pure node: outside every loop that does not change its operands. It otherwise stays inside
// branches, which may be rarely taken.
RegionId Builder::hoisting_target(const Node& node) const {
  std::size_t depth = 0;
  for (const Id operand : node.operands()) depth = std::max(depth, *depth_of(graph_[operand].region));
  while (depth + 1 < open_.size() && !graph_.regions[open_[depth + 1]].is_loop) ++depth;
  return open_[depth];
}

Value Builder::add(Node node, RegionId region) {
  node.region = region;
  graph_.nodes.push_back(node);
  return {*this, static_cast<Id>(graph_.nodes.size() - 1)};
}

Value Builder::append(const Node& node, RegionId region) {
  const Value value = add(node, region);
  graph_.regions[region].body.push_back(value.id());
  return value;
}

// Reuses an equal node that is still in scope, or else adds this one.
Value Builder::intern(const Node& node) {
  Id& id = interned_.try_emplace(node, no_id).first->second;
  if (id != no_id && depth_of(graph_[id].region)) return {*this, id};
  if (node.operands().empty()) {
    id = add(node, root_region).id();
  } else {
    // A load is not hoisted, since a loop that does not run may be what keeps it in range.
    id = append(node, is_pure(node.op) ? hoisting_target(node) : open_.back()).id();
  }
  return {*this, id};
}

}  // namespace separatrix::ir
