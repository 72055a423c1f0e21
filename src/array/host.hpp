#pragma once

#include <functional>

#include "array/storage.hpp"
#include "exec/partition/pieces.hpp"

// Moves elements between the host and a device, which may be a group. Every rank must make these calls.
namespace separatrix::array {

exec::PartitionedArray partitioned(const Storage& storage);

/// The elements that are this rank's to compute.
Span local_span(const exec::Context& context, const Shape& shape);

/// Rank 0 alone gets these elements, or gives them. The second is only for an array that nothing else can
/// see.
void download_to_first_rank(const Storage& storage, Span span, void* values);
void upload_from_first_rank(const Storage& storage, Span span, std::string_view bytes);

}  // namespace separatrix::array
