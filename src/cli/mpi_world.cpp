#include <separatrix/mpi.hpp>

#include "cli/ranks.hpp"

namespace separatrix::cli {

std::unique_ptr<detail::Transport> start_mpi() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  return std::make_unique<detail::MpiTransport>(MPI_COMM_WORLD);
}

void end_mpi() { MPI_Finalize(); }

}  // namespace separatrix::cli
