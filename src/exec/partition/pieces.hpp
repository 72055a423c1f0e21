#pragma once

#include <functional>
#include <mutex>

#include "exec/partition/transfer.hpp"
#include "exec/run_plan.hpp"

namespace separatrix::exec {

/// One for each partition. Those of other ranks are empty.
using Locals = std::vector<Operand>;

/// Some columns of every row.
struct Piece {
  Span columns;
  std::size_t partition;
  /// Where its rows start, one after another. It is empty on other ranks.
  Operand start;
};

/// Where the elements of a group's allocation are. Most have one row, of all their elements. Once an array
/// can see them, they never change.
class Pieces {
 public:
  /// Each partition has these elements too, where positions past either end wrap round.
  struct Copy {
    Spans spans;
    Locals locals;
  };

  /// The pieces fill a row, in order.
  explicit Pieces(std::vector<Piece> pieces);

  std::int64_t width() const { return pieces_.empty() ? 0 : pieces_.back().columns.end; }
  /// Calls `visit` with each run that `span` has in one piece: where it is, and how many elements.
  void locate(Span span, const std::function<void(std::size_t partition, Operand, std::size_t)>& visit) const;

  void add_copy(Copy copy);
  std::optional<Operand> find_in_copies(std::size_t partition, Span span) const;

  /// If set, this stands for a sparse matrix and has no elements. It gives the product with a vector.
  std::function<Memory(const Operand&)> multiply;

 private:
  std::vector<Piece> pieces_;
  mutable std::mutex mutex_;
  std::vector<Copy> copies_;
};

/// The allocation of which each partition has one span.
Memory assemble(Context& context, const Spans& spans, const Locals& locals);
/// The same, where each has all of it.
Memory assemble_replicas(Context& context, std::size_t size, const Locals& locals);
/// Uninitialised, and shared out by Group::elements.
Memory allocate_in_pieces(Context& context, const Shape& shape, std::size_t element_bytes);

/// A run of elements in a group's allocation. What moves any of them must be called by every rank.
struct PartitionedArray {
  Operand start;
  std::size_t size;
  std::size_t element_bytes;

  /// Copies a span, whose positions wrap round, to a partition.
  void copy(Transfer& transfer, Transfer::End to, Span span) const;
  void copy_to_host(Transfer& transfer, int rank, char* to, Span span) const;

  /// Gives a partition some spans, one after another, by the end of the transfer. It copies only if it must.
  Operand fetch(Transfer& transfer, std::size_t partition, const std::vector<Span>& spans) const;
  /// One span for each partition.
  Locals fetch(Transfer& transfer, const Spans& spans) const;
  /// Gives each partition all of it. Small arrays keep those copies.
  Locals replicas() const;

  /// Writes whichever of these elements this rank has, and sends nothing.
  void upload(Span span, const char* values) const;

 private:
  const Group& group() const { return *start.memory->context().group(); }
  Pieces& pieces() const { return *start.memory->pieces(); }
  std::optional<Operand> find(std::size_t partition, Span span) const;
  void locate(Span span, const std::function<void(Transfer::End, std::size_t bytes)>& visit) const;
};

}  // namespace separatrix::exec
