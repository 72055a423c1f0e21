#include "support/random_program.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <random>

#include "ir/notation.hpp"

namespace separatrix::test {
namespace {

using namespace ir;

// A prime, so that the last vector and the last work-group are both partly filled.
constexpr std::int64_t elements = 67;
constexpr std::int64_t rows = 24;

Bits random_value(std::mt19937_64& random, Type type) {
  constexpr std::array awkward = {0.0,      -0.0,      1.0,          -1.0,  2.0,    0.5, 3.0,
                                  infinity, -infinity, not_a_number, 1e-40, 0x1p31, 1e22};
  if (type == Type::Bool) return random() % 2;
  const Bits bits = random() >> (64 - bit_width(type));
  if (is_integer(type)) return random() % 2 == 0 ? bits : random() % 3;
  if (random() % 5 == 0) return encode(type, awkward.at(random() % awkward.size()));
  return random() % 16 == 0 ? bits : encode(type, std::ldexp(static_cast<double>(random() >> 11), -50) - 4);
}

class Generator {
 public:
  Generator(std::uint64_t seed, Type widest) : random_(seed) {
    if (widest == Type::F64) numbers_.push_back(Type::F64);
    for (const Type type : numbers_) {
      sources_[type] = builder_.buffer(type, false);
      targets_[type] = builder_.buffer(type, true);
      pool_.push_back(builder_.input(type));
      for (int row = 0; row < 2; ++row)
        pool_.push_back(builder_.load(sources_[type], builder_.index() + row * elements));
    }
    pool_.push_back(builder_.index() < 30);
    pool_.push_back(builder_.index() + 3);
  }

  Graph generate() {
    for (int round = 0; round < 10; ++round) {
      statements(9, 0);
      for (int i = 0; i < 3; ++i) store(pool_[pool_.size() - 1 - below(6)]);
    }
    return builder_.finish();
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  Type number_type() { return numbers_[below(numbers_.size())]; }
  Type any_type() { return below(5) == 0 ? Type::Bool : number_type(); }

  // Recent values are likelier, which makes chains.
  Value pick(Type type) {
    if (below(6) == 0) return builder_.bits(type, random_value(random_, type));
    for (std::size_t i = pool_.size();; i = i == 0 ? pool_.size() : i) {
      if (pool_[--i].type() == type && below(3) == 0) return pool_[i];
    }
  }

  void store(Value value) {
    if (value.type() == Type::Bool) value = select(value, builder_.constant(Type::I32, 1), 2);
    builder_.store(targets_[value.type()], builder_.index() + stores_[value.type()]++ % rows * elements,
                   value);
  }

  Value conversion(Op op) {
    const Value x = pick(op == Op::Convert ? any_type() : number_type());
    if (op != Op::Bitcast)
      return builder_.apply(Op::Convert, {below(4) == 0 ? builder_.apply(Op::Convert, {x}, Type::U8) : x},
                            any_type());
    if (is_float(x.type())) return bits_of(select(is_nan(x), 1, x));  // NaN payloads are the device's own.
    return bitcast(x, size_of(x.type()) == 4         ? Type::F32
                      : numbers_.back() == Type::F64 ? Type::F64
                                                     : Type::I64);
  }

  Value operation() {
    const auto last = static_cast<std::size_t>(below(12) == 0 ? Op::Erfc : Op::Max);
    const auto first = static_cast<std::size_t>(Op::Add);
    const auto drawn = static_cast<Op>(first + below(last + 1 - first));
    const Operation& chosen = describe(drawn == Op::Divide ? Op::Quotient : drawn);
    if (chosen.signature == Signature::Conversion) return conversion(chosen.op);
    const auto takes = [&](Type type) {
      if (chosen.signature == Signature::Float) return is_float(type);
      if (chosen.signature == Signature::Integer) return is_integer(type);
      return chosen.signature == Signature::Choice ||
             (chosen.signature == Signature::Logic ? !is_float(type) : type != Type::Bool);
    };
    Type type = any_type();
    while (!takes(type)) type = any_type();
    Values operands;
    if (chosen.op == Op::Select) operands.push_back(pick(Type::Bool));
    while (static_cast<int>(operands.size()) < chosen.arity) operands.push_back(pick(type));
    return builder_.apply(chosen.op, operands);
  }

  Values body(const Values& carried, int depth) {
    const std::size_t visible = pool_.size();
    pool_.insert(pool_.end(), carried.begin(), carried.end());
    statements(4, depth + 1);
    if (below(2) == 0) store(pool_.back());
    Values next;
    for (const Value value : carried) next.push_back(pick(value.type()));
    pool_.resize(visible);
    return next;
  }

  Values region(int depth) {
    const Type twice = any_type();
    Values carried = {pick(twice), pick(twice), pick(any_type())};
    if (below(2) == 0)
      return builder_.branch(pick(Type::Bool), carried, [&] { return body(carried, depth); });
    carried.push_back(pick(Type::I32) & 3);
    return builder_.loop(
        carried, [](const Values& now) { return now.back() > 0; },
        [&](const Values& now) {
          Values next = body(now, depth);
          next.back() = now.back() - 1;
          return next;
        });
  }

  void statements(int count, int depth) {
    for (int i = 0; i < count; ++i) {
      const std::size_t choice = below(20);
      if (choice < 2 && depth < 2) {
        for (const Value value : region(depth)) pool_.push_back(value);
      } else if (choice == 2) {
        const BufferId source = sources_[number_type()];
        pool_.push_back(builder_.load(source, pick(Type::I64) & 255));
      } else {
        pool_.push_back(operation());
      }
    }
  }

  std::mt19937_64 random_;
  Builder builder_{"random"};
  std::vector<Type> numbers_ = {Type::I32, Type::U32, Type::I64, Type::U64, Type::F32};
  std::map<Type, BufferId> sources_;
  std::map<Type, BufferId> targets_;
  std::map<Type, std::int64_t> stores_;
  Values pool_;
};

}  // namespace

Graph random_program(std::uint64_t seed, Type widest) { return Generator(seed, widest).generate(); }

std::vector<Bits> run_random_program(const Graph& program, exec::Context& context,
                                     const device::Kernel& kernel) {
  constexpr std::size_t count = rows * elements;
  std::mt19937_64 random(1);
  std::vector<char> bytes(count * sizeof(Bits));
  exec::Arguments arguments;
  for (const Type type : program.inputs) arguments.inputs.push_back(random_value(random, type));
  for (const Buffer& buffer : program.buffers) {
    const std::size_t size = size_of(buffer.type);
    for (std::size_t i = 0; i < count; ++i) {
      const Bits value = random_value(random, buffer.type);
      std::memcpy(&bytes[i * size], &value, size);
    }
    arguments.buffers.push_back(context.allocate(count, size));
    context.backend().upload(arguments.buffers.back()->at(), bytes.data(), count * size);
  }
  context.launch(kernel, arguments, 0, elements, 0);

  std::vector<Bits> contents;
  for (std::size_t buffer = 0; buffer < program.buffers.size(); ++buffer) {
    const Type type = program.buffers[buffer].type;
    context.backend().download(bytes.data(), arguments.buffers[buffer]->at(), count * size_of(type));
    for (std::size_t i = 0; i < count; ++i) {
      Bits value = 0;
      std::memcpy(&value, &bytes[i * size_of(type)], size_of(type));
      contents.push_back(std::isnan(decode(type, value)) ? ~Bits{0} : value);
    }
  }
  return contents;
}

}  // namespace separatrix::test
