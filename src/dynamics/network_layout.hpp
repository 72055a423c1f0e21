#pragma once

#include <optional>

#include "array/trace.hpp"
#include "dynamics/edge_sums.hpp"
#include "dynamics/system_layout.hpp"

// How a kernel keeps the sums over edges in a system's rates as loops. Their operands become outputs of the
// traced function, their results become inputs, and the edges become arrays among its leaves.
namespace separatrix::ode {

struct KeptSum {
  std::size_t sources, targets;
  /// It is a matrix product, and most of the matrix is not zero. Its numbers are a dense_table(), and then in
  /// double precision a fragment_table(). See dynamics/edge_tables.hpp.
  bool is_dense = false;
  /// How many operands of each kind the summand has. A delayed one has a value for each source too.
  std::size_t edge_operands = 0, source_operands = 0, target_operands = 0, shared_operands = 0;
  std::size_t delayed_operands = 0;
  /// The values of all but the edges' own, in that order.
  OutputRange operands = {};
  /// Those of the delayed operands before the start, as functions of the time.
  OutputRange past = {};
  /// The summand reads the states only through its delays.
  bool reads_only_past = false;
  /// (the operands, the sum so far): the sum with one more edge.
  ir::Graph accumulate = {};
  /// (the edge's and the shared operands): the lag of each delayed operand.
  ir::Graph lags = {};
  /// Where its results start among those of all the sums.
  std::size_t first_result = 0;
  /// The tables of its edges, among the trace's leaves.
  std::size_t numbers_leaf = 0, indices_leaf = 0;

  // Where the values of each kind start among `operands`.
  std::size_t first_target_value() const { return source_operands * sources; }
  std::size_t first_shared_value() const { return first_target_value() + target_operands * targets; }
  std::size_t first_delayed_value() const { return first_shared_value() + shared_operands; }
};

struct NetworkLayout {
  /// Each comes after those that it reads.
  std::vector<KeptSum> sums = {};
  /// The results of all the sums, and then an input that is 1 if they are given. Where it is 0 they count as
  /// NaN, so a formula that knows nothing of them cannot quietly give a wrong number.
  MemoryRange inputs = {};
  /// It depends on the count of edges, and so may decide nothing about the kernel's code.
  std::size_t work = 0;
  /// Math::Fast.
  bool approximates = false;

  std::size_t results() const { return inputs.count - 1; }
  /// How many values a member records at each step for its delays.
  std::size_t recorded_values() const;
  std::string key() const;
};

/// The delay() terms in a summand.
Terms delays_in(const EdgeSum& sum);
/// The numbers of the operands that a part of the summand reads.
std::vector<std::size_t> operands_read(const EdgeSum& sum, const Term& part);
/// Roughly how many operations a summand is.
std::size_t work_for_each_edge(const EdgeSum& sum);

/// Builds a NetworkLayout, in steps that go between those of tracing a system.
class NetworkLowering {
 public:
  /// Replaces the sums in the rates with new placeholders. `non_negative` is that of SolverTerms.
  NetworkLowering(Dynamics& dynamics, const std::vector<std::size_t>& non_negative, bool approximates);

  /// Adds the sums' results to the inputs, and their operands to the outputs.
  void add_terms(FlatDynamics& flat);
  /// Copies the edges to a device, and adds outputs that read them.
  void add_tables(FlatDynamics& flat, exec::Context& context);
  NetworkLayout finish(const array::Trace& trace) &&;

 private:
  struct Parts {
    EdgeSum sum;
    Terms operands = {}, past = {};
    std::vector<const std::vector<double>*> numbers = {};
    array::Storage numbers_table = {}, indices_table = {};
  };

  void keep(const EdgeSum& sum, const std::function<Term(const Term&)>& in_present,
            const std::function<Term(const Term&)>& before_start);

  ir::Type type_;
  Term time_;
  Terms inputs_;
  std::vector<Parts> parts_;
  NetworkLayout layout_;
};

}  // namespace separatrix::ode
