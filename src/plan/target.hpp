#pragma once

#include <cstddef>

namespace separatrix::plan {

// See plan/tile/costs.hpp.
struct GpuCosts;
struct CpuCosts;
extern const GpuCosts usual_gpu_costs;
extern const CpuCosts usual_cpu_costs;

/// OpenCL guarantees 1,024 bytes of arguments. A buffer or a scalar takes 8 at most, and so do the two ends
/// of the range.
inline constexpr std::size_t portable_argument_slots = 1024 / 8 - 2;

/// What the schedules need to know about a device. It decides how fast a kernel runs, and never its results.
///
/// Each back end fills in what its device reports. The defaults of the GPU fields describe an NVIDIA card,
/// but for shared memory, where they give the least that OpenCL guarantees.
struct Target {
  enum class Kind {
    Scalar,  ///< Each index runs by itself.
    Vector,  ///< A CPU: neighbouring indices run in lockstep in SIMD vectors.
    Gpu,     ///< Threads run in lockstep in warps, and cooperate in teams (CUDA's blocks).
  };

  /// No device runs more indices than this in lockstep. Data that is laid out for lockstep access is padded
  /// to a multiple of it.
  static constexpr int most_in_lockstep = 64;

  Kind kind = Kind::Scalar;
  /// Cores, or a GPU's multiprocessors.
  int units = 1;

  // A GPU.

  /// The threads of a warp (AMD's wavefront): a power of two, up to `most_in_lockstep`.
  int warp_width = 32;
  /// The most threads in a team.
  int largest_team = 1024;
  /// The shared memory (OpenCL's local memory) that one team may declare.
  std::size_t shared_bytes = 32 << 10;
  /// What a kernel with routines may have, if the device gives more to one that asks for it.
  std::size_t requestable_shared_bytes = 0;
  /// The 32-bit registers of one unit, which its resident threads divide among them.
  int registers_per_unit = 65536;
  /// The most registers that a schedule may plan for one thread to use. It is below the hardware's limit, to
  /// leave the compiler some for addresses and temporaries.
  int registers_per_thread = 208;
  /// Whether its compiler copes with the hundreds of barriers in a kernel whose teams each share a member of
  /// an ensemble. PoCL's takes many minutes.
  bool shares_members = true;
  /// Whether its tensor cores multiply doubles with the bits of FMAs taken in order. See Op::TensorFmaEven.
  bool has_ordered_tensor_fma = false;
  const GpuCosts* gpu_costs = &usual_gpu_costs;

  // A CPU.

  int vector_bytes = 16;
  /// A core's first-level data cache.
  std::size_t first_cache_bytes = 32 << 10;
  /// How much of a tile a core can keep in the caches that it does not share with other cores.
  std::size_t private_cache_bytes = 512 << 10;
  const CpuCosts* cpu_costs = &usual_cpu_costs;

  /// How many buffers and scalars a kernel may take.
  std::size_t argument_slots = portable_argument_slots;
};

}  // namespace separatrix::plan
