#include "dynamics/network_layout.hpp"

#include <algorithm>
#include <separatrix/indexing.hpp>

#include "base/error.hpp"
#include "dynamics/edge_tables.hpp"
#include "dynamics/substitution.hpp"
#include "ir/passes.hpp"
#include "ir/rewrite.hpp"

namespace separatrix::ode {
namespace {

using OperandKind = EdgeOperand::Kind;

void visit_parts(const Term& root, const std::function<void(const Term&)>& visit) {
  visit_terms(
      {&root, 1}, [](const detail::TermNode& term) { return term.has_placeholder; }, visit);
}

ir::Graph function_of_terms(const Terms& outputs, const Terms& inputs) {
  return rewrite(form_fmas(array::Trace(outputs, inputs).function(), inputs.size()));
}

/// A part of a summand that reads only sources and shared operands, at each source.
Terms at_each_source(const EdgeSum& sum, const Term& part) {
  const std::vector<std::size_t> read = operands_read(sum, part);
  Terms values;
  while (values.size() < sum.edges().sources) {
    Substitution substitution(sum.node()->extent);
    for (const std::size_t k : read) {
      const EdgeOperand& operand = sum.operands()[k];
      substitution.replace(operand.symbol,
                           sum.values(k)[operand.kind == OperandKind::Source ? values.size() : 0]);
    }
    values.push_back(substitution(part));
  }
  return values;
}

bool is_matrix_product(const EdgeSum& sum) {
  const std::vector<EdgeOperand>& operands = sum.operands();
  const auto is_factor = [&](OperandKind kind) {
    return std::ranges::any_of(operands, [&](const EdgeOperand& operand) {
      return operand.kind == kind && std::ranges::count(sum.summand()->children(), operand.symbol) > 0;
    });
  };
  return sum.summand()->op == ir::Op::Multiply && is_factor(OperandKind::Edge) &&
         is_factor(OperandKind::Source);
}

// A table is never empty, so that every device has a buffer for it.
array::Storage upload_edge_numbers(const Device& device, ir::Type type, std::vector<double> numbers) {
  if (numbers.empty()) numbers.push_back(0);
  if (type == ir::Type::F64)
    return upload(device, detail::ElementType::Double, numbers.data(), numbers.size());
  const std::vector<float> rounded(numbers.begin(), numbers.end());
  return upload(device, detail::ElementType::Float, rounded.data(), rounded.size());
}

std::size_t leaf_of_table(const array::Trace& trace, const array::Storage& table) {
  const auto is_table = [&](const array::Leaf& leaf) {
    return leaf.term->storage.allocation == table.allocation;
  };
  return static_cast<std::size_t>(std::ranges::find_if(trace.leaves(), is_table) - trace.leaves().begin());
}

}  // namespace

std::size_t NetworkLayout::recorded_values() const {
  std::size_t count = 0;
  for (const KeptSum& sum : sums) count += sum.past.count;
  return count;
}

std::string NetworkLayout::key() const {
  std::string text;
  for (const KeptSum& sum : sums) {
    text += fmt::format(" sum {} {} {:d}{:d} {} {} {} {} {} {} {}", sum.sources, sum.targets, sum.is_dense,
                        sum.reads_only_past, sum.edge_operands, sum.source_operands, sum.target_operands,
                        sum.shared_operands, sum.delayed_operands, fingerprint(sum.accumulate),
                        fingerprint(sum.lags));
  }
  return text;
}

Terms delays_in(const EdgeSum& sum) {
  Terms delays;
  visit_parts(sum.summand(), [&](const Term& term) {
    if (term->role == detail::TermNode::Role::Delay) delays.push_back(term);
  });
  return delays;
}

std::vector<std::size_t> operands_read(const EdgeSum& sum, const Term& part) {
  const std::vector<EdgeOperand>& operands = sum.operands();
  std::vector<std::size_t> read;
  visit_parts(part, [&](const Term& term) {
    const auto operand = std::ranges::find(operands, term, &EdgeOperand::symbol);
    if (operand != operands.end()) read.push_back(static_cast<std::size_t>(operand - operands.begin()));
  });
  std::ranges::sort(read);
  return read;
}

std::size_t work_for_each_edge(const EdgeSum& sum) {
  constexpr std::size_t work_of_a_delay = 12;
  std::size_t work = 0;
  visit_parts(sum.summand(), [&](const Term& term) {
    if (term->role == detail::TermNode::Role::Delay) work += work_of_a_delay;
    if (term->kind == detail::TermNode::Kind::Operation)
      work += static_cast<std::size_t>(describe(term->op).cost);
  });
  return std::max<std::size_t>(work, 1);
}

NetworkLowering::NetworkLowering(Dynamics& dynamics, const std::vector<std::size_t>& non_negative,
                                 bool approximates)
    : type_(dynamics.precision), time_(dynamics.t), layout_{.approximates = approximates} {
  const detail::ElementType real = array::element_type(type_);
  const Term zero = detail::literal(real, 0);
  const Term flag = detail::placeholder(real);
  const Term are_given = detail::apply<"not_equal">(flag, zero);
  const Term unknown = detail::literal(real, std::numeric_limits<double>::quiet_NaN());

  Substitution in_rates;
  // The rates are clamped later, but the operands are not among them.
  Substitution in_operands;
  for (const std::size_t i : non_negative) {
    const Term is_negative = detail::unlocated(detail::apply<"less">(dynamics.x[i], zero));
    in_operands.replace(dynamics.x[i], detail::apply<"select">(is_negative, zero, dynamics.x[i]));
  }
  Substitution before_start;
  for (std::size_t i = 0; i < dynamics.x.size(); ++i) {
    const bool has_history = i < dynamics.history.size() && dynamics.history[i];
    before_start.replace(dynamics.x[i], has_history ? dynamics.history[i] : dynamics.initial[i]);
  }

  for (const EdgeSum& sum : find_edge_sums(dynamics.rates)) {
    keep(sum, std::ref(in_operands), std::ref(before_start));
    const std::size_t first = inputs_.size();
    while (inputs_.size() < first + sum.edges().targets()) inputs_.push_back(detail::placeholder(real));
    for (const Term& result : sum.results) {
      const Term value = detail::apply<"select">(are_given, inputs_[first + result->bits], unknown);
      in_rates.replace(result, value);
      in_operands.replace(result, value);
    }
  }
  inputs_.push_back(flag);
  for (Term& rate : dynamics.rates) rate = in_rates(rate);
}

void NetworkLowering::keep(const EdgeSum& sum, const std::function<Term(const Term&)>& in_present,
                           const std::function<Term(const Term&)>& before_start) {
  const detail::ElementType real = array::element_type(type_);
  KeptSum kept = {.sources = sum.edges().sources,
                  .targets = sum.edges().targets(),
                  .is_dense = is_matrix_product(sum) && is_mostly_full(sum.edges()),
                  .first_result = inputs_.size()};
  Parts parts = {sum};

  // Every operand passes through memory as a real, and each delay becomes an operand.
  const Terms delays = delays_in(sum);
  Substitution without_delays;
  Terms delayed_symbols;
  for (const Term& delay : delays)
    without_delays.replace(delay, delayed_symbols.emplace_back(detail::placeholder(real)));
  const Term summand = without_delays(sum.summand());
  const std::vector<std::size_t> read_now = operands_read(sum, summand);

  Substitution as_reals;
  Terms symbols;
  Terms lag_symbols;
  kept.reads_only_past = !delays.empty();
  const auto add_operands = [&](OperandKind kind) {
    const std::size_t earlier = symbols.size();
    for (std::size_t k = 0; k < sum.operands().size(); ++k) {
      const EdgeOperand& operand = sum.operands()[k];
      const bool is_at_nodes = kind == OperandKind::Source || kind == OperandKind::Target;
      const bool is_read_now = std::ranges::count(read_now, k) > 0;
      if (operand.kind != kind || (is_at_nodes && !is_read_now)) continue;
      symbols.push_back(detail::placeholder(real));
      as_reals.replace(operand.symbol, convert(symbols.back(), array::element_type(operand.symbol->type)));
      if (!is_at_nodes) lag_symbols.push_back(symbols.back());
      if (kind == OperandKind::Edge) parts.numbers.push_back(&operand.numbers);
      for (const Term& value : sum.values(k)) {
        parts.operands.push_back(convert(in_present(value), real));
        if (is_read_now && (value->has_placeholder || value->has_parameter)) kept.reads_only_past = false;
      }
    }
    return symbols.size() - earlier;
  };
  kept.edge_operands = add_operands(OperandKind::Edge);
  kept.source_operands = add_operands(OperandKind::Source);
  kept.target_operands = add_operands(OperandKind::Target);
  kept.shared_operands = add_operands(OperandKind::Shared);

  Terms lags;
  for (const Term& delay : delays) {
    lags.push_back(convert(as_reals(delay->operands[1]), real));
    for (const Term& value : at_each_source(sum, delay->operands[0])) {
      parts.operands.push_back(in_present(value));
      parts.past.push_back(before_start(value));
    }
  }
  kept.delayed_operands = delays.size();
  if (!lags.empty()) kept.lags = function_of_terms(lags, lag_symbols);
  symbols.insert(symbols.end(), delayed_symbols.begin(), delayed_symbols.end());
  const Term so_far = symbols.emplace_back(detail::placeholder(real));
  kept.accumulate = function_of_terms({detail::apply<"add">(so_far, as_reals(summand))}, symbols);
  if (layout_.approximates) kept.accumulate = rewrite(kept.accumulate, ir::approximate);

  layout_.work += sum.edges().size() * work_for_each_edge(sum);
  layout_.sums.push_back(std::move(kept));
  parts_.push_back(std::move(parts));
}

// The new inputs are the last of the memory, which comes after the states, the time and the noise.
void NetworkLowering::add_terms(FlatDynamics& flat) {
  const std::size_t first_memory = flat.layout.states + 1 + flat.layout.noise.size();
  layout_.inputs = {flat.inputs.size() - flat.parameters.size() - first_memory, inputs_.size()};
  flat.inputs.insert(flat.inputs.end() - std::ssize(flat.parameters), inputs_.begin(), inputs_.end());
  const auto add_outputs = [&](const Terms& terms) {
    const OutputRange range = {flat.outputs.size(), terms.size()};
    flat.outputs.insert(flat.outputs.end(), terms.begin(), terms.end());
    return range;
  };
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    layout_.sums[k].operands = add_outputs(parts_[k].operands);
    layout_.sums[k].past = add_outputs(parts_[k].past);
  }
}

// An array that the trace reads at a computed position is a table: every device gets all of it, and its
// contents are part of a checkpoint's identity. Nothing evaluates these outputs.
void NetworkLowering::add_tables(FlatDynamics& flat, exec::Context& context) {
  const Device device = detail::Access::device(context);
  const Term position = convert(time_, detail::ElementType::Int64);
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    Parts& parts = parts_[k];
    const EdgeList& edges = parts.sum.edges();
    if (layout_.sums[k].is_dense) {
      std::vector<double> table = dense_table(edges, *parts.numbers.front());
      // Every device gets the fragments, so that a checkpoint may move between them.
      if (type_ == ir::Type::F64)
        std::ranges::copy(fragment_table(edges, *parts.numbers.front()), std::back_inserter(table));
      parts.numbers_table = upload_edge_numbers(device, type_, std::move(table));
    } else {
      SparseTables tables = sparse_tables(edges, parts.numbers);
      parts.numbers_table = upload_edge_numbers(device, type_, std::move(tables.numbers));
      parts.indices_table =
          upload(device, detail::ElementType::Int32, tables.indices.data(), tables.indices.size());
      flat.outputs.push_back(detail::pick(read(parts.indices_table), position));
    }
    flat.outputs.push_back(detail::pick(read(parts.numbers_table), position));
  }
}

NetworkLayout NetworkLowering::finish(const array::Trace& trace) && {
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    KeptSum& sum = layout_.sums[k];
    sum.numbers_leaf = leaf_of_table(trace, parts_[k].numbers_table);
    if (!sum.is_dense) sum.indices_leaf = leaf_of_table(trace, parts_[k].indices_table);
  }
  return std::move(layout_);
}

}  // namespace separatrix::ode
