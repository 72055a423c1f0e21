#include "plot/picture.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace separatrix::plot {
namespace {

using results::Chunk;
using results::Field;
using results::Layout;
using Fields = std::vector<const Field*>;

constexpr std::size_t most_panels = 6;
constexpr std::size_t most_curves = 8;
constexpr std::size_t most_points = 2'000'000;

std::size_t stride_for(std::size_t count, std::size_t most) { return (count + most - 1) / most; }

Axis axis_of(const results::Coordinate& coordinate) { return {coordinate.name, coordinate.is_logarithmic}; }

double value_in(const Chunk& chunk, const Field& field, std::size_t member, std::size_t k) {
  return field.type == results::Type::Count ? static_cast<double>(chunk.get<std::int64_t>(field, member, k))
                                            : chunk.real(field, member, k);
}

bool has_failed(const Layout& layout, const Chunk& chunk, std::size_t member) {
  return results::is_failure(chunk.get<Status>(layout.fields[layout.fields.size() - 3], member));
}

/// One run: the fields against time, and the first two against each other.
class Trajectory : public Picture {
 public:
  Trajectory(const Layout& layout, Fields fields, bool is_joined)
      : layout_(layout), fields_(std::move(fields)), is_joined_(is_joined) {}

  void add(const Chunk& chunk) override {
    Panel& history = panels_.emplace_back(Panel{{"t"}, {fields_.size() == 1 ? fields_[0]->name : "value"}});
    const std::size_t stride = stride_for(layout_.rows, most_points / most_curves);
    for (const Field* field : fields_) {
      Series& series = history.series.emplace_back(Series{field->name, is_joined_});
      for (std::size_t k = 0; k < layout_.rows; k += stride) {
        series.x.push_back(layout_.times.empty() ? chunk.real(layout_.field(Field::Kind::Time), 0, k)
                                                 : layout_.times[k]);
        series.y.push_back(value_in(chunk, *field, 0, field->span == Field::Span::Row ? k : 0));
      }
    }
    if (has_failed(layout_, chunk, 0)) history.failures.push_back(chunk.real(layout_.fields.back(), 0));
    if (fields_.size() < 2) return;
    const Series portrait = {"", is_joined_ && stride == 1, history.series[0].y, history.series[1].y};
    panels_.push_back({{fields_[0]->name}, {fields_[1]->name}, {portrait}});
  }

  std::vector<Panel> panels() override { return std::move(panels_); }

 private:
  const Layout& layout_;
  Fields fields_;
  bool is_joined_;
  std::vector<Panel> panels_;
};

/// One varied name: a curve, or a bifurcation diagram if a member has many values.
class Diagram : public Picture {
 public:
  Diagram(const Layout& layout, Fields fields, std::size_t along)
      : layout_(layout), fields_(std::move(fields)), along_(along) {
    const results::Coordinate& coordinate = layout.coordinates[along];
    for (const Field* field : fields_) {
      const bool is_curve =
          field->length == 1 && layout.dimensions[coordinate.dimension].is_swept && layout.members <= 20'000;
      panels_.push_back({axis_of(coordinate), {field->name}, {{field->name, is_curve}}});
    }
  }

  void add(const Chunk& chunk) override {
    constexpr std::size_t most_marks = 2000;
    const std::size_t group = stride_for(layout_.members, most_marks);
    for (std::size_t member = 0; member < chunk.count; ++member) {
      if (!has_failed(layout_, chunk, member)) continue;
      if (std::exchange(last_marked_, (chunk.first + member) / group) == (chunk.first + member) / group)
        continue;
      for (Panel& panel : panels_) panel.failures.push_back(layout_.coordinate(along_, chunk.first + member));
    }
    for (std::size_t i = 0; i < fields_.size(); ++i) gather(chunk, *fields_[i], panels_[i].series[0]);
  }

  std::vector<Panel> panels() override { return std::move(panels_); }

 private:
  // A member's last values are kept, and not every so many, which could hide a period.
  void gather(const Chunk& chunk, const Field& field, Series& series) const {
    constexpr std::size_t enough_members = 4000;
    const std::size_t each = std::min(field.length, most_points / std::min(layout_.members, enough_members));
    const std::size_t stride = stride_for(layout_.members * each, most_points);
    for (std::size_t member = (stride - chunk.first % stride) % stride; member < chunk.count;
         member += stride) {
      const double x = layout_.coordinate(along_, chunk.first + member);
      std::size_t end = field.length;
      while (end > each && std::isnan(value_in(chunk, field, member, end - 1))) --end;
      for (std::size_t k = end - each; k < end; ++k) {
        series.x.push_back(x);
        series.y.push_back(has_failed(layout_, chunk, member) ? NAN : value_in(chunk, field, member, k));
      }
    }
  }

  const Layout& layout_;
  Fields fields_;
  std::size_t along_;
  std::vector<Panel> panels_;
  std::size_t last_marked_ = SIZE_MAX;
};

/// Two varied names: each member's last value in colour. Where members share a cell, it shows the first,
/// unless any of them failed.
class Map : public Picture {
 public:
  Map(const Layout& layout, Fields fields, std::array<std::size_t, 2> along)
      : layout_(layout),
        fields_(std::move(fields)),
        along_(along),
        is_grid_(dimension(0).is_swept && dimension(1).is_swept) {
    constexpr std::size_t most_cells = 900;
    for (const std::size_t k : {0U, 1U}) cells_.at(k) = std::min(dimension(k).size, most_cells);
    for (const Field* field : fields_) {
      Panel panel = {axis_of(coordinate(0)),
                     axis_of(coordinate(1)),
                     {{"", false}},
                     Colours{field->name, field->kind == Field::Kind::Exponent}};
      if (is_grid_) {
        panel.series[0] = {"", false, edges(0), edges(1)};
        panel.colours->values.resize(cells_[0] * cells_[1]);
        panel.colours->has_failed.resize(cells_[0] * cells_[1]);
        panel.colours->columns = cells_[0];
      }
      panels_.push_back(std::move(panel));
    }
    is_filled_.resize(is_grid_ ? cells_[0] * cells_[1] : 0);
  }

  void add(const Chunk& chunk) override {
    for (std::size_t member = 0; member < chunk.count; ++member)
      is_grid_ ? fill_cell(chunk, member) : add_point(chunk, member);
  }

  std::vector<Panel> panels() override { return std::move(panels_); }

 private:
  const results::Coordinate& coordinate(std::size_t k) const { return layout_.coordinates[along_.at(k)]; }
  const results::Dimension& dimension(std::size_t k) const {
    return layout_.dimensions[coordinate(k).dimension];
  }

  std::vector<double> edges(std::size_t k) const {
    const double first = coordinate(k).at(0);
    const double last = coordinate(k).at(dimension(k).size - 1);
    const double half_cell = 0.5 / static_cast<double>(dimension(k).size - 1);
    if (!coordinate(k).is_logarithmic)
      return {first - (last - first) * half_cell, last + (last - first) * half_cell};
    return {first * std::pow(first / last, half_cell), last * std::pow(last / first, half_cell)};
  }

  double last_value(const Chunk& chunk, std::size_t which, std::size_t member) const {
    std::size_t k = fields_[which]->length - 1;
    while (k > 0 && std::isnan(value_in(chunk, *fields_[which], member, k))) --k;
    return value_in(chunk, *fields_[which], member, k);
  }

  void fill_cell(const Chunk& chunk, std::size_t member) {
    const auto place = [&](std::size_t k) {
      return dimension(k).position_of(chunk.first + member) * cells_.at(k) / dimension(k).size;
    };
    const std::size_t cell = place(1) * cells_[0] + place(0);
    for (std::size_t i = 0; i < panels_.size(); ++i) {
      if (!is_filled_[cell]) panels_[i].colours->values[cell] = last_value(chunk, i, member);
      if (has_failed(layout_, chunk, member)) panels_[i].colours->has_failed[cell] = true;
    }
    is_filled_[cell] = true;
  }

  void add_point(const Chunk& chunk, std::size_t member) {
    const bool is_marked = has_failed(layout_, chunk, member) && marked_++ < most_points / 4;
    if (!is_marked && (chunk.first + member) % stride_for(layout_.members, most_points / 2) != 0) return;
    for (std::size_t i = 0; i < panels_.size(); ++i) {
      panels_[i].series[0].x.push_back(layout_.coordinate(along_[0], chunk.first + member));
      panels_[i].series[0].y.push_back(layout_.coordinate(along_[1], chunk.first + member));
      panels_[i].colours->values.push_back(last_value(chunk, i, member));
      panels_[i].colours->has_failed.push_back(has_failed(layout_, chunk, member));
    }
  }

  const Layout& layout_;
  Fields fields_;
  std::array<std::size_t, 2> along_, cells_ = {};
  bool is_grid_;
  std::vector<bool> is_filled_;
  std::size_t marked_ = 0;
  std::vector<Panel> panels_;
};

Fields named_fields(const Layout& layout, const std::vector<std::string>& shown) {
  Fields fields;
  for (const std::string& name : shown) {
    std::vector<std::string> names;
    const Field* found = nullptr;
    for (const Field& field : layout.fields) {
      if (field.kind == Field::Kind::Status || field.kind == Field::Kind::EndTime) continue;
      if (found == nullptr && lower_case(field.name) == lower_case(trim(name))) found = &field;
      names.push_back(field.name);
    }
    if (found == nullptr)
      refuse("--show: the results have no column {} to draw{}", quote(name), suggest(name, names));
    fields.push_back(found);
  }
  return fields;
}

Fields obvious_fields(const Layout& layout, bool is_one_run) {
  Fields states;
  Fields gathered;
  for (const Field& field : layout.fields) {
    if (field.kind == Field::Kind::State && states.size() < (is_one_run ? most_curves : 1))
      states.push_back(&field);
    if ((field.kind == Field::Kind::Observable || field.kind == Field::Kind::Exponent) &&
        gathered.size() < most_panels - 1)
      gathered.push_back(&field);
  }
  if (is_one_run || gathered.empty()) return states;
  if (layout.rows > 1) gathered.insert(gathered.begin(), states[0]);
  return gathered;
}

}  // namespace

std::unique_ptr<Picture> make_picture(const Layout& layout, const std::vector<std::string>& shown,
                                      bool is_map) {
  std::vector<std::size_t> varied;
  for (std::size_t k = 0; k < layout.coordinates.size(); ++k) {
    const results::Coordinate& coordinate = layout.coordinates[k];
    const results::Dimension& along = layout.dimensions[coordinate.dimension];
    std::size_t same = 1;
    while (!along.is_swept && same < along.size && coordinate.at(same) == coordinate.at(0)) ++same;
    if (same < along.size) varied.push_back(k);
  }
  if (varied.empty() && layout.members > 1) varied.push_back(0);
  if (varied.size() > 2)
    refuse("--plot draws one or two varied names, and there are {}; write --out, and plot from that",
           varied.size());
  Fields fields = shown.empty() ? obvious_fields(layout, varied.empty()) : named_fields(layout, shown);
  if (const std::size_t most = varied.empty() ? most_curves : most_panels; fields.size() > most)
    refuse("--show: this plot has room for {} columns, not {}", most, fields.size());
  if (varied.size() == 2) return std::make_unique<Map>(layout, fields, std::array{varied[0], varied[1]});
  if (varied.size() == 1) return std::make_unique<Diagram>(layout, fields, varied[0]);
  return std::make_unique<Trajectory>(layout, fields, !is_map && !layout.has_crossings);
}

}  // namespace separatrix::plot
