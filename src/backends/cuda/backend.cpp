#include "backends/cuda/backend.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "backends/cuda/api.hpp"
#include "backends/cuda/graph.hpp"
#include "backends/cuda/nvrtc.hpp"
#include "backends/cuda/peer_link.hpp"
#include "backends/cuda/program.hpp"
#include "backends/cuda/staging.hpp"
#include "codegen/source.hpp"

namespace separatrix::backends::cuda {
namespace {

using device::Handle;
using device::Location;

int device_at(std::size_t position) {
  int device = 0;
  check(api().cuDeviceGet(&device, static_cast<int>(position)), "finding a device");
  return device;
}

int attribute(int device, DeviceAttribute which) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, which, device), "describing a device");
  return value;
}

int architecture_of(int device) {
  return 10 * attribute(device, DeviceAttribute::MajorVersion) +
         attribute(device, DeviceAttribute::MinorVersion);
}

Nvrtc compiler_for(int device) {
  int version = 0;
  check(api().cuDriverGetVersion(&version), "asking its version");
  const int driver_major = version / 1000;
  return {architecture_of(device), driver_major};
}

plan::Target describe_target(int device) {
  constexpr std::size_t argument_bytes = 4096;
  // PTX leaves the order of a tensor core's sums to the hardware. The tests have confirmed it only on Hopper.
  constexpr int hopper = 90;
  return {.kind = plan::Target::Kind::Gpu,
          .warp_width = attribute(device, DeviceAttribute::WarpWidth),
          .largest_team = attribute(device, DeviceAttribute::LargestBlock),
          .shared_bytes = static_cast<std::size_t>(attribute(device, DeviceAttribute::SharedBytesPerBlock)),
          .requestable_shared_bytes =
              static_cast<std::size_t>(attribute(device, DeviceAttribute::RequestableSharedBytes)),
          .registers_per_unit = attribute(device, DeviceAttribute::RegistersPerMultiprocessor),
          .has_ordered_tensor_fma = architecture_of(device) == hopper,
          .argument_slots = argument_bytes / 8 - 2};
}

class CudaBackend : public device::Backend {
 public:
  // It uses the device's primary context, so that other libraries in the process can share our memory, and
  // keeps that until the process ends.
  explicit CudaBackend(int device) : device_(device), compiler_(compiler_for(device)) {
    check(api().cuDevicePrimaryCtxRetain(&queue_.context, device), "opening a device");
    const CurrentContext current(queue_.context);
    check(api().cuStreamCreate(&queue_.stream, 0), "opening a device");
    staging_.emplace(queue_);
  }

  Handle allocate(std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    Address memory = 0;
    const Result result = api().cuMemAlloc_v2(&memory, bytes);
    if (result == out_of_memory) return nullptr;
    check(result, "allocating memory");
    return std::bit_cast<Handle>(memory);
  }

  void release(Handle handle) noexcept override {
    const CurrentContext current(queue_.context);
    api().cuStreamSynchronize(queue_.stream);
    api().cuMemFree_v2(address({handle}));
  }

  std::optional<std::size_t> foreign_bytes(Handle handle) const override {
    const CurrentContext current(queue_.context);
    int owner = 0;
    if (api().cuPointerGetAttribute(&owner, PointerAttribute::DeviceOrdinal, address({handle})) != 0)
      refuse("{} is not CUDA memory; copy it with Array(device, range)", handle);
    if (owner != device_) refuse("{} belongs to cuda:{}, not cuda:{}", handle, owner, device_);
    // The range covers a whole reservation of addresses, of which an allocator may have mapped many parts.
    Address start = 0;
    std::size_t bytes = 0;
    if (api().cuPointerGetAttribute(&start, PointerAttribute::RangeStart, address({handle})) != 0 ||
        api().cuPointerGetAttribute(&bytes, PointerAttribute::RangeSize, address({handle})) != 0)
      return std::nullopt;
    return start + bytes - address({handle});
  }

  void upload(Location to, const void* from, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    if (bytes >= Staging::fewest_bytes && staging_->upload(address(to), from, bytes)) return;
    check(api().cuMemcpyHtoDAsync_v2(address(to), from, bytes, queue_.stream), "copying to the device");
    finish();
  }

  void download(void* to, Location from, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    if (bytes >= Staging::fewest_bytes && staging_->download(to, address(from), bytes)) return;
    check(api().cuMemcpyDtoHAsync_v2(to, address(from), bytes, queue_.stream), "copying from the device");
    finish();
  }

  void copy(Location to, Location from, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    check(api().cuMemcpyDtoDAsync_v2(address(to), address(from), bytes, queue_.stream),
          "copying on the device");
  }

  void fill(Location to, unsigned char byte, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    check(api().cuMemsetD8Async(address(to), byte, bytes, queue_.stream), "filling memory");
  }

  void finish() override {
    const CurrentContext current(queue_.context);
    check(api().cuStreamSynchronize(queue_.stream), "running kernels");
  }

  std::uintptr_t stream() const override { return std::bit_cast<std::uintptr_t>(queue_.stream); }

  void make_stream_wait(std::uintptr_t stream) override {
    const CurrentContext current(queue_.context);
    Object event = nullptr;
    check(api().cuEventCreate(&event, event_without_timing), "ordering streams");
    const std::unique_ptr<void, Result (*)(Object)> owner(event, api().cuEventDestroy_v2);
    check(api().cuEventRecord(event, queue_.stream), "ordering streams");
    check(api().cuStreamWaitEvent(std::bit_cast<Object>(stream), event, 0), "ordering streams");
  }

  void finish_every_stream() override {
    const CurrentContext current(queue_.context);
    check(api().cuCtxSynchronize(), "running kernels");
  }

  device::PeerLink* peer_link() override {
    std::call_once(peer_link_made_, [&] { peer_link_ = make_peer_link(queue_); });
    return peer_link_.get();
  }

  plan::Target target() const override { return target_; }
  std::string source(const ir::Graph& kernel) const override { return codegen::cuda_source(kernel); }
  std::string toolchain() const override { return compiler_.identity(); }
  std::string compile(const std::string& source) override { return compiler_.compile(source); }

  std::unique_ptr<device::Program> load(const ir::Graph& kernel, const std::string& binary) override {
    const std::size_t shared_bytes = codegen::dynamic_shared_bytes(kernel);
    auto program = std::make_unique<Program>(queue_, binary, codegen::entry_point, kernel.launch_config.team,
                                             shared_bytes);
    // A routine's hot loop reads a table that all teams share, such as a network's weights.
    const auto has_hot_loop = [](const auto& routine) {
      return std::ranges::any_of(routine->regions, &ir::Region::is_hot);
    };
    if (shared_bytes > 0 && std::ranges::any_of(kernel.routines, has_hot_loop))
      program->leave_room_for_cache();
    return program;
  }

  std::function<void()> make_graph(std::span<const device::RecordedLaunch> launches) override {
    return cuda::make_graph(queue_, launches);
  }

  bool runs_user_source() const override { return true; }

  std::unique_ptr<device::UserProgram> load_user(const std::string& binary,
                                                 const std::string& name) override {
    return std::make_unique<Program>(queue_, binary, name);
  }

  double speed(ir::Type type) const override { return type == ir::Type::F64 ? double_speed_ : single_speed_; }

 private:
  int device_;
  Nvrtc compiler_;
  plan::Target target_ = describe_target(device_);
  Queue queue_;
  std::optional<Staging> staging_;
  std::once_flag peer_link_made_;
  std::unique_ptr<device::PeerLink> peer_link_;
  /// Every multiprocessor adds at least 64 floats in a cycle.
  double single_speed_ = 64e3 * attribute(device_, DeviceAttribute::Multiprocessors) *
                         attribute(device_, DeviceAttribute::ClockKilohertz);
  double double_speed_ = single_speed_ / attribute(device_, DeviceAttribute::SingleToDoubleRatio);
};

DeviceInfo describe(std::size_t position) {
  DeviceInfo info{.name = fmt::format("cuda:{}", position), .is_gpu = true};
  try {
    const int device = device_at(position);
    constexpr int prohibited_mode = 2;
    if (attribute(device, DeviceAttribute::ComputeMode) == prohibited_mode)
      fail("its compute mode is Prohibited; an administrator can change that with `nvidia-smi -c DEFAULT`");
    // This throws if no NVRTC suits the device, which makes it unavailable.
    compiler_for(device);
    std::array<char, 256> name{};
    check(api().cuDeviceGetName(name.data(), name.size() - 1, device), "describing a device");
    std::size_t memory = 0;
    check(api().cuDeviceTotalMem_v2(&memory, device), "describing a device");
    info.description = name.data();
    info.compute_units = attribute(device, DeviceAttribute::Multiprocessors);
    info.memory_bytes = info.largest_array_bytes = memory;
  } catch (const Error& problem) {
    info.unavailable = problem.what();
  }
  return info;
}

std::vector<DeviceInfo> probe() {
  try {
    api();
  } catch (const DriverFault& problem) {
    return {{.name = "cuda", .unavailable = problem.what(), .is_gpu = true}};
  }
  int count = 0;
  check(api().cuDeviceGetCount(&count), "counting devices");
  if (count == 0) fail("no CUDA device");
  std::vector<DeviceInfo> devices;
  while (static_cast<int>(devices.size()) < count) devices.push_back(describe(devices.size()));
  return devices;
}

std::unique_ptr<device::Backend> open(std::size_t position) {
  return std::make_unique<CudaBackend>(device_at(position));
}

}  // namespace

device::BackendFactory factory() {
  return {.name = "cuda", .probe = probe, .open = open, .survives_fork = false};
}

}  // namespace separatrix::backends::cuda
