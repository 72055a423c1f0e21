#pragma once

#include <memory>

#include "backends/cuda/program.hpp"
#include "device/peer_link.hpp"

namespace separatrix::backends::cuda {

std::unique_ptr<device::PeerLink> make_peer_link(Queue queue);

}  // namespace separatrix::backends::cuda
