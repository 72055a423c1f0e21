#pragma once

#include <functional>
#include <vector>

namespace bench {

/// Someone else's way to solve a problem, set up and ready to time.
struct Baseline {
  /// Returns when the work is done.
  std::function<void()> run;
  std::function<std::vector<double>()> result;
};

/// A square matrix in compressed rows.
struct Csr {
  std::vector<int> starts = {0};
  std::vector<int> columns;
  std::vector<double> values;

  int size() const { return static_cast<int>(starts.size()) - 1; }
};

}  // namespace bench
