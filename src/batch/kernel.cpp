#include "batch/kernel.hpp"

#include <algorithm>
#include <bit>

#include "dynamics/evaluator.hpp"
#include "ir/notation.hpp"
#include "ir/passes.hpp"
#include "plan/word.hpp"

namespace separatrix::ode {
namespace {

ir::Buffer protocol_buffer(std::uint32_t buffer, ir::Type real) {
  using enum ir::Type;
  switch (buffer) {
    case protocol::Counts: return {.type = I64, .writable = true};
    case protocol::Statuses:
    case protocol::Report:
    case protocol::Remaining: return {.type = I32, .writable = true};
    case protocol::Listed: return {.type = I32, .writable = false};
    case protocol::Table: return {.type = U64, .writable = false};
    case protocol::Scratch: return {.type = real, .writable = true, .is_private = true};
    case protocol::Words: return {.type = U64, .writable = true, .is_private = true};
    default: return {.type = real, .writable = true};
  }
}

protocol::Buffer table_for(Value scalar) {
  return is_float(scalar.type()) ? protocol::Reals : protocol::Counts;
}

// On one lane straight-line code is quicker than rounds, but it takes longer to compile. A formula that
// mostly copies, as an event's change does, gains nothing from it.
bool is_worth_writing_out(const Formula& formula, std::size_t results, const Scratch& scratch) {
  if (is_compiled_whole(formula, scratch)) return true;
  const std::size_t most_work = formula.is_seldom_called ? 300 : 3000;
  constexpr std::size_t most_copies = 40;
  const std::size_t work = formula.work();
  if (work > most_work || results > work + most_copies) return false;
  // A power expands to several times its nominal work.
  return expand_composites(formula.graph, false).nodes.size() <= 2 * most_work + formula.graph.inputs.size();
}

}  // namespace

BatchKernel::BatchKernel(std::string name, const Interface& interface, const array::Trace& trace,
                         const plan::Target& target, MemberSchedule schedule)
    : builder_(std::move(name)),
      interface_(interface),
      target_(target),
      trace_(trace),
      team_(schedule.team),
      members_in_block_(schedule.members_in_block),
      rolls_formulas_(schedule.rolls_formulas),
      is_gpu_(target.kind == plan::Target::Kind::Gpu),
      real_rows_(interface.reserved_real_rows),
      count_rows_(interface.reserved_count_rows) {
  for (std::uint32_t buffer = 0; buffer < protocol::BufferCount; ++buffer)
    builder_.buffer(protocol_buffer(buffer, interface.type));
  for (std::size_t k = 0; k < interface.shared_arrays; ++k) builder_.buffer(interface.type, false);
  for (std::size_t k = 0; k < interface.output_tables; ++k) builder_.buffer(interface.type, true);
  while (inputs_.size() < protocol::InputCount + interface.inputs)
    inputs_.push_back(builder_.input(ir::Type::I64));

  builder_.set_launch_config({.team = static_cast<int>(team_ * members_in_block_),
                              .has_member_for_each_warp = members_in_block_ > 1});
  // Each lane of a team decides for itself whether to yield, so none may.
  if (team_ > 0) inputs_[protocol::MayYield] = builder_.constant(ir::Type::I64, 0);
  Value place = team_ > 1 ? builder_.index() >> std::countr_zero(team_) : builder_.index();
  is_present_ = builder_.constant(ir::Type::Bool, true);
  if (members_in_block_ > 1) {
    ensure(!interface.memory_rule, "the members of a block have memories of their own");
    const Value count = builder_.input(ir::Type::I64);
    is_present_ = place < count;
    place = at_most(place, count - 1);
  }
  const auto from_list = [&] { return Values{cast(builder_.load(protocol::Listed, place), ir::Type::I64)}; };
  const Value offset = builder_.branch(is_launch(protocol::LaunchKind::Listed), {place}, from_list)[0];
  member_ = input(protocol::First) + offset;
  if (interface.memory_rule) {
    memory_size_ = builder_.input(ir::Type::I64);
    const MemberMemory memory(builder_.buffer(interface.type, true), member_ * memory_size_);
    memory_ = {memory, interface.memory_rule};
  }

  leaves_.emplace(builder_, trace);
  if (schedule.uses_scratch) {
    open_scratch_space(trace);
  } else {
    space_ = std::make_unique<RegisterSpace>(builder_, interface.type);
    leaves_->add_inputs(builder_);
    leaf_values_ = leaves_->at(member_);
  }
  status_ = &space_->make(builder_.constant(quick_integer(), static_cast<int>(Status::Running)));
}

void BatchKernel::open_scratch_space(const array::Trace& trace) {
  const auto open = [this](ir::Builder& builder) {
    return open_scratch(builder, protocol::Scratch, target_, team_, members_in_block_);
  };
  auto space = std::make_unique<ScratchSpace>(builder_, open, interface_.type, protocol::Table,
                                              protocol::TableHeader + leaves_->input_count());
  scratch_space_ = space.get();
  space_ = std::move(space);
  routines_.emplace(*space_->scratch(), *leaves_, member_, target_, team_, memory_);
  grouped_.emplace(*scratch_space_, trace, *leaves_,
                   [this](ir::Builder& routine) { return read_member(routine, target_, team_); });
}

Value BatchKernel::is_launch(protocol::LaunchKind kind) const {
  return input(protocol::Kind) == static_cast<std::int64_t>(kind);
}

Value BatchKernel::member_number() const { return input(protocol::FirstMember) + member_; }

Value BatchKernel::position_in(Value row) const { return row * input(protocol::Members) + member_; }

Value BatchKernel::load_shared(std::size_t array, Value position) {
  return builder_.load(static_cast<ir::BufferId>(protocol::BufferCount + array), position);
}

void BatchKernel::store_output(std::size_t table, Value row, Value value) {
  const auto buffer = static_cast<ir::BufferId>(protocol::BufferCount + interface_.shared_arrays + table);
  space_->write([&] { builder_.store(buffer, position_in(row), value); });
}

Vector BatchKernel::call(const Formula& formula, const Vector& state, const Vector& auxiliary,
                         const Values& scalars, const Vector& modes) {
  if (routines_) return call_in_scratch(formula, state, auxiliary, scalars, modes);
  Values arguments = argument_list(formula, state, auxiliary, scalars);
  std::ranges::copy(modes.elements(), std::back_inserter(arguments));
  return formula.inline_into(builder_, arguments, leaf_values_, reading_tables(formula, *leaves_, memory_));
}

Vector BatchKernel::call_in_scratch(const Formula& formula, const Vector& state, const Vector& auxiliary,
                                    const Values& scalars, const Vector& modes) {
  Scratch& scratch = *space_->scratch();
  const Vector stored_state = in_scratch(scratch, state);
  const Vector stored_auxiliary = in_scratch(scratch, auxiliary);
  // One value for every element, such as a shared tolerance, needs one row and stays in a register.
  const std::vector<ir::Id>& outputs = formula.graph.outputs;
  const bool is_one_value = std::ranges::count(outputs, outputs[0]) == std::ssize(outputs);
  const std::size_t count = is_one_value ? 1 : outputs.size();
  const Vector rows(scratch, count + scalars.size() + modes.size());
  scratch.write([&] {
    for (std::size_t k = 0; k < scalars.size(); ++k) rows.store(space_->integer(count + k), scalars[k]);
  });
  if (!modes.empty())
    write_elementwise(rows.part(count + scalars.size(), modes.size()), {modes},
                      [](const Values& mode) { return mode; });

  const auto is_grouped = [&](const Formula& version) {
    return (team_ > 1 || !is_worth_writing_out(version, count, scratch)) &&
           can_be_grouped(version, interface_.type);
  };
  const auto run = [&](const Formula& version) {
    if (const RolledFormula* loops = rolled(version, count)) {
      const auto write = [this, loops](const RoutineFrame& frame, const array::LeafParameters& leaves,
                                       const std::optional<MemberMemory>& /*memory*/) {
        loops->write(frame, leaves, read_member(frame.scratch.builder(), target_, team_));
      };
      return run_routine(loops, version.graph.name,
                         {stored_state.first_row(), stored_auxiliary.first_row(), rows.first_row()}, write);
    }
    if (is_grouped(version)) return grouped_->call(version, stored_state, stored_auxiliary, rows, count);
    routines_->call(version, stored_state, stored_auxiliary, rows, count);
  };
  const auto [entry, is_new] = mode_branches_.try_emplace(formula.graph.name);
  if (is_new && is_grouped(formula)) entry->second = split_at_mode_branches(formula);
  if (const std::optional<ModeBranches>& versions = entry->second) {
    const Value is_taken = call_in_scratch(versions->is_any_taken, {}, {}, {}, modes)[0] != 0;
    space_->when(is_taken, [&] { run(versions->with_branches); });
    space_->when(!is_taken, [&] { run(versions->without_branches); });
  } else {
    run(formula);
  }
  return is_one_value ? Values(outputs.size(), rows[0]) : rows.part(0, count);
}

const RolledFormula* BatchKernel::rolled(const Formula& formula, std::size_t results) {
  if (!rolls_formulas_) return nullptr;
  const auto [entry, is_new] = rolled_.try_emplace(formula.graph.name);
  if (is_new) entry->second = RolledFormula::of(formula, results, trace_);
  return entry->second ? &*entry->second : nullptr;
}

void BatchKernel::run_routine(const void* owner, const std::string& name, const Values& rows,
                              WriteRoutine write) {
  scratch_space_->run_routine(owner, name, rows, [this, write = std::move(write)](const RoutineFrame& frame) {
    ir::Builder& routine = frame.scratch.builder();
    array::LeafParameters leaves = *leaves_;
    leaves.read_with([&](std::size_t k, ir::Type type) {
      return plan::from_word(frame.table.load(routine.constant(ir::Type::I64, protocol::TableHeader + k)),
                             type);
    });
    std::optional<MemberMemory> memory;
    if (memory_) memory.emplace(memory_->memory.buffer(), read_start_of_memory(routine, target_, team_));
    write(frame, leaves, memory);
  });
}

// Checkpoints hold these rows, so a change to their order needs a new version in run.cpp.
void BatchKernel::assign_rows() {
  rows_.resize(space_->kept().size());
  for (const bool are_added : {false, true}) {
    for (std::size_t k = 0; k < rows_.size(); ++k) {
      const Space::KeptVariable& kept = space_->kept()[k];
      if (kept.is_added != are_added) continue;
      const bool is_real = kept.vector != nullptr || is_float(kept.scalar->type());
      std::size_t& used = is_real ? real_rows_ : count_rows_;
      rows_[k] = kept.row.value_or(used);
      if (are_added) ++(is_real ? added_real_rows_ : added_count_rows_);
      if (!kept.row) used += kept.vector != nullptr ? kept.vector->get().size() : 1;
    }
  }
}

void BatchKernel::load_member() {
  for (std::size_t k = 0; k < rows_.size(); ++k) {
    const Space::KeptVariable& kept = space_->kept()[k];
    if (kept.scalar != nullptr) {
      const Value stored = builder_.load(table_for(*kept.scalar), position_in(space_->integer(rows_[k])));
      *kept.scalar = converted(stored, kept.scalar->type());
      continue;
    }
    space_->for_each_element(kept.vector->get().size(), [&](Value i) {
      kept.vector->set_at(i, builder_.load(protocol::Reals, position_in(i + rows_[k])));
    });
  }
  status() = cast(builder_.load(protocol::Statuses, member_), status().type());
}

void BatchKernel::store_member() {
  ensure(rows_.size() == space_->kept().size(), "a variable was kept after the members were loaded");
  for (std::size_t k = 0; k < rows_.size(); ++k) {
    const Space::KeptVariable& kept = space_->kept()[k];
    if (kept.scalar != nullptr) {
      const Value stored =
          is_float(kept.scalar->type()) ? *kept.scalar : converted(*kept.scalar, ir::Type::I64);
      space_->write(
          [&] { builder_.store(table_for(stored), position_in(space_->integer(rows_[k])), stored); });
      continue;
    }
    const Vector elements = kept.vector->get();
    space_->for_each_element(elements.size(), [&](Value i) {
      builder_.store(protocol::Reals, position_in(i + rows_[k]), elements.at(i));
    });
  }
  space_->write([&] { builder_.store(protocol::Statuses, member_, cast(status(), ir::Type::I32)); });
}

Value BatchKernel::least_in_block(Value count) {
  Scratch& scratch = *space_->scratch();
  const Vector own(scratch, 1);
  own.store(space_->integer(0), cast(count, interface_.type));
  builder_.barrier();
  Value least = cast(count, interface_.type);
  for (std::size_t place = 0; place < members_in_block_; ++place)
    least = at_most(least, scratch.of_member(space_->integer(place)).load(own.first_row()));
  builder_.barrier();
  return cast(least, count.type());
}

void BatchKernel::start_or_resume(const std::function<void()>& start) {
  assign_rows();
  const Value is_start = is_launch(protocol::LaunchKind::Start);
  if (members_in_block_ > 1) status() = select(is_present_, status(), static_cast<int>(Status::Ok));
  space_->when(is_start & is_present_, start);
  space_->when((!is_start) & is_present_, [&] { load_member(); });
}

ir::Graph BatchKernel::finish(Value is_unfinished, const std::function<Value()>& progress, std::size_t work) {
  space_->when(is_present_, [&] { store_member(); });
  const auto report = [&] {
    builder_.atomic_min(protocol::Report, space_->integer(protocol::LeastProgress),
                        cast(progress() * protocol::progress_scale, ir::Type::I32));
    const Value place_in_list = builder_.claim(protocol::Report, space_->integer(protocol::RemainingCount));
    builder_.store(protocol::Remaining, cast(place_in_list, ir::Type::I64),
                   cast(member_ - input(protocol::First), ir::Type::I32));
  };
  space_->write([&] { space_->when(is_unfinished, report); });

  ir::Graph kernel = builder_.finish();
  std::vector<ir::Bits>& metadata = kernel.metadata;
  metadata.assign(protocol::TableMetadata, 0);
  metadata[protocol::RealRowCount] = real_rows_;
  metadata[protocol::CountRowCount] = count_rows_;
  metadata[protocol::AddedRealRows] = added_real_rows_;
  metadata[protocol::AddedCountRows] = added_count_rows_;
  metadata[protocol::Work] = work;
  metadata[protocol::Team] = team_;
  metadata[protocol::MembersInBlock] = members_in_block_;
  if (scratch_space_ != nullptr) finish_scratch(kernel);
  return kernel;
}

// Only now is it known whether a member fits in shared memory. The code that has been written serves either
// place, since the host says how far apart members are.
void BatchKernel::finish_scratch(ir::Graph& kernel) {
  std::size_t rows = grouped_->place_frame();
  // With members an odd multiple of 4 rows apart, a product reads 4 rows of 4 members from different banks.
  if (members_in_block_ > 1) rows = (rows + 3) / 8 * 8 + 4;
  // A driver keeps a little shared memory for itself.
  constexpr std::size_t reserved_bytes = 1024;
  const std::size_t bytes = members_in_block_ * rows * size_of(interface_.type) + reserved_bytes;
  const std::size_t available =
      std::max(target_.shared_bytes, target_.requestable_shared_bytes + reserved_bytes);
  const bool is_on_chip = team_ > 1 && bytes <= available;
  if (is_on_chip) kernel.buffers[protocol::Scratch].local_size = members_in_block_ * rows;
  for (std::shared_ptr<const ir::Graph>& routine : kernel.routines) {
    ir::Graph moved = *routine;
    moved.buffers = kernel.buffers;
    routine = std::make_shared<const ir::Graph>(std::move(moved));
  }
  scratch_space_->write_routines(kernel);
  if (team_ > 1) {
    // The compiler may use the registers of the teams for which there is no shared memory.
    const std::size_t fewest_registers = members_in_block_ > 1 ? 80 : 128;
    const std::size_t by_registers =
        static_cast<std::size_t>(target_.registers_per_unit) / (fewest_registers * team_ * members_in_block_);
    const std::size_t by_memory =
        is_on_chip && target_.requestable_shared_bytes > 0 ? available / bytes : by_registers;
    kernel.launch_config.resident_teams =
        static_cast<int>(std::max<std::size_t>(std::min(by_registers, by_memory), 1));
  }

  std::vector<ir::Bits>& metadata = kernel.metadata;
  metadata[protocol::ScratchRowCount] = rows;
  metadata[protocol::WordRowCount] = routines_->word_rows();
  metadata[protocol::IsOnChip] = ir::to_bits(is_on_chip);
  metadata.insert(metadata.end(), scratch_space_->words().begin(), scratch_space_->words().end());
}

}  // namespace separatrix::ode
