#pragma once

#include <memory>

#include "plot/figure.hpp"
#include "results/layout.hpp"

namespace separatrix::plot {

/// Gathers, in bounded memory, the picture that suits a sweep.
class Picture : public results::Sink {
 public:
  virtual std::vector<Panel> panels() = 0;
};

/// `shown` names the columns to draw, or is empty for the obvious ones. The rows of a map are not joined.
/// Throws InputError if a name is unknown, or if there is no such picture.
std::unique_ptr<Picture> make_picture(const results::Layout& layout, const std::vector<std::string>& shown,
                                      bool is_map);

}  // namespace separatrix::plot
