#pragma once

#include <separatrix/device.hpp>

#include "cli/job.hpp"

// A sweep is solved a run of members at a time, so that it need not fit in memory.
namespace separatrix::cli {

/// How many members to solve at once.
std::size_t chunk_size(const Job& job, const Device& device);

/// Gives the solver's state, from which a later run can go on.
using TakeSnapshot = std::function<std::string()>;
/// Called about ten times a second, with the fraction of the chunk that is done. It may throw.
using ChunkProgress = std::function<void(double, const TakeSnapshot&)>;

/// Fills the chunk's bytes, on rank 0. It goes on from `snapshot`, unless that is empty or from another
/// solver.
void solve_chunk(const Job& job, const Device& device, results::Chunk& chunk, std::string_view snapshot,
                 const ChunkProgress& progress);

std::string explain_job(const Job& job, const Device& device);

}  // namespace separatrix::cli
