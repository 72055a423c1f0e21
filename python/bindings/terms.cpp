// Everything that records, and runs nothing.
#include "bindings.hpp"

namespace separatrix::python {

namespace {

template <class T>
using Numbers = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::vector<T> copied(const Numbers<T>& numbers) {
  return {numbers.data(), numbers.data() + numbers.size()};
}

struct Matrix {
  detail::SparsePointer sparse;
};

/// Calls `write` with a zero of the float type that has this code.
template <class Write>
Node in_precision(int type, const Write& write) {
  return {type_of(type) == ElementType::Float ? write(0.0F).term() : write(0.0).term()};
}

Node number(int type, nb::handle value) {
  const ir::Type wanted = array::ir_type(type_of(type));
  const ir::Bits bits = is_float(wanted)          ? encode(wanted, nb::cast<double>(value))
                        : wanted == ir::Type::U64 ? nb::cast<std::uint64_t>(value)
                                                  : encode(wanted, nb::cast<std::int64_t>(value));
  return {detail::scalar(type_of(type), &bits)};
}

void bind_arithmetic(nb::module_& module) {
  module.def("number", number);
  module.def("convert", [](const Node& x, int type) { return Node{convert(x.term, type_of(type))}; });
  module.def("operation", [](const std::string& name) { return detail::operation_code(name.c_str()); });
  module.def("unary", [](int code, const Node& a) { return Node{detail::apply(code, a.term)}; });
  module.def("binary", [](int code, const Node& a, const Node& b) {
    return Node{detail::apply(code, a.term, b.term)};
  });
  module.def("select", [](const Node& condition, const Node& a, const Node& b) {
    return Node{detail::apply<"select">(condition.term, a.term, b.term)};
  });
  module.def("power",
             [](const Node& x, long long exponent) { return Node{integer_power(x.term, exponent)}; });
  module.def("hypot", [](int type, const Node& a, const Node& b) {
    return in_precision(type, [&]<class T>(T) { return hypot(Expr<T>(a.term), Expr<T>(b.term)); });
  });
  module.def("interpolate", [](int type, const Device& device, const Numbers<double>& x,
                               const Numbers<double>& y, const Node& at) {
    return in_precision(type,
                        [&]<class T>(T) { return Table<T>(device, copied(x), copied(y))(Expr<T>(at.term)); });
  });
  module.def("random", [](int type, bool is_normal, std::uint64_t seed, const Node& counter) {
    return in_precision(type, [&]<class T>(T) {
      const Expr<std::uint64_t> at(counter.term);
      return is_normal ? random_normal<T>(seed, at) : random_uniform<T>(seed, at);
    });
  });
  module.def("placeholder", [](int type) { return Node{detail::placeholder(type_of(type))}; });
  module.def(
      "loop", [](const Nodes& initial, const Nodes& carried, const Node& condition, const Nodes& next) {
        return nodes_of(detail::loop(terms_in(initial), terms_in(carried), condition.term, terms_in(next)));
      });
  module.def("parameter", [](const Node& value) { return Node{detail::parameter(value.term)}; });
  module.def("white_noise",
             [](int type, std::size_t process) { return Node{detail::white_noise(type_of(type), process)}; });
}

void bind_indexing(nb::module_& module) {
  using Bounds = std::tuple<std::int64_t, std::int64_t, std::int64_t>;
  module.def(
      "indices",
      [](const Device& device, const Extents& shape, std::optional<int> axis) {
        return Node{detail::indices(device, shape_with(shape), axis)};
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("spread", [](const Node& x, const Device& device, const Extents& shape) {
    return Node{detail::spread(x.term, device, shape_with(shape))};
  });
  module.def("reshape", [](const Node& x, const Extents& shape) {
    return Node{detail::reshape(x.term, shape_with(shape))};
  });
  module.def("broadcast", [](const Node& x, const Extents& shape) {
    return Node{detail::broadcast(x.term, shape_with(shape))};
  });
  module.def("transpose", [](const Node& x) { return Node{detail::transpose(x.term)}; });
  module.def("slice", [](const Node& x, const std::vector<Bounds>& bounds) {
    detail::Ranges ranges;
    for (std::size_t axis = 0; const auto& [from, to, step] : bounds) ranges.at(axis++) = {from, to, step};
    return Node{detail::slice(x.term, ranges)};
  });
  module.def("gather", [](const Node& x, const Node& at, bool is_checked) {
    return Node{(is_checked ? detail::gather : detail::pick)(x.term, at.term)};
  });
  module.def("shift", [](const Node& x, int axes_after, std::int64_t by, int rule, const Node& beyond) {
    const Offset offset = axes_after == 0 ? Offset(by) : axes_after == 1 ? Offset(by, 0) : Offset(by, 0, 0);
    const auto edge = static_cast<Edge::Rule>(rule);
    return Node{detail::shift(x.term, offset, edge, edge == Edge::Rule::Constant ? beyond.term : nullptr)};
  });
  module.def(
      "reduce",
      [](int fold, const Node& x, std::optional<int> axis) {
        return Node{detail::reduce(static_cast<detail::Reduction>(fold), x.term, Axis(axis))};
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("norm", [](int type, const Node& x) {
    return in_precision(type, [&]<class T>(T) { return norm2(Expr<T>(x.term), every_axis); });
  });
}

}  // namespace

void bind_terms(nb::module_& module) {
  nb::class_<Node>(module, "Term")
      .def_prop_ro("type", [](const Node& x) { return static_cast<int>(x.term->type); })
      .def_prop_ro("is_unknown", [](const Node& x) { return x.term->has_placeholder; })
      .def_prop_ro("shape",
                   [](const Node& x) {
                     const std::optional<Shape>& shape = x.term->extent.shape;
                     return nb::tuple(nb::cast(shape ? extents_of(*shape) : Extents()));
                   })
      .def_prop_ro("device", [](const Node& x) {
        exec::Context* const context = x.term->extent.context;
        return context != nullptr ? std::optional(detail::Access::device(*context)) : std::nullopt;
      });
  bind_arithmetic(module);
  bind_indexing(module);

  nb::class_<Matrix>(module, "Matrix").def("times", [](const Matrix& a, const Node& x) {
    return Node{multiply(*a.sparse, x.term)};
  });
  module.def(
      "matrix",
      [](const Device& device, int type, const Extents& shape, const Numbers<std::int64_t>& starts,
         const Numbers<std::int64_t>& columns, const Numbers<double>& values) {
        return Matrix{detail::sparse_from_csr(device, type_of(type), shape_with(shape), copied(starts),
                                              copied(columns), copied(values))};
      },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace separatrix::python
