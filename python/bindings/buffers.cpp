// Runs terms, moves their values, and launches users' kernels on them.
#include "array/evaluate.hpp"
#include "array/signature.hpp"
#include "bindings.hpp"

namespace separatrix::python {

namespace {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

std::vector<Storage> computed(const Terms& terms) {
  reclaim_exports();
  exec::Context* context = nullptr;
  for (const Term& term : terms) {
    array::Extent all = {context};
    merge(all, {term->extent.context}, "evaluate");
    context = all.context;
  }
  ensure(context != nullptr, "a term on no device is run");
  return array::evaluate(*context, terms);
}

/// Each term fills one row, from its start.
void download_rows(const Nodes& nodes, const nb::ndarray<nb::c_contig, nb::device::cpu>& rows) {
  if (rows.size() == 0) return;
  const std::size_t length = rows.size() / nodes.size();
  auto* next = static_cast<char*>(rows.data());
  for (Storage& storage : computed(terms_in(nodes))) {
    ensure(length <= storage.size() && rows.itemsize() == size_of(array::ir_type(storage.type)),
           "a download does not fit");
    storage.shape = length;
    download(storage, std::exchange(next, next + array::bytes_of(storage)));
  }
}

// Other libraries have no way to wait for our queue.
void finish_if_shared(const Storage& storage) {
  if (storage.pin.is_set) device_of(storage).finish();
}

struct UserKernel {
  Kernel kernel;
  /// For each parameter, whether it may be written through.
  std::vector<bool> writes;
};

void launch_kernel(const UserKernel& user, const Extents& grid, const Extents& block, const nb::list& given) {
  std::vector<detail::KernelArgument> arguments;
  for (const nb::handle each : given) {
    if (nb::isinstance<Buffer>(each)) {
      detail::KernelArgument& argument = arguments.emplace_back(0);
      argument.array = argument.writable = &nb::cast<Buffer&>(each).storage;
    } else if (nb::isinstance<nb::float_>(each)) {
      arguments.emplace_back(nb::cast<double>(each));
    } else if (each < nb::int_(0)) {
      arguments.emplace_back(nb::cast<std::int64_t>(each));
    } else {
      arguments.emplace_back(nb::cast<std::uint64_t>(each));
    }
  }
  const nb::gil_scoped_release unlocked;
  reclaim_exports();
  user.kernel.run({{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}}, arguments);
  for (const detail::KernelArgument& argument : arguments) {
    if (argument.array != nullptr) finish_if_shared(*argument.array);
  }
}

void bind_kernels(nb::module_& module) {
  nb::class_<UserKernel>(module, "Kernel").def_ro("writes", &UserKernel::writes).def("launch", launch_kernel);
  module.def(
      "kernel",
      [](const Device& device, const std::string& source, const std::string& name) {
        UserKernel user = {Kernel(device, source, name), {}};
        for (const array::Parameter& parameter : array::find_signature(source, name).parameters)
          user.writes.push_back(parameter.is_pointer && !parameter.is_const);
        return user;
      },
      Unlocked());
}

}  // namespace

void bind_buffers(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer")
      .def("read", [](const Buffer& buffer) { return Node{read(buffer.storage)}; })
      .def_prop_ro("is_shared", [](const Buffer& buffer) { return buffer.storage.pin.is_set; })
      .def(
          "overwrite",
          [](Buffer& buffer, const Buffer& values) {
            replace(buffer.storage, values.storage);
            finish_if_shared(buffer.storage);
          },
          Unlocked());
  module.def(
      "evaluate",
      [](const Nodes& nodes) {
        std::vector<Buffer> buffers;
        for (Storage& storage : computed(terms_in(nodes))) buffers.push_back({std::move(storage)});
        return buffers;
      },
      Unlocked());
  module.def(
      "upload",
      [](const Device& device, int type, const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& values) {
        const Shape shape = shape_with({values.shape_ptr(), values.shape_ptr() + values.ndim()});
        reclaim_exports();
        Buffer buffer = {detail::upload(device, type_of(type), values.data(), shape.size())};
        buffer.storage.shape = shape;
        return buffer;
      },
      Unlocked());
  module.def(
      "linspace",
      [](const Device& device, int type, double first, double last, std::size_t count) {
        return Node{read(detail::linspace(device, type_of(type), first, last, count))};
      },
      Unlocked());
  module.def("download", download_rows, nb::arg(), nb::arg().noconvert(), Unlocked());
  module.def(
      "sort", [](const Node& x) { return Node{detail::sort(x.term)[0]}; }, Unlocked());
  module.def(
      "running_sum",
      [](const Node& x) {
        const ElementType type = array::element_type(x.term->type);
        const Term left = detail::placeholder(type);
        const Term right = detail::placeholder(type);
        const detail::Monoid sum = {
            {detail::literal(type, 0)}, {left}, {right}, {detail::apply<"add">(left, right)}};
        return Node{detail::scan({x.term}, sum, true)[0]};
      },
      Unlocked());
  bind_kernels(module);
}

}  // namespace separatrix::python
