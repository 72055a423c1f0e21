#include "codegen/printer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

namespace separatrix::codegen {
namespace {

using namespace ir;

template <class T>
std::string float_literal(T value, Type type) {
  const char* suffix = type == Type::F32 ? "f" : "";
  if (!std::isfinite(value)) return fmt::format("as_{}({:#x}u)", name_of(type), to_bits(value));
  const T magnitude = std::abs(value);
  const bool is_short_in_decimal = magnitude < 1e6 && magnitude * 2 == std::floor(magnitude * 2);
  std::string digits = fmt::format("{:.1f}{}", magnitude, suffix);
  if (!is_short_in_decimal) {
    // Hexadecimal leaves the compiler nothing to round. {fmt}'s hexadecimal would follow the locale.
    std::array<char, 32> hex{};
    std::to_chars(hex.data(), hex.data() + hex.size(), static_cast<double>(magnitude),
                  std::chars_format::hex);
    digits = fmt::format("0x{}{} /* {} */", hex.data(), suffix, magnitude);
  }
  return std::signbit(value) ? "(-" + digits + ')' : digits;
}

std::string literal(Type type, Bits bits) {
  if (type == Type::F64) return float_literal(from_bits<double>(bits), type);
  if (type == Type::F32) return float_literal(from_bits<float>(bits), type);
  if (type == Type::Bool) return bits != 0 ? "true" : "false";
  const double value = decode(type, bits);
  if (std::abs(value) < 1e9) return fmt::format("({}){:.0f}", name_of(type), value);
  return fmt::format("({}){:#x}u", name_of(type), bits);
}

std::set<std::size_t> buffers_used(const Graph& routine) {
  std::set<std::size_t> used;
  for (const Node& node : routine.nodes) {
    if (node.op == Op::Load || writes_memory(node.op)) used.insert(node.payload);
  }
  return used;
}

bool divides_doubles(const Node& node) { return node.op == Op::Divide && node.type == Type::F64; }

// A GPU divides in some twenty instructions. A cardiac cell's rates have hundreds of divisions, whose copies
// would overflow the instruction cache, and take seconds to compile.
bool has_many_divisions(const Graph& routine) {
  constexpr std::ptrdiff_t many = 100;
  return !shares_members(routine) && std::ranges::count_if(routine.nodes, divides_doubles) > many;
}

std::string_view infix(Op op) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Subtract: return "-";
    case Op::Multiply: return "*";
    case Op::Divide: return "/";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    case Op::Equal: return "==";
    case Op::NotEqual: return "!=";
    default: internal_error("an operation was not lowered");
  }
}

}  // namespace

std::vector<bool> regions_with_member_barriers(const Graph& graph) {
  std::vector<bool> has_barrier(graph.regions.size());
  for (const Node& node : graph.nodes) {
    const bool waits = node.op == Op::Run
                           ? shares_members(*graph.routines[node.payload])
                           : node.op == Op::Barrier && static_cast<Scope>(node.payload) == Scope::Member;
    if (!waits) continue;
    for (RegionId region = node.region; !has_barrier[region]; region = graph.regions[region].parent)
      has_barrier[region] = true;
  }
  return has_barrier;
}

std::string Printer::statements(int indent) {
  indent_ = indent;
  print_body(root_region);
  for (const Id output : graph_.outputs) line("return {};", name(output, 0));
  return std::move(text_);
}

std::string Printer::type_name(Id id) const {
  return std::string(graph_[id].op == Op::TensorFactors ? "double2" : name_of(graph_[id].type));
}

std::string Printer::name(Id id, int /*copy*/) const {
  const Node& node = graph_[id];
  if (node.op == Op::Constant) return literal(node.type, node.payload);
  if (node.op == Op::Input) return fmt::format("input{}", node.payload);
  if (node.op == Op::Index) return std::string(name_of(static_cast<Position>(node.payload)));
  return fmt::format("v{}", id);
}

std::vector<std::string> Printer::operands(Id id, int copy) const {
  std::vector<std::string> texts;
  for (const Id operand : graph_[id].operands()) texts.push_back(operand_for(id, operand, copy));
  return texts;
}

std::string Printer::arithmetic(const Node& node, const std::vector<std::string>& args,
                                std::string_view suffix) const {
  const std::string type = fmt::format("{}{}", name_of(node.type), suffix);
  // The IR's integers wrap round, but signed overflow is undefined in C. So signed arithmetic is done
  // unsigned.
  const std::string as_unsigned = fmt::format("({}{})", name_of(unsigned_like(node.type)), suffix);
  const bool is_signed = is_signed_integer(node.type);
  switch (node.op) {
    case Op::Negate: return is_signed ? fmt::format("({})-{}{}", type, as_unsigned, args[0]) : '-' + args[0];
    case Op::Not: return (node.type == Type::Bool && suffix.empty() ? '!' : '~') + args[0];
    case Op::CountBits:
      if (suffix.empty()) return fmt::format("({})count_bits({}{})", type, as_unsigned, args[0]);
      return fmt::format("BY_LANE({}, count_bits(({}{})[lane]))", name_of(node.type), as_unsigned, args[0]);
    case Op::Abs:
    case Op::Sqrt:
    case Op::Floor:
    case Op::Fma: {
      const std::string_view function = node.op == Op::Abs ? "fabs" : describe(node.op).name;
      return fmt::format("{}{}({})", function, suffix.empty() ? "" : '_' + type, fmt::join(args, ", "));
    }
    case Op::ShiftLeft:
    case Op::ShiftRight: {
      const Node& count = graph_[node.slots[1]];
      const auto mask = static_cast<Bits>(bit_width(node.type) - 1);
      const std::string by = count.op == Op::Constant ? fmt::to_string(count.payload & mask)
                                                      : fmt::format("({} & {})", args[1], mask);
      if (node.op == Op::ShiftRight) return fmt::format("{} >> {}", args[0], by);
      return is_signed ? fmt::format("({})({}{} << {})", type, as_unsigned, args[0], by)
                       : fmt::format("{} << {}", args[0], by);
    }
    default:
      if (is_signed && describe(node.op).signature == Signature::Number && node.op != Op::Divide) {
        return fmt::format("({0})({1}{2} {3} {1}{4})", type, as_unsigned, args[0], infix(node.op), args[1]);
      }
      return fmt::format("{} {} {}", args[0], infix(node.op), args[1]);
  }
}

std::string Printer::routine_call(const Node& node, const std::vector<std::string>& args,
                                  std::string_view more) const {
  const Graph& routine = *graph_.routines[node.payload];
  std::string text = routine.name + '(';
  for (const std::size_t buffer : buffers_used(routine)) text += fmt::format("buffer{}, ", buffer);
  return text + fmt::format("{}, index{})", fmt::join(args, ", "), more);
}

std::string Printer::routine_statements(bool calls_division) {
  keeps_loops_rolled_ = true;
  calls_division_ = calls_division;
  return statements(1);
}

std::string Printer::expression(Id id, int copy) const {
  const Node& node = graph_[id];
  const std::vector<std::string> args = operands(id, copy);
  if (node.op == Op::Barrier)
    return std::array{"team_barrier()", "warp_barrier()", "member_barrier()"}.at(node.payload);
  if (calls_division_ && divides_doubles(node)) return fmt::format("divide_f64({})", fmt::join(args, ", "));
  if (node.op == Op::IsSparse) return "is_sparse()";
  if (is_approximate(node.op)) return fmt::format("{}({})", describe(node.op).name, fmt::join(args, ", "));
  const Type from = graph_[node.slots[0]].type;
  switch (node.op) {
    case Op::Result:
    case Op::GroupMin: return args[0];
    case Op::Call: return fmt::format("{}({})", graph_.callees[node.payload]->name, args[0]);
    case Op::Load:
      if (graph_.buffers[node.payload].is_streamed)
        return fmt::format("load_once(buffer{} + {})", node.payload, args[0]);
      return fmt::format("buffer{}[{}]", node.payload, args[0]);
    case Op::Prefetch: return fmt::format("load_soon(buffer{} + {})", node.payload, args[0]);
    case Op::Store: return fmt::format("buffer{}[{}] = {}", node.payload, args[0], args[1]);
    case Op::AtomicMin:
    case Op::AtomicAdd:
      return fmt::format("{}(buffer{} + {}, {})", describe(node.op).name, node.payload, args[0], args[1]);
    case Op::Claim: return fmt::format("atomic_add(buffer{} + {}, 1)", node.payload, args[0]);
    case Op::Run: return routine_call(node, args, "");
    case Op::TensorFactors: return fmt::format("{{{}}}", fmt::join(args, ", "));
    // The compiler merges the two calls.
    case Op::TensorFmaEven: return fmt::format("tensor_fma({}).x", fmt::join(args, ", "));
    case Op::TensorFmaOdd: return fmt::format("tensor_fma({}).y", fmt::join(args, ", "));
    case Op::Select: return fmt::format("{} ? {} : {}", args[0], args[1], args[2]);
    case Op::Bitcast:
      if (is_float(node.type) && !is_float(from))
        return fmt::format("as_{}({})", name_of(node.type), args[0]);
      if (is_float(from) && !is_float(node.type)) {
        return fmt::format("({})bits_{}({})", name_of(node.type), name_of(from), args[0]);
      }
      [[fallthrough]];
    case Op::Cast: return fmt::format("({}){}", name_of(node.type), args[0]);
    default: return arithmetic(node, args, "");
  }
}

void Printer::open_region(RegionId region) {
  if (graph_.regions[region].is_loop) {
    if (keeps_loops_rolled_) line("#pragma unroll 1");
    line("for (;;) {{");
  } else {
    line("if ({}) {{", condition_of(region));
  }
}

void Printer::print_loop_test(RegionId loop) { line("if (!{}) break;", condition_of(loop)); }

std::string Printer::condition_of(RegionId region) const {
  const std::string condition = name(graph_.regions[region].condition, 0);
  return taken_together_[region] ? fmt::format("alike({})", condition) : condition;
}

std::string Printer::updated(Id /*carry*/, std::string next, int /*copy*/) const { return next; }

std::string Printer::any_of(std::span<const Id> conditions) const {
  std::vector<std::string> names;
  for (const Id condition : conditions) names.push_back(name(condition, 0));
  return fmt::to_string(fmt::join(names, " | "));
}

void Printer::print_body(RegionId region) {
  const std::vector<Id>& body = graph_.regions[region].body;
  const auto is_branch = [&](Id id) {
    return graph_[id].op == Op::Control && !graph_.region_run_by(graph_[id]).is_loop &&
           !graph_.region_run_by(graph_[id]).carries.empty() && !taken_together_[graph_[id].payload];
  };
  for (auto next = body.begin(); next != body.end();) {
    const auto end_of_branches = std::find_if_not(next, body.end(), is_branch);
    if (end_of_branches - next > 1 && !has_vectors()) {
      print_branches({next, end_of_branches});
      next = end_of_branches;
      continue;
    }
    const auto end_of_arithmetic =
        std::find_if_not(next, body.end(), [&](Id id) { return is_pure(graph_[id].op); });
    if (end_of_arithmetic != next) {
      print_arithmetic({next, end_of_arithmetic});
      next = end_of_arithmetic;
      continue;
    }
    const Id id = *next++;
    const Node& node = graph_[id];
    if (node.op == Op::Control) {
      declare_carries(graph_.region_run_by(node));
      print_region(static_cast<RegionId>(node.payload));
    } else if (node.op == Op::While) {
      print_loop_test(region);
    } else {
      for (int copy = 0; copy < copies(id); ++copy) print_statement(id, copy);
    }
  }
}

void Printer::print_statement(Id id, int copy) {
  const std::string target = fmt::format("const {} {} = ", type_name(id), name(id, copy));
  line("{}{};", gives_value(graph_[id].op) ? target : "", expression(id, copy));
}

void Printer::print_arithmetic(std::span<const Id> run) {
  const auto print_each_copy = [&](std::span<const Id> nodes) {
    int most_copies = 1;
    for (const Id id : nodes) most_copies = std::max(most_copies, copies(id));
    for (int copy = 0; copy < most_copies; ++copy) {
      for (const Id id : nodes) {
        if (copy < copies(id)) print_statement(id, copy);
      }
    }
  };
  if (keeps_copies_apart(run)) return print_each_copy(run);
  for (std::size_t i = 0; i < run.size(); ++i) print_each_copy(run.subspan(i, 1));
}

// Consecutive branches, typically the rare cases of elementary functions, go under one common test. Otherwise
// a compiler would sink the usual case of each down to its own branch, and the usual cases could no longer
// overlap.
void Printer::print_branches(std::span<const Id> controls) {
  std::vector<Id> conditions;
  for (const Id control : controls) {
    declare_carries(graph_.region_run_by(graph_[control]));
    conditions.push_back(graph_.region_run_by(graph_[control]).condition);
  }
  line("if ({}) {{", any_of(conditions));
  ++indent_;
  for (const Id control : controls) print_region(static_cast<RegionId>(graph_[control].payload));
  --indent_;
  line("}}");
}

void Printer::declare_carries(const Region& region) {
  for (const Id carry : region.carries) {
    for (int copy = 0; copy < copies(carry); ++copy) {
      line("{} {} = {};", type_name(carry), name(carry, copy),
           operand_for(carry, graph_[carry].slots[0], copy));
    }
  }
}

void Printer::print_region(RegionId id) {
  const Region& region = graph_.regions[id];
  open_region(id);
  ++indent_;
  print_body(id);
  print_updates(region);
  --indent_;
  line("}}");
}

void Printer::print_updates(const Region& region) {
  std::vector<std::string> assignments;
  for (const Id carry : region.carries) {
    const Id update = graph_.update_of(carry);
    if (update == carry) continue;
    // All carries change at once, so one that takes another's value needs a copy of it.
    const bool takes_a_carry = std::count(region.carries.begin(), region.carries.end(), update) > 0;
    for (int copy = 0; copy < copies(carry); ++copy) {
      std::string next = operand_for(carry, update, copy);
      if (takes_a_carry) {
        line("const {} next_{} = {};", type_name(carry), name(carry, copy), next);
        next = "next_" + name(carry, copy);
      }
      assignments.push_back(fmt::format("{} = {};", name(carry, copy), updated(carry, next, copy)));
    }
  }
  for (const std::string& assignment : assignments) line("{}", assignment);
}

std::string callee_definitions(const Graph& kernel, std::string_view qualifiers) {
  std::string text;
  for (const auto& callee : kernel.callees) {
    text += fmt::format("{} {} {}(const {} input0) {{\n{}}}\n\n", qualifiers,
                        name_of((*callee)[callee->outputs[0]].type), callee->name, name_of(callee->inputs[0]),
                        Printer(*callee).statements(1));
  }
  return text;
}

std::string routine_signature(const Graph& routine, std::string_view address_space,
                              std::optional<std::string_view> local_space) {
  std::string text = fmt::format("void {}(", routine.name);
  for (const std::size_t i : buffers_used(routine)) {
    const Buffer& buffer = routine.buffers[i];
    text += fmt::format("{}{}{}*{}, ", buffer.is_local() ? local_space.value_or("") : address_space,
                        buffer.writable ? "" : "const ", name_of(buffer.type),
                        buffer.is_local() && !local_space ? "" : fmt::format(" buffer{}", i));
  }
  return text + "const i64 input0, const i64 input1, const i64 input2, const i64 index";
}

std::string routine_definitions(const Graph& kernel, std::string_view qualifiers,
                                std::string_view address_space, std::optional<std::string_view> local_space) {
  std::string text;
  if (std::ranges::any_of(kernel.routines, [](const auto& routine) { return has_many_divisions(*routine); }))
    text = fmt::format("{} f64 divide_f64(const f64 a, const f64 b) {{ return a / b; }}\n\n", qualifiers);
  for (const auto& routine : kernel.routines) {
    text += fmt::format("{} {}) {{\n{}}}\n\n", qualifiers,
                        routine_signature(*routine, address_space, local_space),
                        Printer(*routine).routine_statements(has_many_divisions(*routine)));
  }
  return text;
}

std::string local_buffers(const Graph& kernel, std::string_view address_space) {
  std::string text;
  for (std::size_t i = 0; i < kernel.buffers.size(); ++i) {
    const Buffer& buffer = kernel.buffers[i];
    if (buffer.is_local())
      text +=
          fmt::format("  {}{} buffer{}[{}];\n", address_space, name_of(buffer.type), i, buffer.local_size);
  }
  return text;
}

std::string parameter_list(const Graph& kernel, std::string_view address_space, std::string_view no_alias) {
  std::string text;
  for (std::size_t i = 0; i < kernel.buffers.size(); ++i) {
    const Buffer& buffer = kernel.buffers[i];
    if (buffer.is_local()) continue;
    // Other lanes of a member's team write to the same elements.
    const bool is_shared = buffer.writable && kernel.launch_config.team > 1 && !kernel.routines.empty();
    text += fmt::format("    {}{}{}* {} buffer{},\n", address_space, buffer.writable ? "" : "const ",
                        name_of(buffer.type), is_shared ? "" : no_alias, i);
  }
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
    ensure(kernel.inputs[i] != Type::Bool, "OpenCL has no bool arguments");
    text += fmt::format("    const {} input{},\n", name_of(kernel.inputs[i]), i);
  }
  return text + "    const i64 first, const i64 end";
}

}  // namespace separatrix::codegen
