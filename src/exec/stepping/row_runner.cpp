#include "exec/stepping/row_runner.hpp"

#include <algorithm>
#include <array>

#include "plan/row_kernel.hpp"
#include "plan/stencil_form/step_key.hpp"

namespace separatrix::exec {
namespace {

class RowRunner final : public StepRunner {
 public:
  RowRunner(Context& context, const plan::StepMap& map, const Shape& shape,
            std::shared_ptr<const device::Kernel> kernel)
      : context_(context),
        kernel_(std::move(kernel)),
        sources_(map.graph.sources),
        size_(shape.size()),
        rows_(static_cast<std::int64_t>(size_ / shape[shape.rank() - 1])) {
    for (std::size_t input = 0; input < sources_.size(); ++input) {
      const std::size_t bytes = size_of(plan::stored_type(map.graph.function.inputs[input]));
      if (sources_[input].kind == plan::Source::Kind::Array) bytes_moved_ += size_ * bytes;
      if (input >= map.fields) continue;
      field_bytes_.push_back(bytes);
      bytes_moved_ += size_ * bytes;
    }
  }

  // So many steps make up for reading and writing each row across the lanes.
  std::int64_t depth() const override { return 64; }

  std::vector<Operand> advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                               std::int64_t first_step, std::int64_t count) override {
    const std::size_t step_number = field_bytes_.size();
    std::vector<Operand> slots = inputs;
    for (std::int64_t done = 0; done < count; done += depth()) {
      std::move(fields.begin(), fields.begin() + std::ssize(field_bytes_), slots.begin());
      slots[step_number].value = ir::to_bits(first_step + done);
      fields.clear();
      Arguments arguments = {{}, {ir::to_bits(std::min(depth(), count - done))}};
      for (const std::size_t bytes : field_bytes_) {
        arguments.buffers.push_back(context_.allocate(size_, bytes));
        fields.push_back({arguments.buffers.back()});
      }
      for (std::size_t k = 0; k < sources_.size(); ++k) {
        arguments.inputs.push_back(slots[k].value);
        if (sources_[k].kind == plan::Source::Kind::Array) arguments.buffers.push_back(slots[k].memory);
      }
      context_.launch(*kernel_, arguments, 0, rows_, bytes_moved_);
    }
    return fields;
  }

 private:
  Context& context_;
  std::shared_ptr<const device::Kernel> kernel_;
  std::vector<plan::Source> sources_;
  std::size_t size_;
  std::int64_t rows_;
  std::vector<std::size_t> field_bytes_;
  std::size_t bytes_moved_ = 0;
};

}  // namespace

std::unique_ptr<StepRunner> make_row_runner(Context& context, const plan::StepMap& map, const Shape& shape,
                                            std::span<const ir::Bits> values) {
  if (context.group() != nullptr || !suits_row_kernel(map, shape, values, context.target())) return nullptr;
  // One kernel serves any count of rows.
  const std::string key = step_key(map, std::array{Shape(shape[shape.rank() - 1])}, values);
  const auto write = [&] { return row_kernel(map, shape, values); };
  return std::make_unique<RowRunner>(context, map, shape, context.kernel("rows " + key, write));
}

}  // namespace separatrix::exec
