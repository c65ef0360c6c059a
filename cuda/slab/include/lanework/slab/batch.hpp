// The host's batched calls on a pool. Not for NVRTC.
#pragma once

#include <lanework/core/queue.hpp>
#include <lanework/slab/pool.hpp>

namespace lanework::inline LW_BACKEND::detail {

struct SetPoolCapacity;
struct OfferBlocks;
struct AllocateBlocks;
struct TryToAllocateBlocks;
struct FreeBlocks;

template <Allocator A>
void extend_pool(Queue queue, const lw_pool* raw, u32 from, u32 to) {
  const A pool(*raw);
  const u32 first = from / A::kGroupBlocks;
  queue.for_each<SetPoolCapacity>(1, [=] LW_LAMBDA(u64) { pool.set_capacity(to); });
  queue.for_each<OfferBlocks>(divide_up(to, A::kGroupBlocks) - first,
                              [=] LW_LAMBDA(u64 i) { pool.offer(first + static_cast<u32>(i), from, to); });
}

template <Allocator A>
void allocate_blocks(Queue queue, const lw_pool* raw, Handle* handles, u64 count, u32* complete) {
  const A pool(*raw);
  if (complete == nullptr)
    return queue.for_each<AllocateBlocks>(count, [=] LW_LAMBDA(u64 i) { handles[i] = pool.allocate(); });
  u32* ran_out = queue.zeroed<u32>(1);
  queue.for_each<TryToAllocateBlocks>(count, [=] LW_LAMBDA(u64 i) {
    const Handle handle = atomic::load_hint(ran_out) ? kNoHandle : pool.allocate();
    if (handle == kNoHandle) atomic::store<Order::relaxed>(ran_out, 1);
    handles[i] = handle;
  });
  *complete = queue.read(ran_out) == 0;
}

template <Allocator A>
void free_blocks(Queue queue, const lw_pool* raw, const Handle* handles, u64 count) {
  const A pool(*raw);
  queue.for_each<FreeBlocks>(count, [=] LW_LAMBDA(u64 i) {
    if (handles[i] != kNoHandle) pool.free(handles[i]);
  });
}

template <Allocator A>
constexpr lw_pool_functions pool_functions() {
  return {
      .extend = Entry<extend_pool<A>>::call,
      .allocate = Entry<allocate_blocks<A>>::call,
      .free = Entry<free_blocks<A>>::call,
  };
}

template <Allocator A>
inline constexpr lw_pool_functions kPoolFunctions = pool_functions<A>();

}  // namespace lanework::inline LW_BACKEND::detail
