#pragma once

#include "cli/job.hpp"
#include "plot/picture.hpp"

namespace separatrix::cli {

/// The table and the picture. They are opened before the solve, so that a bad name costs no time.
class Outputs : public results::Sink {
 public:
  Outputs(const Job& job, const RunFlags& flags);

  void add(const results::Chunk& chunk) override;
  /// Only now do the files take their names.
  void commit();

 private:
  void open_table(const Flag& out);

  const Job& job_;
  std::optional<AtomicFile> table_file_, picture_file_;
  std::unique_ptr<results::Sink> table_;
  std::unique_ptr<plot::Picture> picture_;
  plot::Format picture_format_ = plot::Format::Png;
};

}  // namespace separatrix::cli
