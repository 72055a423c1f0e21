#include "results/checkpoint.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace separatrix::results {
namespace {

constexpr std::string_view finished_kind = "sweep";
constexpr std::string_view unfinished_kind = "unfinished sweep";

std::string start_of_chunk(const Chunk& chunk) {
  return start_of_record(fmt::format("{} {}", chunk.first, chunk.count), chunk.bytes);
}

bool read_chunk(RecordReader& reader, Chunk& chunk, std::size_t members) {
  Record record = {{}, std::move(chunk.bytes)};
  if (!reader.read(record)) return false;
  const std::vector<std::string_view> numbers = split(record.head, ' ');
  chunk = {static_cast<std::size_t>(parse_count(numbers.front()).value_or(0)),
           static_cast<std::size_t>(parse_count(numbers.back()).value_or(0)), std::move(record.body)};
  return chunk.count > 0 && chunk.first + chunk.count <= members;
}

}  // namespace

Checkpoint::Checkpoint(const std::string& path, const Layout& layout, const std::string& identity)
    : path_(path), unfinished_path_(path + ".unfinished"), identity_(identity), layout_(layout) {
  std::error_code absent;
  if (!std::filesystem::exists(path, absent) || std::filesystem::file_size(path, absent) == 0) {
    AtomicFile created(path);
    created.write(first_line_of_checkpoint(finished_kind) + start_of_record(identity, ""));
    created.commit(AtomicFile::Durability::PowerLoss);
  }
  file_.reset(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  if (file_.get() < 0) refuse("cannot open the checkpoint {}: {}", path, describe_errno(errno));
  // Some network file systems have no locks.
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    refuse("another run is using the checkpoint {}", path);
  Record stored;
  if (!reader_.emplace(file_.get(), path, finished_kind).read(stored))
    refuse("the checkpoint {} is damaged; remove it to start again", path);
  require_same_run(path, stored.head, identity);
}

bool Checkpoint::read(Chunk& chunk) {
  const std::uint64_t end = reader_->position();
  if (read_chunk(*reader_, chunk, layout_.members) && chunk.first == finished_ &&
      chunk.bytes.size() == chunk.count * layout_.bytes_a_member()) {
    finished_ += chunk.count;
    return true;
  }
  // What follows was being written when the last run ended.
  if (ftruncate(file_.get(), static_cast<off_t>(end)) != 0)
    fail("cannot write {}: {}", path_, describe_errno(errno));
  return false;
}

void Checkpoint::add(const Chunk& chunk) {
  write_all(file_.get(), start_of_chunk(chunk), path_);
  write_all(file_.get(), chunk.bytes, path_);
  if (fdatasync(file_.get()) != 0) fail("cannot write {}: {}", path_, describe_errno(errno));
}

void Checkpoint::save_unfinished(const Chunk& chunk) const {
  AtomicFile file(unfinished_path_);
  file.write(first_line_of_checkpoint(unfinished_kind) + start_of_record(identity_, "") +
             start_of_chunk(chunk));
  file.write(chunk.bytes);
  file.commit(AtomicFile::Durability::PowerLoss);
}

std::optional<Chunk> Checkpoint::unfinished() const {
  const Descriptor file(open(unfinished_path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return std::nullopt;
  RecordReader reader(file.get(), unfinished_path_, unfinished_kind);
  Record stored;
  Chunk chunk;
  if (reader.read(stored) && stored.head == identity_ && read_chunk(reader, chunk, layout_.members) &&
      chunk.first == finished_)
    return chunk;
  return std::nullopt;
}

void Checkpoint::remove() const {
  for (const std::string* path : {&unfinished_path_, &path_}) unlink(path->c_str());
}

}  // namespace separatrix::results
