#include "backends/cuda/program.hpp"

#include <algorithm>

#include "codegen/source.hpp"

namespace separatrix::backends::cuda {

Program::Program(Queue queue, const std::string& binary, const std::string& name, int team)
    : queue_(queue), module_(nullptr, Unload{queue}) {
  const CurrentContext current(queue_.context);
  Object module = nullptr;
  check(api().load_module(&module, binary.c_str()), "loading a kernel");
  module_.reset(module);
  check(api().module_function(&function_, module, name.c_str()), "finding a kernel by its name");
  int largest = 0;
  check(api().function_attribute(&largest, FunctionAttribute::LargestBlock, function_), "loading a kernel");
  largest_block_ = static_cast<std::size_t>(largest);
  block_ = static_cast<std::size_t>(team > 0 ? team : std::min(largest, codegen::usual_block));
}

void Program::launch(const device::Launch& launch) {
  constexpr std::size_t most_blocks = (1U << 31) - 1;
  std::int64_t first = launch.first;
  std::vector<const void*> arguments;
  arguments.reserve(launch.buffers.size() + launch.inputs.size() + 2);
  for (const device::Handle& buffer : launch.buffers) arguments.push_back(&buffer);
  for (const ir::Bits& input : launch.inputs) arguments.push_back(&input);
  arguments.insert(arguments.end(), {&first, &launch.end});
  for (; first < launch.end; first += static_cast<std::int64_t>(most_blocks * block_)) {
    const auto count = static_cast<std::size_t>(launch.end - first);
    enqueue({{std::min((count + block_ - 1) / block_, most_blocks), 1, 1}, {block_, 1, 1}}, arguments);
  }
}

void Program::launch(const device::Grid& grid, std::span<const device::UserArgument> arguments) {
  std::vector<const void*> addresses;
  for (const device::UserArgument& argument : arguments) addresses.push_back(&argument.bits);
  enqueue(grid, addresses);
}

void Program::enqueue(const device::Grid& grid, std::vector<const void*>& arguments) const {
  const auto blocks = [&](std::size_t axis) { return static_cast<unsigned>(grid.blocks.at(axis)); };
  const auto threads = [&](std::size_t axis) { return static_cast<unsigned>(grid.threads.at(axis)); };
  const CurrentContext current(queue_.context);
  check(api().launch(function_, blocks(0), blocks(1), blocks(2), threads(0), threads(1), threads(2), 0,
                     queue_.stream, const_cast<void**>(arguments.data()), nullptr),
        "launching a kernel");
}

void Program::Unload::operator()(Object module) const {
  const CurrentContext current(queue.context);
  api().synchronize(queue.stream);
  api().unload_module(module);
}

}  // namespace separatrix::backends::cuda
