#include "backends/cuda/driver.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/cuda/api.hpp"
#include "backends/cuda/nvrtc.hpp"
#include "codegen/source.hpp"

namespace separatrix::backends::cuda {
namespace {

using device::Handle;
using device::Place;

Address address(Place place) { return std::bit_cast<Address>(place.handle) + place.offset; }

int device_at(std::size_t position) {
  int device = 0;
  check(api().device(&device, static_cast<int>(position)), "finding a device");
  return device;
}

int attribute(int device, DeviceAttribute which) {
  int value = 0;
  check(api().device_attribute(&value, which, device), "describing a device");
  return value;
}

Nvrtc compiler_for(int device) {
  int version = 0;
  check(api().driver_version(&version), "asking its version");
  return {10 * attribute(device, DeviceAttribute::MajorVersion) +
              attribute(device, DeviceAttribute::MinorVersion),
          version / 1000};
}

struct Queue {
  Object context = nullptr;
  Object stream = nullptr;
};

class CudaProgram : public device::Program {
 public:
  CudaProgram(Queue queue, const std::string& binary) : queue_(queue), module_(nullptr, Unload{queue}) {
    const CurrentContext current(queue_.context);
    Object module = nullptr;
    check(api().load_module(&module, binary.c_str()), "loading a kernel");
    module_.reset(module);
    check(api().module_function(&function_, module, codegen::entry_point), "loading a kernel");
    int largest = 0;
    check(api().function_attribute(&largest, FunctionAttribute::LargestBlock, function_), "loading a kernel");
    block_ = std::min(largest, 128);
  }

  void launch(const device::Launch& launch) override {
    constexpr std::int64_t most_blocks = (1U << 31) - 1;
    std::int64_t first = launch.first;
    std::int64_t end = launch.end;
    std::vector<const void*> arguments;
    arguments.reserve(launch.buffers.size() + launch.inputs.size() + 2);
    for (const Handle& buffer : launch.buffers) arguments.push_back(&buffer);
    for (const ir::Bits& input : launch.inputs) arguments.push_back(&input);
    arguments.insert(arguments.end(), {&first, &end});

    const CurrentContext current(queue_.context);
    for (; first < end; first += most_blocks * block_) {
      const auto blocks = static_cast<unsigned>(std::min((end - first + block_ - 1) / block_, most_blocks));
      check(api().launch(function_, blocks, 1, 1, static_cast<unsigned>(block_), 1, 1, 0, queue_.stream,
                         const_cast<void**>(arguments.data()), nullptr),
            "launching a kernel");
    }
  }

 private:
  struct Unload {
    Queue queue;
    void operator()(Object module) const {
      const CurrentContext current(queue.context);
      api().synchronize(queue.stream);
      api().unload_module(module);
    }
  };

  Queue queue_;
  std::unique_ptr<void, Unload> module_;
  Object function_ = nullptr;
  std::int64_t block_ = 0;
};

class CudaBackend : public device::Backend {
 public:
  // The primary context, so that other libraries in the process can share our memory. It is kept until exit.
  explicit CudaBackend(int device) : device_(device), compiler_(compiler_for(device)) {
    check(api().retain_primary_context(&queue_.context, device), "opening a device");
    const CurrentContext current(queue_.context);
    check(api().create_stream(&queue_.stream, 0), "opening a device");
  }

  Handle allocate(std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    Address memory = 0;
    const Result result = api().allocate(&memory, bytes);
    if (result == out_of_memory) return nullptr;
    check(result, "allocating memory");
    return std::bit_cast<Handle>(memory);
  }

  void release(Handle handle) noexcept override {
    const CurrentContext current(queue_.context);
    api().synchronize(queue_.stream);
    api().free(address({handle}));
  }

  void upload(Place to, const void* from, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    check(api().upload(address(to), from, bytes, queue_.stream), "copying to the device");
    finish();
  }

  void download(void* to, Place from, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    check(api().download(to, address(from), bytes, queue_.stream), "copying from the device");
    finish();
  }

  void copy(Place to, Place from, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    check(api().copy(address(to), address(from), bytes, queue_.stream), "copying on the device");
  }

  void fill(Place to, unsigned char byte, std::size_t bytes) override {
    const CurrentContext current(queue_.context);
    check(api().fill(address(to), byte, bytes, queue_.stream), "filling memory");
  }

  void finish() override {
    const CurrentContext current(queue_.context);
    check(api().synchronize(queue_.stream), "running kernels");
  }

  std::string source(const ir::Graph& kernel) const override { return codegen::cuda_source(kernel); }
  std::string toolchain() const override { return compiler_.identity(); }
  std::string compile(const std::string& source) override { return compiler_.compile(source); }

  std::unique_ptr<device::Program> load(const ir::Graph& /*kernel*/, const std::string& binary) override {
    return std::make_unique<CudaProgram>(queue_, binary);
  }

  double speed(ir::Type type) const override { return type == ir::Type::F64 ? double_speed_ : single_speed_; }

 private:
  int device_;
  Nvrtc compiler_;
  Queue queue_;
  double single_speed_ = 64e3 * attribute(device_, DeviceAttribute::Multiprocessors) *
                         attribute(device_, DeviceAttribute::ClockKilohertz);
  double double_speed_ = single_speed_ / attribute(device_, DeviceAttribute::SingleToDoubleRatio);
};

DeviceInfo describe(std::size_t position) {
  DeviceInfo info{.name = fmt::format("cuda:{}", position)};
  try {
    const int device = device_at(position);
    compiler_for(device);
    std::array<char, 256> name{};
    check(api().device_name(name.data(), name.size() - 1, device), "describing a device");
    std::size_t memory = 0;
    check(api().device_memory(&memory, device), "describing a device");
    info.description = name.data();
    info.is_gpu = true;
    info.compute_units = attribute(device, DeviceAttribute::Multiprocessors);
    info.memory_bytes = info.largest_array_bytes = memory;
  } catch (const Error& problem) {
    info.unavailable = problem.what();
  }
  return info;
}

std::vector<DeviceInfo> probe() {
  int count = 0;
  check(api().device_count(&count), "counting devices");
  if (count == 0) fail("no CUDA device");
  std::vector<DeviceInfo> devices;
  while (static_cast<int>(devices.size()) < count) devices.push_back(describe(devices.size()));
  return devices;
}

std::unique_ptr<device::Backend> open(std::size_t position) {
  return std::make_unique<CudaBackend>(device_at(position));
}

}  // namespace

device::Driver driver() { return {"cuda", probe, open, false}; }

}  // namespace separatrix::backends::cuda
