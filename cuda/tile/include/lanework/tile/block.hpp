// Thread-block algorithms that are written once for both back ends, as parallel loops with barriers between
// them. On the CPU one thread runs the whole block, and shared memory is on its stack. Not for NVRTC.
//
// Control flow outside the lambdas must be uniform. A local variable that the lambdas change is per thread on
// the GPU but per block on the CPU, so use one only as a partial result for `add_up` or `reduce`.
#pragma once

#include <lanework/core/peers.hpp>
#include <lanework/core/queue.hpp>
#include <lanework/tile/memory_spaces.hpp>
#include <lanework/tile/warp.hpp>

namespace lanework::inline LW_BACKEND {

// One iteration of `Block::each_item`. Items are striped over the threads.
struct Item {
  u32 index;
  u32 turn;  // among its thread's items
};

// A value for each of `Count` items, in the registers of the item's thread. It carries values from one
// `each_item` to the next.
template <class T, u32 Count, u32 Threads>
class ItemRegisters {
 public:
  LW_DEVICE T& operator[](Item item) { return held_[LW_CUDA ? item.turn : item.index]; }

 private:
  T held_[LW_CUDA ? Count / Threads : Count];
};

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

  // Runs `f(Item)` for `count` items of at most `Most`, unrolled and with no barrier. An item has the same
  // thread in every call.
  template <u32 Most, class F>
  LW_DEVICE void each_item(u32 count, F f) const {
    static_assert(Most % Threads == 0);
#if LW_CUDA
    LW_UNROLL
#endif
    for (u32 turn = 0; turn < Most / kStride; ++turn) {
      if (const u32 index = turn * kStride + first(); index < count) f(Item{index, turn});
    }
  }

  // Runs `f(i, load(i))` for each `i` from `begin` to before `end`, with no barrier. Each thread has
  // `InFlight` loads under way at once.
  template <u32 InFlight, class Index, class Load, class F>
  LW_DEVICE void each_loaded(Index begin, Index end, const Load& load, F f) const {
    constexpr u32 kMost = InFlight * Threads;
    LW_NO_UNROLL
    for (; begin < end; begin += kMost) {
      const u32 count = static_cast<u32>(lesser<Index>(end - begin, kMost));
      ItemRegisters<decltype(load(begin)), kMost, Threads> held;
      each_item<kMost>(count, [&](Item item) { held[item] = load(begin + item.index); });
      each_item<kMost>(count, [&](Item item) { f(begin + item.index, held[item]); });
    }
  }

  // Orders the block's earlier accesses before its later ones.
  LW_DEVICE void sync() const {
#if LW_CUDA
    __syncthreads();
#endif
  }

  // Adds every thread's partial sum to a counter in global memory.
  LW_DEVICE void add_up(u64* total, u32 share) const {
#if LW_CUDA
    share = reduce_in_warp(share, [](u32 a, u32 b) { return a + b; });
    if (lane_in_warp() != 0) return;
#endif
    if (share != 0) atomic::add<Order::relaxed>(total, share);
  }

  // An all-reduce of the threads' partial results. `combine` must be idempotent, like a minimum, as it may
  // see one twice. `partials` is in shared memory.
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

// Calls `body(Block<Threads>, Shared&, i)` for each `i` below `count`. `Shared` is the block's shared memory:
// uninitialised, and at most 48 KiB.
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

}  // namespace lanework::inline LW_BACKEND
