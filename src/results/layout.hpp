#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <separatrix/status.hpp>
#include <string>
#include <vector>

// The results of a sweep, as they stream from the solver to the files.
namespace separatrix::results {

enum class Type { Float, Double, Count, Status };
inline std::size_t size_of(Type type) { return type == Type::Double || type == Type::Count ? 8 : 4; }

/// The members are every combination of positions along these, the last varying fastest.
struct Dimension {
  std::string name;
  std::size_t size;
  /// How many members in a row share a position.
  std::size_t stride = 1;
  /// Whether it is a swept name, and not a list of rows or samples.
  bool is_swept = true;

  std::size_t position_of(std::size_t member) const { return member / stride % size; }
};

/// A setting that varies along a dimension.
struct Coordinate {
  std::string name;
  std::size_t dimension;
  std::function<double(std::size_t position)> at;
  bool is_logarithmic = false;
};

struct Field {
  enum class Kind { Time, State, Aux, Observable, Exponent, Sensitivity, Status, Steps, EndTime };
  enum class Span { Member, Row, List };

  std::string name;
  Kind kind;
  Type type;
  Span span = Span::Member;
  /// How many values a member has.
  std::size_t length = 1;
  /// The bytes of a member's values in the fields before it.
  std::size_t offset = 0;
};

struct Layout {
  std::vector<Dimension> dimensions;
  std::vector<Coordinate> coordinates;
  std::size_t members = 1;

  Type real = Type::Double;
  /// For each member: its end alone, the shared `times`, or crossings of a section.
  std::size_t rows = 1;
  std::vector<double> times = {};
  bool has_crossings = false;
  /// In the order of the columns. The last is the end time, which is not written.
  std::vector<Field> fields = {};

  double coordinate(std::size_t which, std::size_t member) const {
    return coordinates[which].at(dimensions[coordinates[which].dimension].position_of(member));
  }
  std::size_t bytes_a_member() const { return fields.back().offset + size_of(fields.back().type); }
  const Field& field(Field::Kind kind) const;
  void add(std::string name, Field::Kind kind, Type type, Field::Span span = Field::Span::Member,
           std::size_t length = 1);
};

/// A run of members. Its bytes hold each field in turn, ordered by value and then by member.
struct Chunk {
  std::size_t first = 0;
  std::size_t count = 0;
  std::string bytes = {};

  std::size_t start_of(const Field& field) const { return field.offset * count; }
  /// `member` counts from the chunk's first.
  const char* at(const Field& field, std::size_t member, std::size_t k = 0) const {
    return bytes.data() + start_of(field) + (k * count + member) * size_of(field.type);
  }
  template <class T>
  T get(const Field& field, std::size_t member, std::size_t k = 0) const {
    T value;
    std::memcpy(&value, at(field, member, k), sizeof(T));
    return value;
  }
  double real(const Field& field, std::size_t member, std::size_t k = 0) const {
    return field.type == Type::Float ? get<float>(field, member, k) : get<double>(field, member, k);
  }
};

inline bool is_failure(Status status) { return status != Status::Ok && status != Status::Stopped; }

/// Takes the chunks in order.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void add(const Chunk& chunk) = 0;
};

}  // namespace separatrix::results
