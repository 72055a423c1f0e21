#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <separatrix/separatrix.hpp>

#include "array/term.hpp"
#include "base/shape.hpp"

// The private module `_core` gives Python terms with their types erased. The package adds NumPy's manners.
namespace separatrix::python {

namespace nb = nanobind;
using detail::ElementType;
using detail::Storage;
using detail::Term;
using detail::Terms;

struct Node {
  Term term;
};
using Nodes = std::vector<Node>;
using Extents = std::vector<std::size_t>;

/// Memory that can be assigned to.
struct Buffer {
  Storage storage;
  /// A second owner of memory that another library will not have written.
  exec::Memory protection = {};
};

inline ElementType type_of(int code) { return static_cast<ElementType>(code); }

inline Terms terms_in(const Nodes& nodes) {
  Terms terms;
  for (const Node& node : nodes) terms.push_back(node.term);
  return terms;
}

inline Nodes nodes_of(const Terms& terms) {
  Nodes nodes;
  for (const Term& term : terms) nodes.push_back({term});
  return nodes;
}

inline Shape shape_with(const Extents& extents) {
  if (extents.size() > 3) refuse("an array on a device has at most 3 axes, not {}", extents.size());
  return extents.empty() ? Shape(1) : shape_from(extents);
}

/// Empty if it is absent or None.
template <class T>
std::optional<T> option(const nb::dict& options, const char* name) {
  if (!options.contains(name) || options[name].is_none()) return std::nullopt;
  T value;
  if (!nb::try_cast(options[name], value))
    throw nb::type_error(fmt::format("{} cannot be {}", name, nb::repr(options[name]).c_str()).c_str());
  return value;
}

inline Math math_in(const nb::dict& options) {
  const std::string name = option<std::string>(options, "math").value_or("reproducible");
  if (name != "reproducible" && name != "fast")
    refuse("math is '{}'; it must be 'reproducible' or 'fast'", name);
  return name == "fast" ? Math::Fast : Math::Reproducible;
}

/// For a solve that runs without the GIL. It lets Ctrl-C through, and calls `report` unless that is None.
std::function<bool(double)> progress_for(nb::handle report);

/// Takes back the memory that other libraries have finished with.
void reclaim_exports();

void bind_terms(nb::module_& module);
void bind_buffers(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_ensembles(nb::module_& module);
void bind_coupled(nb::module_& module);

}  // namespace separatrix::python
