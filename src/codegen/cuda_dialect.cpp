#include <algorithm>

#include "codegen/cuda_printer.hpp"
#include "codegen/source.hpp"

namespace separatrix::codegen {
namespace {

constexpr std::string_view cuda_prelude = R"(typedef unsigned char u8;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define as_f32(x) __uint_as_float((u32)(x))
#define as_f64(x) __longlong_as_double((i64)(x))
#define bits_f32 __float_as_uint
#define bits_f64 __double_as_longlong
#define count_bits(x) (sizeof(x) == 8 ? __popcll(x) : __popc(x))
#define load_once __ldcs
#define load_soon(p) asm volatile("prefetch.global.L2 [%0];" :: "l"(p))
#define atomic_min atomicMin
#define atomic_add atomicAdd
#define is_sparse() (__popc(__activemask()) <= 16)
#define team_barrier __syncthreads
#define warp_barrier __syncwarp
#define fast_sin __sinf
#define fast_cos __cosf
#define fast_exp __expf
#define fast_log __logf
#define fast_divide __fdividef
static __device__ __forceinline__ f32 fast_sqrt(f32 x) { asm("sqrt.approx.f32 %0, %0;" : "+f"(x)); return x; }
#define first_in_lockstep index
#define last_in_lockstep index
)";

constexpr std::string_view tensor_fma = R"(HELPER double2 tensor_fma(double2 factors, f64 even, f64 odd) {
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+d"(even), "+d"(odd) : "d"(factors.x), "d"(factors.y));
  return {even, odd};
}

)";

bool uses_tensor_cores(const ir::Graph& kernel) {
  const auto multiplies = [](const auto& routine) { return uses_tensor_cores(*routine); };
  return std::ranges::count(kernel.nodes, ir::Op::TensorFactors, &ir::Node::op) > 0 ||
         std::ranges::any_of(kernel.routines, multiplies);
}

// The members of a block wait for each other, and few blocks fit on a multiprocessor. So nothing hides the
// loads that start each routine, unless inlining lets the compiler move them.
bool inlines_routines(const ir::Graph& kernel) {
  constexpr std::size_t quick_to_compile = 8000;
  std::size_t nodes = 0;
  for (const ir::Node& node : kernel.nodes) {
    if (node.op == ir::Op::Run) nodes += kernel.routines[node.payload]->nodes.size();
  }
  return kernel.launch_config.has_member_for_each_warp && nodes <= quick_to_compile;
}

// Tells the compiler the size of a block, and for how many blocks a multiprocessor must have registers.
std::string launch_bounds(const ir::LaunchConfig& config) {
  if (config.team == 0 && config.resident_teams == 0) return "";
  const int block = config.team == 0 ? default_block_size : config.team;
  return fmt::format("__launch_bounds__({}, {}) ", block, config.resident_teams);
}

// A launch covers whole teams. Without teams, the last block may have threads past the end.
std::string cuda_preamble(int team) {
  if (team == 0) return "  if (index >= end) return;\n";
  return fmt::format("  const i64 team = first / {} + blockIdx.x;\n  const i32 thread = threadIdx.x;\n",
                     team);
}

// A kernel with routines, or with more shared memory than can be static, has at most one local buffer. It is
// dynamic shared memory, and it is at file scope so that the routines address it directly.
std::string dynamic_buffer(const ir::Graph& kernel) {
  std::string text;
  for (std::size_t i = 0; i < kernel.buffers.size(); ++i) {
    if (kernel.buffers[i].is_local())
      text += fmt::format("extern __shared__ {} buffer{}[];\n", name_of(kernel.buffers[i].type), i);
  }
  return text + '\n';
}

std::string team_definitions(const ir::Graph& kernel) {
  constexpr int warp = 32;
  if (!shares_members(kernel)) return dynamic_shared_bytes(kernel) > 0 ? dynamic_buffer(kernel) : "";
  std::string text = fmt::format(
      "#define member_barrier {}\n",
      kernel.launch_config.team == warp || kernel.launch_config.has_member_for_each_warp ? "__syncwarp"
                                                                                         : "__syncthreads");
  // After a vote, ptxas knows that the warp has not diverged, and leaves out the code that would bring it
  // together.
  text += "#define alike(condition) __any_sync(~0u, condition)\n";
  return text + dynamic_buffer(kernel);
}

}  // namespace

std::size_t dynamic_shared_bytes(const ir::Graph& kernel) {
  constexpr std::size_t most_static_bytes = 48 << 10;
  std::size_t bytes = 0;
  for (const ir::Buffer& buffer : kernel.buffers) bytes += buffer.local_size * size_of(buffer.type);
  return shares_members(kernel) || bytes > most_static_bytes ? bytes : 0;
}

std::string cuda_source(const ir::Graph& kernel) {
  constexpr std::string_view out_of_line = "static __device__ __noinline__";
  CudaPrinter printer(kernel);
  const std::string definitions =
      printer.definitions() + std::string(uses_tensor_cores(kernel) ? tensor_fma : "") +
      team_definitions(kernel) + callee_definitions(kernel, out_of_line) +
      routine_definitions(kernel, inlines_routines(kernel) ? "HELPER" : out_of_line, "");
  return fmt::format(
      R"(// {}
{}
{}extern "C" __global__ void {}{}(
{}) {{
{}  const i64 index = first + (i64)blockIdx.x * blockDim.x + threadIdx.x;
{}{}}}
)",
      kernel.name, cuda_prelude, definitions, launch_bounds(kernel.launch_config), entry_point,
      parameter_list(kernel, "", "__restrict__"),
      dynamic_shared_bytes(kernel) > 0 ? "" : local_buffers(kernel, "__shared__ __align__(16) "),
      cuda_preamble(kernel.launch_config.team), printer.statements(1));
}

}  // namespace separatrix::codegen
