#pragma once

#include <cstdint>
#include <string>

namespace separatrix {

/// A device, or a back end that has none to offer.
struct DeviceInfo {
  /// What Device's constructor takes, such as "cuda:0".
  std::string name;
  /// Why it cannot be used. Empty if it can, and only then are the other fields set.
  std::string unavailable = {};
  /// The maker's name for it.
  std::string description = {};
  bool is_gpu = false;
  int compute_units = 0;
  std::uint64_t memory_bytes = 0;
  std::uint64_t largest_array_bytes = 0;
  bool has_double = true;
  /// Where its results may differ from other devices'. Empty if nowhere.
  std::string inexact = {};
};

}  // namespace separatrix
