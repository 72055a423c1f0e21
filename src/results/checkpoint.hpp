#pragma once

#include <optional>

#include "base/records.hpp"
#include "results/layout.hpp"

namespace separatrix::results {

/// A sweep's checkpoint: a file that grows by a record for each finished chunk, and beside it another with
/// the members that are under way.
class Checkpoint : public Sink {
 public:
  /// Creates it, or else opens it, and throws InputError unless it was made with the same `identity`.
  Checkpoint(const std::string& path, const Layout& layout, const std::string& identity);

  /// Gives each finished chunk in turn. Call it until it returns false, before anything is added.
  bool read(Chunk& chunk);
  /// Once this returns, the chunk survives a power cut.
  void add(const Chunk& chunk) override;

  /// The bytes are a solver's own.
  void save_unfinished(const Chunk& chunk) const;
  std::optional<Chunk> unfinished() const;

  void remove() const;

 private:
  std::string path_, unfinished_path_, identity_;
  const Layout& layout_;
  Descriptor file_;
  std::optional<RecordReader> reader_;
  std::size_t finished_ = 0;
};

}  // namespace separatrix::results
