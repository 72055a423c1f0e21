#include "base/error.hpp"
#include "results/hdf5.hpp"

namespace separatrix::results {
namespace {

[[noreturn]] void refuse_hdf5() {
  refuse("this program was built without HDF5; install libhdf5-dev and build it again");
}

}  // namespace

std::unique_ptr<Sink> make_hdf5(const Layout& /*layout*/, const Recipe& /*recipe*/,
                                const Attributes& /*options*/, AtomicFile& /*file*/) {
  refuse_hdf5();
}

Recipe read_recipe(const std::string& /*path*/) { refuse_hdf5(); }

}  // namespace separatrix::results
