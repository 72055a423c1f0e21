#include "codegen/printer.hpp"
#include "codegen/source.hpp"

namespace separatrix::codegen {
namespace {

constexpr std::string_view prelude = R"(typedef unsigned char u8;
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
#define atomic_min atomicMin
)";

}  // namespace

std::string cuda_source(const ir::Graph& kernel) {
  return fmt::format(R"(// {}
{}
{}extern "C" __global__ void {}(
{}) {{
  const i64 index = first + (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= end) return;
{}}}
)",
                     kernel.name, prelude, callee_definitions(kernel, "static __device__ __noinline__"),
                     entry_point, parameter_list(kernel, "", "__restrict__"), Printer(kernel).statements(1));
}

}  // namespace separatrix::codegen
