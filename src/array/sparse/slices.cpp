// Rows are stored in slices, as high as the lanes that run in lockstep. A slice holds each row's first entry,
// then each one's second, and so on, padded with zeros. With a height of 1 that is CSR, and otherwise it is
// ELL. Rows that are too long for their slice are cut into pieces, which are sorted by length and summed
// beforehand.
#include <algorithm>
#include <numeric>
#include <separatrix/control.hpp>
#include <separatrix/math.hpp>

#include "array/sparse/format.hpp"
#include "array/views.hpp"

namespace separatrix::array {
namespace {

using detail::ElementType;
using detail::Term;
using Position = Expr<std::int64_t>;

constexpr std::size_t piece = 32;

// Vectors pay only where they waste next to nothing on padding.
std::size_t slice_height(const plan::Target& target, const Rows& rows) {
  if (target.kind != plan::Target::Kind::Vector) return target.kind == plan::Target::Kind::Gpu ? plan::Target::warp : 1;
  constexpr std::size_t height = plan::Target::most_in_lockstep;
  std::size_t padded = 0;
  for (std::size_t row = 0, width = 0; row < rows.count(); ++row) {
    width = std::max(row % height == 0 ? 0 : width, rows.length(row));
    if (row % height == height - 1) padded += height * width;
  }
  return padded <= rows.values.size() + rows.values.size() / 16 ? height : 1;
}

// The width that costs least, if a row that does not fit costs its length and a little more.
std::size_t best_width(const Rows& rows, std::size_t first, std::size_t height, bool must_fit) {
  constexpr std::size_t overhead = 4;
  std::array<std::size_t, piece + 1> cost_outside = {};
  for (std::size_t row = first; row < std::min(first + height, rows.count()); ++row) {
    if (rows.length(row) <= piece) cost_outside.at(rows.length(row)) += rows.length(row) + overhead;
  }
  std::size_t best = piece;
  std::size_t least = SIZE_MAX;
  for (std::size_t width = piece + 1, outside = 0; width-- > 0 && !(must_fit && outside > 0);
       outside += cost_outside.at(width)) {
    if (width * height + outside < least) best = width, least = width * height + outside;
  }
  return best;
}

class Slices : public SparseFormat {
 public:
  /// `start` is what a row's sum starts from. If `must_fit`, only rows longer than a piece are set aside.
  Slices(const Device& device, ElementType type, const Rows& rows, double start, bool must_fit)
      : extent_{&detail::Access::context(device), rows.count()},
        height_(slice_height(extent_.context->target(), rows)),
        start_(start) {
    std::vector<std::int64_t> starts = {0};
    for (std::size_t first = 0; first < rows.count(); first += height_)
      starts.push_back(starts.back() +
                       static_cast<std::int64_t>(height_ * best_width(rows, first, height_, must_fit)));
    std::vector<std::int32_t> columns(static_cast<std::size_t>(starts.back()));
    std::vector<double> values(columns.size());
    std::vector<std::size_t> long_rows;
    for (std::size_t row = 0; row < rows.count(); ++row) {
      const auto slice_start = static_cast<std::size_t>(starts[row / height_]);
      if (slice_start + rows.length(row) * height_ > static_cast<std::size_t>(starts[row / height_ + 1])) {
        long_rows.push_back(row);
        continue;
      }
      for (std::size_t k = 0; k < rows.length(row); ++k) {
        columns[slice_start + k * height_ + row % height_] = rows.columns[rows.start(row) + k];
        values[slice_start + k * height_ + row % height_] = rows.values[rows.start(row) + k];
      }
    }
    starts_ = Array<std::int64_t>(device, starts).read();
    columns_ = Array<std::int32_t>(device, columns).read();
    values_ = read(upload_as(device, type, values));
    if (!long_rows.empty()) set_aside(device, type, rows, long_rows);
  }

  Term times(const Term& x) const override {
    const Term sum = x->type == ir::Type::F32 ? in_slices<float>(x) : in_slices<double>(x);
    if (!pieces_) return sum;
    const Position place(convert(places_, ElementType::Int64));
    const Term aside = look_up(totals_->times(pieces_->times(x)), max(place, 0).term(), ir::Lookup::Trusted);
    return detail::apply<"select">((place < 0).term(), sum, aside);
  }

  std::string description() const override {
    const std::string slices = height_ == 1 ? "CSR" : fmt::format("ELL in slices of {} rows", height_);
    return pieces_ ? fmt::format("{}, and {} long rows in {} pieces", slices, totals_->extent_.size(),
                                 pieces_->extent_.size())
                   : slices;
  }

 private:
  void set_aside(const Device& device, ElementType type, const Rows& rows,
                 const std::vector<std::size_t>& long_rows) {
    struct Piece {
      std::size_t start, length;
    };
    std::vector<Piece> cut;
    std::vector<std::int32_t> places(rows.count(), -1);
    Rows totals;
    for (const std::size_t row : long_rows) {
      places[row] = static_cast<std::int32_t>(totals.count());
      for (std::size_t done = 0; done < rows.length(row); done += piece) {
        cut.push_back({rows.start(row) + done, std::min(piece, rows.length(row) - done)});
        totals.add(0, 1);
      }
      totals.end_row();
    }
    if (cut.size() > INT32_MAX) refuse("the matrix has {} entries, which is too many", rows.values.size());

    std::vector<std::size_t> order(cut.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t a, std::size_t b) { return cut[a].length > cut[b].length; });
    Rows pieces;
    for (const std::size_t which : order) {
      totals.columns[which] = static_cast<std::int32_t>(pieces.count());
      for (std::size_t entry = cut[which].start; entry < cut[which].start + cut[which].length; ++entry)
        pieces.add(rows.column(entry), rows.values[entry]);
      pieces.end_row();
    }
    places_ = Array<std::int32_t>(device, places).read();
    pieces_ = std::make_unique<Slices>(device, type, pieces, start_, true);
    // From -0.0, a row of one piece comes out as if it had been in its slice.
    totals_ = std::make_unique<Slices>(device, type, totals, -0.0, true);
  }

  template <class T>
  Term in_slices(const Term& x) const {
    const auto known = [](auto number) {
      return Position(detail::literal(ElementType::Int64, static_cast<double>(number)));
    };
    const auto at = [](const Term& array, const Position& position, ir::Lookup lookup) {
      return look_up(array, position.term(), lookup);
    };
    const Position height_bits = known(std::countr_zero(height_));
    const Position first_row(index_term(extent_, plan::Source::Kind::BlockStart, static_cast<int>(height_)));
    const Position start(at(starts_, first_row >> height_bits, ir::Lookup::Trusted));
    const Position end(at(starts_, (first_row >> height_bits) + known(1), ir::Lookup::Trusted));
    const Position first_entry =
        Position(index_term(extent_, plan::Source::Kind::Index)) + (start - first_row);
    const Expr<int> width = (end - start) >> height_bits;
    // CSR comes back to each cache line for the next entry.
    const ir::Lookup once = height_ == 1 ? ir::Lookup::Distinct : ir::Lookup::Streamed;
    const auto add_entry = [&](const Expr<T>& sum, const Expr<int>& k) {
      const Position entry = first_entry + (Position(k) << height_bits);
      const Term value = at(values_, entry, once);
      const Term factor = at(x, Expr<int>(at(columns_, entry, once)), ir::Lookup::Trusted);
      const Expr<T> more(detail::apply<"fma">(value, factor, sum.term()));
      return std::tuple(height_ == 1 ? more : select(Expr<T>(value), more, sum), k + Expr<int>(known(1)));
    };
    const Expr<T> initial(detail::literal(detail::element_type<T>(), start_));
    const auto goes_on = [&](const Expr<T>&, const Expr<int>& k) { return k < width; };
    return std::get<0>(loop(std::tuple(initial, Expr<int>(known(0))), goes_on, add_entry)).term();
  }

  Extent extent_;
  std::size_t height_;
  double start_;
  Term starts_;
  Term columns_;
  Term values_;
  /// For each row, which of the totals it is, or -1.
  Term places_;
  std::unique_ptr<Slices> pieces_;
  std::unique_ptr<Slices> totals_;
};

}  // namespace

std::unique_ptr<SparseFormat> as_slices(const Device& device, ElementType type, const Rows& rows) {
  return std::make_unique<Slices>(device, type, rows, 0, false);
}

}  // namespace separatrix::array
