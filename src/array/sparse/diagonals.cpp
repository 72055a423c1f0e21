#include <algorithm>
#include <cmath>
#include <separatrix/stencil.hpp>

#include "array/sparse/format.hpp"
#include "array/term.hpp"

namespace separatrix::array {
namespace {

using detail::Term;

// Enough for a 27-point stencil.
constexpr std::size_t most_diagonals = 32;

std::int64_t wrapped_offset(std::size_t row, std::size_t column, std::size_t size) {
  const std::size_t ahead = column >= row ? column - row : column + size - row;
  return static_cast<std::int64_t>(ahead) - (2 * ahead > size ? static_cast<std::int64_t>(size) : 0);
}

// In rising order, or empty if there are too many.
std::vector<std::int64_t> find_offsets(const Rows& rows) {
  std::vector<std::int64_t> offsets;
  for (std::size_t row = 0; row < rows.count(); ++row) {
    for (std::size_t entry = rows.start(row); entry < rows.start(row + 1); ++entry) {
      const std::int64_t offset = wrapped_offset(row, rows.column(entry), rows.count());
      const auto place = std::lower_bound(offsets.begin(), offsets.end(), offset);
      if (place == offsets.end() || *place != offset) offsets.insert(place, offset);
      if (offsets.size() > most_diagonals) return {};
    }
  }
  return offsets;
}

struct Diagonal {
  std::int64_t offset;
  /// A scalar or an array.
  Term values;
  /// Unset if every row has an entry. An absent one must not turn an infinity in x into NaN.
  Term is_present;
};

Diagonal make_diagonal(const Device& device, detail::ElementType type, std::int64_t offset,
                       const std::vector<double>& values) {
  const double first = *std::find_if(values.begin(), values.end(), [](double value) { return value != 0; });
  const bool has_gaps = std::count(values.begin(), values.end(), 0.0) > 0;
  if (std::all_of(values.begin(), values.end(), [&](double value) { return value == 0 || value == first; })) {
    const ir::Bits bits = encode(ir_type(type), first);
    return {offset, detail::scalar(type, &bits), has_gaps ? Array<bool>(device, values).read() : nullptr};
  }
  const Term stored = read(upload_as(device, type, values));
  return {offset, stored, has_gaps ? convert(stored, detail::ElementType::Bool) : nullptr};
}

class Diagonals : public SparseFormat {
 public:
  explicit Diagonals(std::vector<Diagonal> diagonals) : diagonals_(std::move(diagonals)) {}

  Term times(const Term& x) const override {
    Term sum = detail::literal(element_type(x->type), 0);
    for (const Diagonal& diagonal : diagonals_) {
      const Term more = detail::apply<"fma">(
          diagonal.values, detail::shift(x, diagonal.offset, Edge::Rule::Periodic, {}), sum);
      sum = diagonal.is_present ? detail::apply<"select">(diagonal.is_present, more, sum) : more;
    }
    return sum;
  }

  std::string description() const override {
    const auto is_constant = [](const Diagonal& diagonal) { return !diagonal.values->extent.shape; };
    return fmt::format("{} diagonals, {} of them constant", diagonals_.size(),
                       std::count_if(diagonals_.begin(), diagonals_.end(), is_constant));
  }

 private:
  std::vector<Diagonal> diagonals_;
};

}  // namespace

std::unique_ptr<SparseFormat> as_diagonals(const Device& device, detail::ElementType type, const Rows& rows) {
  const std::size_t size = rows.count();
  if (size != rows.column_count) return nullptr;
  const std::vector<std::int64_t> offsets = find_offsets(rows);
  // A small dense matrix would have a kernel of its own, for no gain.
  if (offsets.empty() || size < 3 * offsets.size() || 2 * rows.values.size() < offsets.size() * size)
    return nullptr;

  std::vector<std::vector<double>> values(offsets.size(), std::vector<double>(size));
  for (std::size_t row = 0; row < size; ++row) {
    for (std::size_t entry = rows.start(row); entry < rows.start(row + 1); ++entry) {
      const auto found =
          std::lower_bound(offsets.begin(), offsets.end(), wrapped_offset(row, rows.column(entry), size));
      values[static_cast<std::size_t>(found - offsets.begin())][row] = rows.values[entry];
    }
  }
  std::vector<Diagonal> diagonals;
  for (std::size_t i = 0; i < offsets.size(); ++i)
    diagonals.push_back(make_diagonal(device, type, offsets[i], values[i]));
  return std::make_unique<Diagonals>(std::move(diagonals));
}

}  // namespace separatrix::array
