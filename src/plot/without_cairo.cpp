#include "base/error.hpp"
#include "plot/figure.hpp"

namespace separatrix::plot {

void require_renderer() {
  refuse("this program was built without Cairo; install libcairo2-dev and build it again");
}

std::string render(const Figure& /*figure*/, Format /*format*/) { internal_error("there is no renderer"); }

}  // namespace separatrix::plot
