#include <algorithm>
#include <cmath>
#include <map>

#include "codegen/printer.hpp"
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
static __device__ __forceinline__ f64 pinned(f64 x) { asm volatile("" : "+d"(x)); return x; }
)";

// A double that needs all 64 bits takes two instructions to make, at each use, and one or none to read from
// here.
class CudaPrinter : public Printer {
 public:
  explicit CudaPrinter(const ir::Graph& kernel) : Printer(kernel) {
    constexpr std::size_t most = 1024;
    for (ir::Id id = 0; id < kernel.nodes.size() && table_.size() < most; ++id) {
      const ir::Node& node = kernel[id];
      const bool is_long = node.op == ir::Op::Constant && node.type == ir::Type::F64 &&
                           static_cast<std::uint32_t>(node.payload) != 0;
      if (is_long && std::isfinite(decode(node.type, node.payload))) table_.emplace(id, table_.size());
    }
  }

  std::string constants() const {
    std::string text;
    for (const auto& [id, place] : table_) text += fmt::format("    {},\n", Printer::name(id, 0));
    return table_.empty() ? "" : fmt::format("__constant__ f64 constants[] = {{\n{}}};\n\n", text);
  }

 private:
  std::string name(ir::Id id, int copy) const override {
    const auto found = table_.find(id);
    return found == table_.end() ? Printer::name(id, copy) : fmt::format("constants[{}]", found->second);
  }

  // To save a register, NVVM would move such a product into the loop, and compute it every time round.
  std::string expression(ir::Id id, int copy) const override {
    const ir::Node& node = graph()[id];
    const auto feeds = [&](const ir::Region& loop) {
      return loop.is_hot && loop.parent == node.region && std::ranges::any_of(loop.body, [&](ir::Id user) {
               return std::ranges::count(graph()[user].operands(), id) > 0;
             });
    };
    const bool is_pinned = node.op == ir::Op::Multiply && node.type == ir::Type::F64 &&
                           std::ranges::any_of(graph().regions, feeds);
    return fmt::format(fmt::runtime(is_pinned ? "pinned({})" : "{}"), Printer::expression(id, copy));
  }

  std::map<ir::Id, std::size_t> table_;
};

}  // namespace

std::string cuda_source(const ir::Graph& kernel) {
  CudaPrinter printer(kernel);
  const int team = kernel.pace.team;
  const int resident = kernel.pace.resident_teams;
  const std::string bounds = team + resident == 0 ? ""
                                                  : fmt::format("__launch_bounds__({}, {}) ",
                                                                team == 0 ? usual_block : team, resident);
  const std::string place =
      team == 0
          ? "  if (index >= end) return;\n"
          : fmt::format("  const i64 team = first / {} + blockIdx.x;\n  const i32 thread = threadIdx.x;\n",
                        team);
  return fmt::format(R"(// {}
{}
{}extern "C" __global__ void {}{}(
{}) {{
{}  const i64 index = first + (i64)blockIdx.x * blockDim.x + threadIdx.x;
{}{}}}
)",
                     kernel.name, cuda_prelude,
                     printer.constants() + callee_definitions(kernel, "static __device__ __noinline__") +
                         routine_definitions(kernel, "static __device__ __noinline__", ""),
                     bounds, entry_point, parameter_list(kernel, "", "__restrict__"),
                     local_buffers(kernel, "__shared__ "), place, printer.statements(1));
}

}  // namespace separatrix::codegen
