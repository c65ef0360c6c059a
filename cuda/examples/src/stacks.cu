#include <lanework/core/answers.hpp>
#include <lanework/epoch/epoch.hpp>
#include <lanework/slab/slab.hpp>
#include <lanework/tile/launch.hpp>
using namespace lanework;

namespace example::inline LW_BACKEND {

// Treiber's stack. Any thread may push or pop at any time.
struct Stack {
  struct Node {
    u32 item;
    Handle below;
  };

  SlabRef slab;
  EpochRef epoch;
  Handle* top;

  LW_DEVICE Node* node(Handle handle) const { return static_cast<Node*>(slab.address(handle)); }

  // False if the pool is exhausted.
  LW_DEVICE bool push(u32 item) const {
    const Handle fresh = slab.allocate();
    if (fresh == kNoHandle) return false;
    retry([&] {
      const Handle below = atomic::load<Order::relaxed>(top);
      *node(fresh) = {item, below};
      return atomic::compare_exchange<Order::acq_rel>(top, below, fresh);
    });
    return true;
  }

  LW_DEVICE Found<u32> pop() const {
    Found<u32> popped{};
    Handle taken;
    retry([&] {
      // No block is reused under the pin, so an equal handle is the same node.
      const Pinned pin(Solo{}, epoch);
      taken = atomic::load<Order::acquire>(top);
      if (taken == kNoHandle) return true;
      if (!atomic::compare_exchange<Order::acq_rel>(top, taken, node(taken)->below)) return false;
      popped = {true, node(taken)->item};
      return true;
    });
    if (popped.found) epoch.retire(slab, taken);
    epoch.tidy(slab);
    return popped;
  }
};

void push_and_pop(Queue queue, SlabRef slab, EpochRef epoch, Span<Handle> tops, Span<u32> times_popped) {
  for_each_solo(queue, times_popped.size, [=] LW_LAMBDA(Solo, u64 item) {
    Stack{slab, epoch, &tops[item % tops.size]}.push(static_cast<u32>(item));
    const Found<u32> popped = Stack{slab, epoch, &tops[item * 7 % tops.size]}.pop();
    if (popped.found) atomic::add<Order::relaxed>(&times_popped[popped.value], 1);
  });
  for_each_solo(queue, tops.size, [=] LW_LAMBDA(Solo, u64 i) {
    const Stack stack{slab, epoch, &tops[i]};
    for (Found<u32> popped; (popped = stack.pop()).found;)
      atomic::add<Order::relaxed>(&times_popped[popped.value], 1);
  });
}
LW_EXPORT_FUNCTION(push_and_pop)

}  // namespace example::inline LW_BACKEND
