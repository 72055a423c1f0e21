#pragma once

#include "ode/frame.hpp"

// Each advances a running member until it ends or has used the launch's budget. Where a launch stops changes
// no bit.
namespace separatrix::ode {

Member advance_fixed(const Frame& frame, Member member);
Member advance_adaptive(const Frame& frame, Member member);

/// The whole kernel: start or resume each member, advance it, and put it back.
ir::Graph ensemble_kernel(const Problem& problem);

}  // namespace separatrix::ode
