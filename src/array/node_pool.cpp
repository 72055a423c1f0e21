// An assignment makes and drops dozens of nodes, more than malloc keeps at hand.
#include "array/term.hpp"

namespace separatrix::array {
namespace {

// Plain data, because a global expression is destroyed after the thread's own objects.
struct Spares {
  std::array<void*, 256> blocks;
  std::size_t count;
  std::size_t limit;
};
thread_local Spares spares = {};

struct SparesOwner {
  SparesOwner() { spares.limit = spares.blocks.size(); }
  SparesOwner(const SparesOwner&) = delete;
  SparesOwner& operator=(const SparesOwner&) = delete;
  ~SparesOwner() {
    for (spares.limit = 0; spares.count > 0;) ::operator delete(spares.blocks.at(--spares.count));
  }
};

/// For one type alone: a node with its counts.
template <class T>
struct Recycler {
  using value_type = T;

  Recycler() = default;
  template <class U>
  Recycler(const Recycler<U>& /*other*/) {}

  T* allocate(std::size_t /*one*/) {
    if (spares.count > 0) return static_cast<T*>(spares.blocks[--spares.count]);
    thread_local const SparesOwner owner;
    return static_cast<T*>(::operator new(sizeof(T)));
  }

  void deallocate(T* block, std::size_t /*one*/) {
    if (spares.count >= spares.limit) return ::operator delete(block);
    spares.blocks[spares.count++] = block;
  }

  friend bool operator==(Recycler, Recycler) { return true; }
};

}  // namespace

std::shared_ptr<detail::TermNode> make_node(detail::TermNode::Kind kind, ir::Type type) {
#ifdef __SANITIZE_ADDRESS__
  return std::make_shared<detail::TermNode>(kind, type);
#else
  return std::allocate_shared<detail::TermNode>(Recycler<detail::TermNode>(), kind, type);
#endif
}

}  // namespace separatrix::array
