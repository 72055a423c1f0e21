#pragma once

#include <memory>
#include <string>

#include "array/sparse/pieces.hpp"

// A product is an ordinary term, of shifts or of look-ups in a loop, so the planner fuses it like any other.
namespace separatrix::array {

class SparseFormat {
 public:
  SparseFormat() = default;
  SparseFormat(const SparseFormat&) = delete;
  SparseFormat& operator=(const SparseFormat&) = delete;
  virtual ~SparseFormat() = default;

  virtual detail::Term times(const detail::Term& x) const = 0;
  virtual std::string description() const = 0;
};

/// Null unless the matrix is square and its entries mostly fill a few diagonals, which may wrap round. That
/// does not depend on the device. A row is summed from its lowest diagonal up.
std::unique_ptr<SparseFormat> as_diagonals(const Block& block);

/// For any matrix. A row is summed in the pieces that pieces.hpp says, and those sums likewise, whatever the
/// device.
std::unique_ptr<SparseFormat> as_slices(const Device& device, detail::ElementType type,
                                        const RowCutter& cutter);

/// The same sums on a group, whose partitions exchange only the elements that their rows read.
std::unique_ptr<SparseFormat> as_partitioned_slices(const Block& block);

}  // namespace separatrix::array
