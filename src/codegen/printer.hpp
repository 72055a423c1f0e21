#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace separatrix::codegen {

/// Prints a graph's statements for one lane, in the subset that C, CUDA and OpenCL C share. A dialect
/// supplies the types (u8 and i32 to f64), as_f32, as_f64, bits_f32, bits_f64, the functions on memory and
/// the names of positions, and wraps the statements in a function.
class Printer {
 public:
  explicit Printer(const ir::Graph& graph) : graph_(graph) {}
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  virtual ~Printer() = default;

  std::string statements(int indent);

 protected:
  virtual bool has_vectors() const { return false; }
  /// A value is held in one variable, or in several if a subclass spreads it over vectors.
  virtual int copies(ir::Id /*id*/) const { return 1; }
  virtual std::string type_name(ir::Id id) const;
  virtual std::string name(ir::Id id, int copy) const;
  /// `operand` in the form that `user` needs.
  virtual std::string operand_for(ir::Id /*user*/, ir::Id operand, int copy) const {
    return name(operand, copy);
  }
  virtual std::string expression(ir::Id id, int copy) const;

  /// Of nodes that compute and do nothing else: whether to print each copy of them all before the next copy.
  virtual bool keeps_copies_apart(std::span<const ir::Id> /*run*/) const { return false; }

  virtual std::string any_of(std::span<const ir::Id> conditions) const;
  virtual void open_region(ir::RegionId region);
  virtual void leave_unless(ir::RegionId loop);
  virtual std::string updated(ir::Id carry, std::string next, int copy) const;

  /// The operation with C's operators, on operands of the type named `type` + `suffix`.
  std::string arithmetic(const ir::Node& node, const std::vector<std::string>& x,
                         std::string_view suffix) const;
  std::string routine_call(const ir::Node& node, const std::vector<std::string>& x,
                           std::string_view more) const;
  std::vector<std::string> operands(ir::Id id, int copy) const;

  template <class... Args>
  void line(fmt::format_string<Args...> text, Args&&... args) {
    text_.append(2 * static_cast<std::size_t>(indent_), ' ');
    fmt::format_to(std::back_inserter(text_), text, std::forward<Args>(args)...);
    text_ += '\n';
  }

  const ir::Graph& graph() const { return graph_; }

 private:
  void print_body(ir::RegionId region);
  void print_statement(ir::Id id, int copy);
  void print_arithmetic(std::span<const ir::Id> run);
  void print_branches(std::span<const ir::Id> controls);
  void declare_carries(const ir::Region& region);
  void print_region(ir::RegionId id);
  void print_updates(const ir::Region& region);

  const ir::Graph& graph_;
  std::string text_;
  int indent_ = 0;
};

/// The kernel's out-of-line functions, each declared with `qualifiers`.
std::string callee_definitions(const ir::Graph& kernel, std::string_view qualifiers);

/// Up to its closing parenthesis, so that a dialect may add parameters.
std::string routine_signature(const ir::Graph& routine, std::string_view address_space);
std::string routine_definitions(const ir::Graph& kernel, std::string_view qualifiers,
                                std::string_view address_space);

/// Declares the kernel's local buffers.
std::string local_buffers(const ir::Graph& kernel, std::string_view address_space);

/// A GPU kernel's parameter list.
std::string parameter_list(const ir::Graph& kernel, std::string_view address_space,
                           std::string_view no_alias);

}  // namespace separatrix::codegen
