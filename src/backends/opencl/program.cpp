#include "backends/opencl/program.hpp"

#include <algorithm>

#include "codegen/source.hpp"

namespace separatrix::backends::opencl {

Program::Program(Object device, Object queue, Owned program, const std::string& name,
                 std::vector<ir::Type> inputs, int team, bool team_fits)
    : queue_(queue),
      program_(std::move(program)),
      kernel_(create("finding a kernel by its name", api().release_kernel, api().create_kernel,
                     program_.get(), name.c_str())),
      inputs_(std::move(inputs)),
      largest_group_(number<std::size_t>(api().kernel_info, kernel_.get(), device, Property::LargestGroup)),
      // A CPU runs a group on one thread, so small groups spread a small ensemble.
      group_(team > 0
                 ? static_cast<std::size_t>(team)
                 : std::clamp<std::size_t>(largest_group_, 1, is_gpu(device) ? codegen::usual_block : 16)),
      team_fits_(team_fits) {}

void Program::launch(const device::Launch& launch) {
  // Some drivers count work-items in 32 bits.
  const auto most_items = static_cast<std::int64_t>(group_) << 23;
  const std::lock_guard lock(arguments_);
  Count position = 0;
  for (const device::Handle& buffer : launch.buffers) set(position++, sizeof(device::Handle), &buffer);
  for (std::size_t i = 0; i < inputs_.size(); ++i) set(position++, size_of(inputs_[i]), &launch.inputs[i]);
  set(position + 1, sizeof launch.end, &launch.end);
  for (std::int64_t first = launch.first; first < launch.end; first += most_items) {
    set(position, sizeof first, &first);
    const auto count = static_cast<std::size_t>(std::min(launch.end - first, most_items));
    enqueue({{(count + group_ - 1) / group_, 1, 1}, {group_, 1, 1}});
  }
}

void Program::launch(const device::Grid& grid, std::span<const device::UserArgument> arguments) {
  const std::lock_guard lock(arguments_);
  for (Count position = 0; const device::UserArgument& argument : arguments)
    set(position++, argument.bytes, &argument.bits);
  enqueue(grid);
}

void Program::set(Count position, std::size_t bytes, const void* value) {
  check(api().set_argument(kernel_.get(), position, bytes, value), "passing an argument");
}

void Program::enqueue(const device::Grid& grid) {
  std::array<std::size_t, 3> items{};
  Count axes = 1;
  for (Count axis = 0; axis < items.size(); ++axis) {
    items.at(axis) = grid.blocks.at(axis) * grid.threads.at(axis);
    if (items.at(axis) > 1) axes = axis + 1;
  }
  check(api().launch(queue_, kernel_.get(), axes, nullptr, items.data(), grid.threads.data(), 0, nullptr,
                     nullptr),
        "launching a kernel");
}

}  // namespace separatrix::backends::opencl
