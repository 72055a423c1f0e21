#pragma once

#include <map>
#include <set>

#include "codegen/printer.hpp"

namespace separatrix::codegen {

/// Words some operations so that NVIDIA's compilers spend fewer instructions on them. Their values are the
/// same.
class CudaPrinter : public Printer {
 public:
  explicit CudaPrinter(const ir::Graph& kernel);

  /// What the statements need before the kernel.
  std::string definitions() const;

 private:
  std::string name(ir::Id id, int copy) const override;
  std::string expression(ir::Id id, int copy) const override;
  std::string any_of(std::span<const ir::Id> conditions) const override;

  bool shifts_by_half(ir::Id id, ir::Op shift) const;
  bool is_pinned(ir::Id id) const;
  std::string address(const ir::Node& access) const;

  /// A double that needs all 64 bits takes two instructions to make, at each use, and one or none to read
  /// from a table.
  std::map<ir::Id, std::size_t> table_;
  std::set<ir::Bits> prefetched_;
};

}  // namespace separatrix::codegen
