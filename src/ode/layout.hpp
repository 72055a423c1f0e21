#pragma once

#include <cstdint>
#include <separatrix/status.hpp>

// What an ensemble's kernel and the host that launches it agree on.
namespace separatrix::ode::layout {

/// The first buffers. A row holds one element for each member.
enum Buffer : std::uint32_t {
  Reals,     ///< A row for each state, then the rows of RealRow.
  Counts,    ///< The rows of CountRow, as i64.
  Statuses,  ///< One row, as i32.
  SaveTimes,
  Saved,    ///< For each state, a row for each save time.
  Slowest,  ///< One i32: the least progress of any member that is still running, out of `progress_scale`.
  BufferCount,
};

enum RealRow { Time, StepSize, RealRowCount };
enum CountRow { Steps, RejectedSteps, NextSave, CountRowCount };

/// The first inputs, all i64.
enum Input {
  Members,
  IsFirstLaunch,
  Budget,  ///< The most steps that a member may take in this launch.
  MaxSteps,
  SaveCount,
  SaveTimesRise,
  InputCount,
};

inline constexpr std::int32_t progress_scale = 1 << 30;

/// A member that is still running when launches stop has been cancelled.
inline constexpr Status running = Status::Cancelled;

}  // namespace separatrix::ode::layout
