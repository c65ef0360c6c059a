// A block is a few hundred threads with some fast memory of their own, which work in steps. On the CPU one
// thread plays them all. Not for NVRTC.
//
// Control flow outside the lambdas must be the same in every thread. A local variable that the lambdas change
// is one for each thread on the GPU, and one for the block on the CPU, so it can only be a share of a sum.
#pragma once

#include <lanework/core/peers.hpp>
#include <lanework/core/queue.hpp>

namespace lanework::inline LW_BACKEND {

// One of the things that a block holds in its threads' registers.
struct Item {
  u32 index;
  u32 turn;  // among its thread's items
};

// A value for each of `Count` items.
template <class T, u32 Count, u32 Threads>
class Held {
 public:
  LW_DEVICE T& operator[](Item item) { return held_[LW_CUDA ? item.turn : item.index]; }

 private:
  T held_[LW_CUDA ? Count / Threads : Count];
};

#if LW_CUDA
// All 32 threads make the call, and get the result.
template <class T, class Combine>
LW_DEVICE T reduce_in_warp(T share, Combine combine) {
  struct Words {
    u32 at[sizeof(T) / 4];
  };
  LW_UNROLL
  for (u32 step = 1; step < 32; step *= 2) {
    Words theirs = bit_cast<Words>(share);
    LW_UNROLL
    for (u32& word : theirs.at) word = __shfl_xor_sync(~0u, word, step);
    share = combine(share, bit_cast<T>(theirs));
  }
  return share;
}
#endif

template <u32 Threads>
class Block {
 public:
  // Runs `f(i)` for each `i` below `count`, and then `sync`.
  template <class F>
  LW_DEVICE void each(u32 count, F f) const {
    LW_NO_UNROLL
    for (u32 base = 0; base < count; base += kStride) {
      if (base + first() < count) f(base + first());
#if LW_CUDA
      // After a loop on an atomic, a warp's threads would otherwise stay apart for all their later turns.
      __syncwarp();
#endif
    }
    sync();
  }

  // Runs `f(Item)` for `count` items of at most `Most`. An item has the same thread in every call.
  template <u32 Most, class F>
  LW_DEVICE void each_held(u32 count, F f) const {
    static_assert(Most % Threads == 0);
#if LW_CUDA
    LW_UNROLL
#endif
    for (u32 turn = 0; turn < Most / kStride; ++turn) {
      if (const u32 index = turn * kStride + first(); index < count) f(Item{index, turn});
    }
  }

  // Orders the block's earlier accesses before its later ones.
  LW_DEVICE void sync() const {
#if LW_CUDA
    __syncthreads();
#endif
  }

  // Adds every thread's share to a counter in device memory.
  LW_DEVICE void add_up(u64* total, u32 share) const {
#if LW_CUDA
    share = reduce_in_warp(share, [](u32 a, u32 b) { return a + b; });
    if (lane_in_warp() != 0) return;
#endif
    if (share != 0) atomic::add<Order::relaxed>(total, share);
  }

  // Gives every thread the least, the greatest or the like of their shares: `combine` may see a share twice.
  // `partials` is the block's own memory.
  template <class T, class Combine>
  LW_DEVICE T reduce(T share, [[maybe_unused]] T (&partials)[Threads / 32],
                     [[maybe_unused]] Combine combine) const {
#if LW_CUDA
    share = reduce_in_warp(share, combine);
    if (lane_in_warp() == 0) partials[first() / 32] = share;
    sync();
    share = reduce_in_warp(lane_in_warp() < Threads / 32 ? partials[lane_in_warp()] : partials[0], combine);
    sync();
#endif
    return share;
  }

 private:
  static constexpr u32 kStride = LW_CUDA ? Threads : 1;
#if LW_CUDA
  static LW_DEVICE u32 first() {
    __builtin_assume(threadIdx.x < Threads);
    return threadIdx.x;
  }
#else
  static u32 first() { return 0; }
#endif
};

// Calls `body(Block<Threads>, Shared&, i)` for each `i` below `count`. `Shared` starts uninitialised, and has
// at most 48 KiB.
template <class Shared, u32 Threads, u32 BlocksPerSm = 1, class Name = Unnamed, class Body>
void for_each_block(Queue queue, u64 count, Body body) {
#if LW_CUDA
  queue.launch<Threads, BlocksPerSm, Name>(count * Threads, [=] LW_LAMBDA(u64 thread) {
    __shared__ Shared shared;
    body(Block<Threads>{}, shared, thread / Threads);
  });
#else
  const auto run = [&](u64 i) {
    Shared shared;
    body(Block<Threads>{}, shared, i);
  };
  queue.for_each(count, run, 4);
#endif
}

// Relaxed atomics on a block's own memory. `InDevice` has the same calls, so that one algorithm can use both.
struct InBlock {
#if LW_CUDA
  template <Word T>
  static LW_DEVICE T load(const T* address) {
    return *static_cast<const volatile T*>(address);
  }
  // An exchange, because racecheck can't tell a volatile store from a plain one.
  template <Word T>
  static LW_DEVICE void store(T* address, Exactly<T> value) {
    atomicExch(address, value);
  }
  template <class T>
  static LW_DEVICE Chunk<T> load_chunk(const Chunk<T>* address) {
    Chunk<u64> seen;
    asm volatile("ld.volatile.shared.v2.b64 {%0,%1}, [%2];"
                 : "=l"(seen.at[0]), "=l"(seen.at[1])
                 : "r"(static_cast<u32>(__cvta_generic_to_shared(address)))
                 : "memory");
    return bit_cast<Chunk<T>>(seen);
  }
  template <Word T>
  static LW_DEVICE T swap_if(T* address, Exactly<T> expected, Exactly<T> value) {
    return atomicCAS(address, expected, value);
  }
  template <Word T>
  static LW_DEVICE T fetch_add(T* address, Exactly<T> value) {
    return atomicAdd(address, value);
  }
  static LW_DEVICE void set_bits(u32* address, u32 bits) { atomicOr(address, bits); }
  static LW_DEVICE void clear_bits(u32* address, u32 bits) { atomicAnd(address, ~bits); }
#else
  // Copies, because callers see the same bytes as words of several sizes.
  template <class T>
  static T load(const T* address) {
    T value;
    __builtin_memcpy(&value, address, sizeof value);
    return value;
  }
  template <Word T>
  static void store(T* address, Exactly<T> value) {
    __builtin_memcpy(address, &value, sizeof value);
  }
  template <class T>
  static Chunk<T> load_chunk(const Chunk<T>* address) {
    return load(address);
  }
  template <Word T>
  static T swap_if(T* address, Exactly<T> expected, Exactly<T> value) {
    const T seen = load(address);
    if (seen == expected) store(address, value);
    return seen;
  }
  template <Word T>
  static T fetch_add(T* address, Exactly<T> value) {
    const T seen = load(address);
    store(address, seen + value);
    return seen;
  }
  static void set_bits(u32* address, u32 bits) { store(address, load(address) | bits); }
  static void clear_bits(u32* address, u32 bits) { store(address, load(address) & ~bits); }
#endif
};

// Loads may be stale.
struct InDevice {
  template <Word T>
  static LW_DEVICE T load(const T* address) {
    return atomic::load_hint(address);
  }
  template <Word T>
  static LW_DEVICE void store(T* address, Exactly<T> value) {
    atomic::store<Order::relaxed>(address, value);
  }
  template <class T>
  static LW_DEVICE Chunk<T> load_chunk(const Chunk<T>* address) {
    return atomic::load_chunk<Load::hint>(address);
  }
  template <Word T>
  static LW_DEVICE T swap_if(T* address, Exactly<T> expected, Exactly<T> value) {
    return atomic::swap_if<Order::relaxed>(address, expected, value);
  }
  template <Word T>
  static LW_DEVICE T fetch_add(T* address, Exactly<T> value) {
    return atomic::fetch_add<Order::relaxed>(address, value);
  }
  static LW_DEVICE void set_bits(u32* address, u32 bits) { atomic::fetch_or<Order::relaxed>(address, bits); }
};

}  // namespace lanework::inline LW_BACKEND
