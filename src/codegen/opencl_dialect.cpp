#include "codegen/printer.hpp"
#include "codegen/source.hpp"

namespace separatrix::codegen {
namespace {

constexpr std::string_view prelude = R"(#pragma OPENCL FP_CONTRACT OFF
typedef uchar u8;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
#define as_f32(x) as_float((u32)(x))
#define bits_f32 as_uint
)";

// Kept apart because double precision is optional.
constexpr std::string_view double_prelude = R"(#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define as_f64(x) as_double((u64)(x))
#define bits_f64 as_ulong
)";

}  // namespace

std::string opencl_source(const ir::Graph& kernel) {
  return fmt::format(R"(// {}
{}{}
{}__kernel void {}(
{}) {{
  const i64 index = first + (i64)get_global_id(0);
  if (index >= end) return;
{}}}
)",
                     kernel.name, prelude, kernel.uses(ir::Type::F64) ? double_prelude : "",
                     callee_definitions(kernel, "__attribute__((noinline))"), entry_point,
                     parameter_list(kernel, "__global ", "restrict"), Printer(kernel).statements(1));
}

}  // namespace separatrix::codegen
