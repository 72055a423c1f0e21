#include "ir/passes.hpp"

#include <cfenv>

#include "backends/reference/interpreter.hpp"
#include "ir/evaluate.hpp"
#include "ir/notation.hpp"
#include "ir/rewrite.hpp"
#include "plan/precompute.hpp"
#include "support/devices.hpp"

namespace separatrix::ir {
namespace {

std::ptrdiff_t count(const Graph& graph, Op op) {
  const Graph live = rewrite(graph);
  return std::count_if(live.nodes.begin(), live.nodes.end(), [&](const Node& node) { return node.op == op; });
}

Graph function_of(const std::function<Value(Value, Value, Value)>& formula) {
  Builder builder("test");
  const Values x = {builder.input(Type::F64), builder.input(Type::F64), builder.input(Type::F64)};
  return builder.finish(Values{formula(x[0], x[1], x[2])});
}

double call(const Graph& function, double a, double b, double c) {
  const backends::reference::Interpreter interpreter(function);
  return from_bits<double>(interpreter.call(std::array{to_bits(a), to_bits(b), to_bits(c)})[0]);
}

TEST(FormFmas, FusesEverySignedForm) {
  const double a = 1 + 0x1p-30;
  const double c = 1 + 0x1p-29;
  EXPECT_EQ(call(form_fmas(function_of([](Value x, Value y, Value z) { return x * y - z; }), 3), a, a, c),
            0x1p-60);
  EXPECT_EQ(call(form_fmas(function_of([](Value x, Value y, Value z) { return z - x * y; }), 3), a, a, c),
            -0x1p-60);
  EXPECT_EQ(call(form_fmas(function_of([](Value x, Value y, Value z) { return -(x * y) + z; }), 3), a, a, c),
            -0x1p-60);
}

TEST(FormFmas, LeavesProductsOfParametersAndEqualTermsAlone) {
  EXPECT_EQ(count(form_fmas(function_of([](Value x, Value p, Value q) { return x + p * q; }), 1), Op::Fma),
            0);
  EXPECT_EQ(count(form_fmas(function_of([](Value x, Value y, Value) { return x * y - x * y; }), 3), Op::Fma),
            0);
}

TEST(Simplify, FoldsConstantsThroughElementaryFunctions) {
  const Graph graph = simplify(
      expand_composites(function_of([](Value x, Value, Value) { return operate(Op::Cos, like(x, 0)); })));
  EXPECT_EQ(graph[graph.outputs[0]].op, Op::Constant);
  EXPECT_EQ(call(graph, 5, 5, 5), 1);
}

TEST(Simplify, KeepsWhatOnlyLooksLikeAnIdentity) {
  EXPECT_FALSE(
      std::signbit(call(simplify(function_of([](Value x, Value, Value) { return x + 0; })), -0.0, 0, 0)));
  EXPECT_TRUE(
      std::isnan(call(simplify(function_of([](Value x, Value, Value) { return x * 0; })), infinity, 0, 0)));
  EXPECT_EQ(count(simplify(function_of([](Value x, Value, Value) { return x / 3; })), Op::Divide), 1);
  EXPECT_EQ(count(simplify(function_of([](Value x, Value, Value) { return x / 4; })), Op::Divide), 0);
}

TEST(Precompute, TakesUniformFloatsOutOfLoopsWhileThereIsRoom) {
  Builder builder("test");
  const BufferId data = builder.buffer(Type::F64, true);
  const Value a = builder.input(Type::F64), b = builder.input(Type::F64);
  builder.for_each(builder.index(),
                   [&](Value k) { builder.store(data, k, fma(builder.load(data, k), a / b, a * b)); });
  const Graph kernel = builder.finish();
  EXPECT_EQ(plan::precompute(kernel, 0).prologue, nullptr);
  EXPECT_EQ(plan::precompute(kernel, 1).inputs.size(), 3);

  const Graph lighter = plan::precompute(kernel, 9);
  EXPECT_EQ(count(lighter, Op::Divide) + count(lighter, Op::Multiply), 0);
  // The caller's rounding must not reach the device.
  std::fesetround(FE_UPWARD);
  const std::vector<Bits> passed = evaluate(*lighter.prologue, std::array{to_bits(1.0), to_bits(3.0)});
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(passed, testing::UnorderedElementsAre(Bits{0x3fd5555555555555}, to_bits(3.0)));
}

TEST(Builder, LiftsInvariantsOutOfLoops) {
  const Graph graph = function_of([](Value x, Value p, Value limit) {
    return x.builder().loop(
        {x}, [&](const Values& now) { return now[0] < limit; },
        [&](const Values& now) { return Values{now[0] + sqrt(p)}; })[0];
  });
  const auto root =
      std::find_if(graph.nodes.begin(), graph.nodes.end(), [](const Node& n) { return n.op == Op::Sqrt; });
  EXPECT_EQ(root->region, root_region);
  EXPECT_EQ(call(graph, 0, 9, 10), 12);
}

TEST(Builder, RefusesMixedTypesAndDeepNesting) {
  Builder builder("test");
  const Value x = builder.input(Type::F64);
  EXPECT_THROW(x + builder.input(Type::F32), Error);
  const std::function<void()> nest = [&] { builder.when(x < 0, nest); };
  EXPECT_THAT(nest, test::is_refused("nest more than 64"));
}

}  // namespace
}  // namespace separatrix::ir
