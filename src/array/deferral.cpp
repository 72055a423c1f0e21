#include "array/deferral.hpp"

#include <separatrix/fusion.hpp>
#include <utility>

#include "array/evaluate.hpp"

namespace separatrix {
namespace {

using Promises = std::vector<std::weak_ptr<exec::Allocation>>;

thread_local Promises* open_promises = nullptr;

void keep_all(Promises& promises) {
  while (!promises.empty()) {
    const exec::Memory last = promises.back().lock();
    promises.pop_back();
    if (last && last->promise()) {
      promises.push_back(last);
      array::evaluate(last->context(), {});
    }
  }
}

}  // namespace

bool array::is_deferring() { return open_promises != nullptr; }

detail::Storage array::promise(const detail::Term& term) {
  const auto memory = std::make_shared<exec::Allocation>(*term->extent.context, spread(term, term->extent));
  open_promises->push_back(memory);
  return output_storage(*term, memory);
}

std::vector<exec::Memory> array::take_promises(const exec::Context& context) {
  std::vector<exec::Memory> taken;
  if (open_promises == nullptr) return taken;
  std::erase_if(*open_promises, [&](const std::weak_ptr<exec::Allocation>& promise) {
    const exec::Memory memory = promise.lock();
    if (!memory || !memory->promise()) return true;
    if (&memory->context() == &context) taken.push_back(memory);
    return &memory->context() == &context;
  });
  return taken;
}

// A promise outlives compile() only if keeping it failed, and then this is a second try.
void array::settle(const Storage& storage) {
  if (!storage.allocation || !storage.allocation->promise()) return;
  evaluate(storage.allocation->context(), {});
  if (storage.allocation->promise())
    storage.allocation->swap(*evaluate(promised_term(*storage.allocation)).allocation);
}

void detail::run_fused(const std::function<void()>& statements) {
  if (open_promises != nullptr) return statements();
  Promises promises;
  const std::unique_ptr<Promises, void (*)(Promises*)> scope(open_promises = &promises,
                                                             [](Promises*) { open_promises = nullptr; });
  try {
    statements();
  } catch (...) {
    // As without compile(), what came before the error takes effect.
    keep_all(promises);
    throw;
  }
  keep_all(promises);
}

}  // namespace separatrix
