#include "codegen/printer.hpp"
#include "codegen/source.hpp"

namespace separatrix::codegen {
namespace {

constexpr std::string_view opencl_prelude = R"(#pragma OPENCL FP_CONTRACT OFF
typedef uchar u8;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
#define as_f32(x) as_float((u32)(x))
#define bits_f32 as_uint
#define count_bits popcount
#define load_once(p) (*(p))
#define team_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define warp_barrier team_barrier
#define first_in_lockstep index
#define last_in_lockstep index
#ifdef __NV_CL_C_VERSION
#define is_sparse() ({ u32 lanes; asm volatile("activemask.b32 %0;" : "=r"(lanes)); popcount(lanes) <= 16; })
#else
#define is_sparse() false
#endif
)";

// Kept apart because double precision is optional.
constexpr std::string_view double_prelude = R"(#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define as_f64(x) as_double((u64)(x))
#define bits_f64 as_ulong
)";

}  // namespace

std::string opencl_source(const ir::Graph& kernel) {
  const int team = kernel.pace.team;
  const std::string place = team == 0 ? "  if (index >= end) return;\n"
                                      : fmt::format(
                                            "  const i64 team = first / {} + (i64)get_group_id(0);\n"
                                            "  const i32 thread = (i32)get_local_id(0);\n",
                                            team);
  return fmt::format(R"(// {}
{}{}
{}__kernel {}void {}(
{}) {{
{}  const i64 index = first + (i64)get_global_id(0);
{}{}}}
)",
                     kernel.name, opencl_prelude, kernel.uses(ir::Type::F64) ? double_prelude : "",
                     callee_definitions(kernel, "__attribute__((noinline))") +
                         routine_definitions(kernel, "__attribute__((noinline))", "__global "),
                     team == 0 ? "" : fmt::format("__attribute__((reqd_work_group_size({}, 1, 1))) ", team),
                     entry_point, parameter_list(kernel, "__global ", "restrict"),
                     local_buffers(kernel, "__local "), place, Printer(kernel).statements(1));
}

}  // namespace separatrix::codegen
