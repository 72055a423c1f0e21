// Saves and restores a run that is under way.
#include "base/sha256.hpp"
#include "ode/ensemble/drivers.hpp"
#include "ode/ensemble/run.hpp"
#include "plan/lower.hpp"

namespace separatrix::ode {

// Only the kernel knows what its rows mean. It is written for one target, so that any device can go on.
const std::string& EnsembleRun::snapshot_tag() {
  if (snapshot_tag_.empty()) {
    const Device interpreter("reference");
    const exec::Context& neutral = detail::Access::context(interpreter);
    snapshot_tag_ =
        sha256(neutral.backend().source(plan::lower(ensemble_kernel(problem_, neutral.target()))));
  }
  return snapshot_tag_;
}

std::string EnsembleRun::snapshot() {
  std::string bytes = snapshot_tag();
  bytes.append(reinterpret_cast<const char*>(&started_), sizeof(started_));
  for (const array::Storage* storage : memory()) {
    bytes.resize(bytes.size() + array::bytes_of(*storage));
    download(*storage, bytes.data() + bytes.size() - array::bytes_of(*storage));
  }
  return bytes;
}

bool EnsembleRun::restore(std::string_view snapshot) {
  std::size_t size = snapshot_tag().size() + sizeof(started_);
  for (const array::Storage* storage : memory()) size += array::bytes_of(*storage);
  if (snapshot.size() != size || !snapshot.starts_with(snapshot_tag())) return false;
  const char* next = snapshot.data() + snapshot_tag().size();
  std::memcpy(&started_, next, sizeof(started_));
  next += sizeof(started_);
  for (const array::Storage* storage : memory()) {
    if (storage->size() > 0)
      context_.backend().upload(array::place_of(*storage), next, array::bytes_of(*storage));
    next += array::bytes_of(*storage);
  }
  return true;
}

}  // namespace separatrix::ode
