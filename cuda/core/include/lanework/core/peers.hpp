// Warp-aggregated atomics: the threads of a warp that update one counter at the same moment elect a leader,
// which does one atomic for them all. On the CPU each thread does its own.
#pragma once

#include <lanework/core/atomic.hpp>
#include <lanework/core/bits.hpp>

namespace lanework::inline LW_BACKEND {

#if LW_CUDA

// A number by which to pick one of several copies (stripes) of a contended counter: the warp's index in the
// grid.
LW_DEVICE u32 stripe_hint() {
  const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return block * divide_up(blockDim.x * blockDim.y * blockDim.z, 32) + thread / 32;
}

LW_DEVICE u32 lane_in_warp() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The threads of a warp that arrive together and name the same object. All of them must make each call.
class Peers {
 public:
  LW_DEVICE explicit Peers(const void* object)
      : mask_(__match_any_sync(__activemask(), reinterpret_cast<u64>(object))) {}

  LW_DEVICE u32 size() const { return count_bits(mask_); }
  LW_DEVICE u32 rank() const { return count_bits(mask_ & ((1u << lane_in_warp()) - 1)); }
  LW_DEVICE bool leads() const { return lane_in_warp() == lowest_bit(mask_); }

  // Orders the peers' earlier memory accesses before their later ones.
  LW_DEVICE void sync() const { __syncwarp(mask_); }

  template <Word T>
  LW_DEVICE T from_leader(T value) const {
    return __shfl_sync(mask_, value, lowest_bit(mask_));
  }

  LW_DEVICE u64 bitwise_or(u64 bits) const {
    if (size() == 1) return bits;
#if __CUDA_ARCH__ >= 800
    return u64{__reduce_or_sync(mask_, static_cast<u32>(bits >> 32))} << 32 |
           __reduce_or_sync(mask_, static_cast<u32>(bits));
#else
    u64 all = 0;
    for (u32 left = mask_; left != 0; left &= left - 1) all |= __shfl_sync(mask_, bits, lowest_bit(left));
    return all;
#endif
  }

 private:
  u32 mask_;
};

#else

#ifdef LW_SEEDED_SCHEDULER
// Defined by the test harness, whose fibers share one thread.
u32 stripe_hint();
#else
inline u32 stripe_hint() {
  static u32 threads = 0;
  thread_local const u32 mine = atomic::fetch_add<Order::relaxed>(&threads, 1);
  return mine;
}
#endif

// A CPU thread is always alone.
class Peers {
 public:
  explicit Peers(const void*) {}
  u32 size() const { return 1; }
  u32 rank() const { return 0; }
  bool leads() const { return true; }
  void sync() const {}
  template <Word T>
  T from_leader(T value) const {
    return value;
  }
  u64 bitwise_or(u64 bits) const { return bits; }
};

#endif

// Adds `Step` to a counter, in one atomic for all peers.
template <Order O, int Step, Word T>
LW_DEVICE void count_together(T* counter) {
  const Peers peers(counter);
  peers.sync();
  if (peers.leads()) atomic::add<O>(counter, static_cast<T>(Step) * peers.size());
  peers.sync();
}

// Fetch-and-increment, in one atomic for all peers. Each caller gets a distinct number, its *ticket*.
template <Order O, Word T>
LW_DEVICE T take_ticket(T* counter) {
  const Peers peers(counter);
  peers.sync();
  const T first = peers.leads() ? atomic::fetch_add<O>(counter, peers.size()) : 0;
  peers.sync();
  return peers.from_leader(first) + peers.rank();
}

// Adds a small `amount` to a counter, in one atomic for all the peers that add as much.
LW_DEVICE void add_together(u64* counter, int amount) {
  const Peers peers(
      reinterpret_cast<const void*>(reinterpret_cast<u64>(counter) ^ u64{static_cast<u32>(amount)} << 48));
  if (peers.leads()) atomic::add<Order::relaxed>(counter, static_cast<u64>(amount) * peers.size());
}

// A bounded `take_ticket`, which returns `limit` on failure. The counter may overshoot for a moment, but once
// all callers have returned it is the number that succeeded.
LW_DEVICE u32 take_ticket_below(u32* counter, u32 limit) {
  const u32 ticket = take_ticket<Order::relaxed>(counter);
  if (ticket < limit) return ticket;
  count_together<Order::relaxed, -1>(counter);
  return limit;
}

}  // namespace lanework::inline LW_BACKEND
