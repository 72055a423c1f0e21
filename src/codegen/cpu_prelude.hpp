#pragma once

#include <string>

#include "ir/graph.hpp"
#include "plan/vector_schedule.hpp"

namespace separatrix::codegen {

/// The types and helper functions that a CPU kernel is written in. It includes no header, since parsing
/// <immintrin.h> alone would take longer than compiling the kernel.
std::string cpu_prelude(const ir::Graph& kernel, const plan::VectorSchedule& schedule);

}  // namespace separatrix::codegen
