#include <fmt/core.h>

#include "results/formats.hpp"

namespace separatrix::results {
namespace {

constexpr std::size_t status_bytes = 16;

std::string python_string(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '\'' && c != '\\';
    literal += is_plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return literal + "'";
}

std::string npy_header(const std::vector<Column>& columns, std::size_t rows) {
  std::set<std::string> taken = {"member", "status", "steps"};
  std::string text = "{'descr': [";
  for (const Column& column : columns) {
    text += fmt::format("({}, '{}'), ",
                        python_string(column.is_ours ? column.name : unique_name(column.name, taken)),
                        column.type == Type::Status  ? fmt::format("|S{}", status_bytes)
                        : column.type == Type::Count ? "<i8"
                                                     : fmt::format("<f{}", size_of(column.type)));
  }
  text += fmt::format("], 'fortran_order': False, 'shape': ({},), }}", rows);
  // The second version differs only in the width of the length. The data starts on a multiple of 64.
  const std::size_t width = text.size() < 65'000 ? 2 : 4;
  text.append(63 - (8 + width + text.size()) % 64, ' ').push_back('\n');
  std::string start = {'\x93', 'N', 'U', 'M', 'P', 'Y', static_cast<char>(width / 2), 0};
  for (std::size_t i = 0; i < width; ++i) start += static_cast<char>(text.size() >> (8 * i));
  return start + text;
}

class Npy : public Sink {
 public:
  Npy(const Layout& layout, Write write)
      : rows_(layout.rows),
        columns_(columns_of(layout)),
        header_(npy_header(columns_, layout.members * layout.rows)),
        write_(std::move(write)) {}

  std::size_t header_size() const { return header_.size(); }

  void add(const Chunk& chunk) override {
    if (chunk.first == 0) write_(header_);
    const auto format = [&](std::size_t member, std::size_t row, char* out) {
      for (const Column& column : columns_) {
        column.read(chunk, member, row, out);
        out += column.type == Type::Status ? spell_status(out) : size_of(column.type);
      }
      return out;
    };
    write_rows(chunk.count, rows_, 8 * columns_.size() + status_bytes, format, write_);
  }

 private:
  static std::size_t spell_status(char* cell) {
    Status status = {};
    std::memcpy(&status, cell, sizeof(status));
    std::memset(cell, 0, status_bytes);
    to_string(status).copy(cell, status_bytes);
    return status_bytes;
  }

  std::size_t rows_;
  std::vector<Column> columns_;
  std::string header_;
  Write write_;
};

}  // namespace

std::unique_ptr<Sink> make_npy(const Layout& layout, Write write,
                               const std::function<void(std::string_view)>& warn) {
  constexpr std::size_t longest_by_default = 10'000;
  auto sink = std::make_unique<Npy>(layout, std::move(write));
  if (sink->header_size() > longest_by_default)
    warn(fmt::format("with so many columns, numpy.load needs max_header_size={}; HDF5 has no such limit",
                     sink->header_size()));
  return sink;
}

}  // namespace separatrix::results
