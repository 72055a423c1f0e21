#include "io/csv.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

namespace separatrix::io {
namespace {

std::string header_cell(const std::string& name) {
  if (name.find_first_of(",\"\r\n") == std::string::npos) return name;
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string_view print_rows(const std::vector<Column>& columns, std::size_t first, std::size_t end,
                            std::vector<char>& room) {
  room.resize(std::max(room.size(), (end - first) * columns.size() * (longest_cell + 1)));
  char* out = room.data();
  for (std::size_t row = first; row < end; ++row) {
    for (const Column& column : columns) {
      out = column.print(row, out);
      *out++ = ',';
    }
    out[-1] = '\n';
  }
  return {room.data(), static_cast<std::size_t>(out - room.data())};
}

}  // namespace

void write_csv(const std::vector<Column>& columns, std::size_t rows,
               const std::function<void(std::string_view)>& write) {
  std::string header;
  for (const Column& column : columns) header += header_cell(column.name) + ',';
  header.back() = '\n';
  write(header);

  constexpr std::size_t cells_per_piece = 1 << 17;
  const std::size_t piece = std::max<std::size_t>(cells_per_piece / columns.size(), 1);
  // An exception may not leave a parallel region.
  std::exception_ptr problem;
  std::atomic<bool> has_failed = false;
#pragma omp parallel if (rows > piece)
  {
    std::vector<char> room;
#pragma omp for ordered schedule(dynamic)
    for (std::size_t first = 0; first < rows; first += piece) {
      if (has_failed) continue;
      const std::string_view text = print_rows(columns, first, std::min(first + piece, rows), room);
#pragma omp ordered
      try {
        if (!has_failed) write(text);
      } catch (...) {
        problem = std::current_exception();
        has_failed = true;
      }
    }
  }
  if (problem) std::rethrow_exception(problem);
}

}  // namespace separatrix::io
