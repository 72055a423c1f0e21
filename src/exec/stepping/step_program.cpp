#include "exec/stepping/step_program.hpp"

#include <algorithm>
#include <numeric>

#include "ir/rewrite.hpp"
#include "plan/stencil_form/stencil_form.hpp"
#include "plan/stencil_form/step_key.hpp"

namespace separatrix::exec {
namespace {

std::shared_ptr<const plan::StencilForm> form_of(Context& context, plan::KnownStep step) {
  const std::string key =
      fmt::format("{} {}", step_key(step.map, step.shapes, step.values), step.first_constant);
  return context.caches().stencil_forms.get(key, [&] {
    step.map.graph.function = rewrite(step.map.graph.function);
    if (is_interpreter(context)) return plan::StencilForm{std::move(step.map)};
    return stencil_form(std::move(step), context.group() == nullptr);
  });
}

}  // namespace

StepProgram::StepProgram(Context& context, plan::StepMap map, std::vector<Shape> shapes,
                         std::vector<Operand> inputs, std::size_t first_constant)
    : context_(context),
      shapes_(std::move(shapes)),
      inputs_(std::move(inputs)),
      places_(first_constant + 1),
      fields_(map.fields) {
  std::iota(places_.begin(), places_.end(), 0);
  const std::size_t sites = shapes_[map.domain()].size();
  const auto form = form_of(context, {std::move(map), shapes_, values_of_operands(inputs_), first_constant});
  if (const auto& views = form->views) {
    parts_ = views->parts;
    part_size_ = sites / parts_;
    for (std::size_t place = views->first_constant; place-- > 0;)
      places_[*views->origins[place].slot] = place;
    places_.back() = views->first_constant;
    take_inputs_of(*views);
  }
  if (form->constants) {
    const PlannedGraph constants(context, form->constants->prologue, shapes_);
    constants.run(inputs_);
    constants.report();
    take_inputs_of(*form->constants);
  }
  if (form->reductions) {
    reductions_.emplace(context, form->reductions->prologue, shapes_);
    inputs_of_reductions_ = inputs_.size();
    inputs_.resize(form->reductions->origins.size());
    take_inputs_of(*form->reductions);
  }
  const std::size_t untabled_inputs = inputs_.size();
  if (form->tables) {
    for (const plan::StepMap::Table& table : form->map.tables) {
      const plan::Slot source = *form->tables->origins[table.input].slot;
      if (reductions_ && source >= inputs_of_reductions_) reduced_tables_.emplace_back(table.input, source);
    }
    take_inputs_of(*form->tables);
  }
  ensure(!reductions_ || inputs_of_reductions_ + reduced_tables_.size() == untabled_inputs,
         "a reduction is not read as a table");
  const ir::Graph& function = form->map.graph.function;
  for (const ir::Id output : function.outputs)
    output_bytes_.push_back(size_of(plan::stored_type(function[output].type)));
  std::vector<Operand> read = inputs_;
  for (const std::size_t input : form->unread_inputs) read[input] = {};
  stepper_.emplace(context, form->map, shapes_, std::move(read));
  if (!reductions_) inputs_.clear();
}

void StepProgram::take_inputs_of(const plan::RewrittenStep& rewritten) {
  std::vector<Operand> inputs;
  for (const plan::InputOrigin& origin : rewritten.origins) {
    Operand& input = inputs.emplace_back(origin.slot ? inputs_[*origin.slot] : Operand());
    input.value += origin.value;
  }
  inputs_ = std::move(inputs);
}

void StepProgram::set_input(std::size_t position, const Operand& array) {
  Operand part = array;
  for (std::size_t place = places_[position]; place < places_[position + 1]; ++place) {
    stepper_->set_array(place, part);
    if (reductions_) inputs_[place] = part;
    part.value += part_size_;
  }
}

std::vector<Operand> StepProgram::advance(const std::vector<Operand>& inputs, std::vector<Operand> fields,
                                          std::int64_t first_step, std::int64_t count) {
  const std::size_t changing = places_.size() - 1;
  for (std::size_t position = fields_ + 1; position < changing; ++position)
    set_input(position, inputs[position]);
  if (parts_ > 1) fields = split(fields);
  if (reductions_) {
    for (std::int64_t done = 0; done < count; ++done)
      fields = advance_after_reductions(std::move(fields), first_step + done);
    reductions_->report();
  } else {
    fields = stepper_->advance(std::move(fields), first_step, count);
  }
  for (std::size_t position = fields_ + 1; position < changing; ++position) set_input(position, {});
  return parts_ > 1 ? joined(std::move(fields)) : fields;
}

std::vector<Operand> StepProgram::advance_after_reductions(std::vector<Operand> fields, std::int64_t step) {
  fields.resize(fields_ * parts_);
  std::vector<Operand> slots(inputs_.begin(),
                             inputs_.begin() + static_cast<std::ptrdiff_t>(inputs_of_reductions_));
  std::ranges::copy(fields, slots.begin());
  slots[fields.size()].value = ir::to_bits(step);
  reductions_->run(slots);
  for (const auto& [table, slot] : reduced_tables_) stepper_->set_array(table, slots[slot]);
  slots.clear();
  return stepper_->advance(std::move(fields), step, 1);
}

std::vector<Operand> StepProgram::split(const std::vector<Operand>& fields) const {
  std::vector<Operand> parts;
  for (const Operand& field : std::span(fields).first(fields_)) {
    for (std::size_t part = 0; part < parts_; ++part)
      parts.push_back({field.memory, field.value + part * part_size_});
  }
  return parts;
}

std::vector<Operand> StepProgram::joined(std::vector<Operand> parts) const {
  std::vector<Operand> outputs;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const std::size_t bytes = output_bytes_[k];
    if (k % parts_ == 0) outputs.push_back({context_.allocate(parts_ * part_size_, bytes)});
    const Operand part = std::exchange(parts[k], {});
    context_.backend().copy(outputs.back().memory->at(k % parts_ * part_size_ * bytes),
                            part.memory->at(part.value * bytes), part_size_ * bytes);
  }
  return outputs;
}

}  // namespace separatrix::exec
