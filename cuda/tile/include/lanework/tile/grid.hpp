// Runs a multi-step algorithm as one cooperative kernel, with grid-wide barriers between its steps. Each step
// reads its size from what earlier ones wrote, so the host never synchronises. On the CPU, one thread runs
// the control flow and the thread pool runs each step. Not for NVRTC.
//
// Control flow outside the steps' lambdas must be the same in every thread. So it may read only memory that
// an earlier step wrote, and that nothing changes before the next barrier.
#pragma once

#include <lanework/core/hardware.hpp>
#include <lanework/tile/block.hpp>
#include <lanework/tile/tile.hpp>

#include <utility>

#if LW_CUDA
#include <cooperative_groups.h>
#endif

namespace lanework::inline LW_BACKEND {

inline constexpr u32 kGridBlockThreads = 256, kMostGridBlocks = 1024;

// Device memory for `Grid::scan`, which needs no preparation.
struct ScanScratch {
  template <class Sum>
  LW_ANYWHERE Sum* partials() {
    static_assert(sizeof(Sum) <= 3 * sizeof(u64));
    return reinterpret_cast<Sum*>(words);
  }

  u64 words[3 * kMostGridBlocks];
};

// No step ends with a barrier unless it says so.
class Grid {
 public:
#if LW_CUDA
  LW_DEVICE Grid() : blocks_(gridDim.x) {}

  // Orders all earlier accesses of all threads before their later ones.
  LW_DEVICE void sync() const { blocks_ == 1 ? __syncthreads() : cooperative_groups::this_grid().sync(); }

  // For a kernel's last steps, if they are small: leaves them to the first block, whose own barriers are
  // quick and keep its cache. Returns false in the other blocks, which must skip those steps.
  LW_DEVICE bool narrow() { return blocks_ = 1, blockIdx.x == 0; }

  template <class F>
  LW_DEVICE void once(F f) const {
    if (thread() == 0) f();
  }

  // Runs `f(i)` for each `i` below `count`. On the CPU, a thread takes `grain` calls at a time.
  template <class F>
  LW_DEVICE void each(u64 count, F f, [[maybe_unused]] u64 grain = 0) const {
    LW_NO_UNROLL
    for (u64 i = place(count); i - lane_in_warp() < count; i += threads()) {
      if (i < count) f(i);
      __syncwarp();
    }
  }

  // Runs `f(Tile, i)` for each `i` below `count`.
  template <class F>
  LW_DEVICE void each_tile(u64 count, F f) const {
    each(count * kTileLanes, [&](u64 i) { f(Tile{}, i / kTileLanes); });
  }

  // Runs `f(LockstepTile, i)` likewise. To fill the last warp, a few tiles may get an `i` of `count` or more.
  template <class F>
  LW_DEVICE void each_tile_in_lockstep(u64 count, F f) const {
    each(divide_up(count * kTileLanes, 32) * 32, [&](u64 i) { f(LockstepTile{}, i / kTileLanes); });
  }

  // Filters and then processes, with each warp compacting its matches so that few threads idle. One thread
  // runs `choose(i)`, which gives a `Found`, for each `i` below `count`. For each match, one thread runs the
  // fast path `try_alone(i, Found)`, and if that returns false a tile runs `f(Tile, i, value)`. All of a
  // warp's threads run the fast path together, so some get no match.
  template <class Choose, class TryAlone, class F>
  LW_DEVICE void each_chosen(u32 count, Choose choose, TryAlone try_alone, F f) const {
    constexpr u32 kTiles = 32 / kTileLanes;
    struct Find {
      u32 i;
      decltype(choose(0).value) value;
    };
    __shared__ Find of_block[2 * kGridBlockThreads];
    Find* saved = of_block + threadIdx.x / 32 * 64;
    const u32 lane = lane_in_warp();
    u32 held = 0;
    LW_NO_UNROLL
    for (u64 first = place(count) - lane; first < count || held != 0;) {
      LW_NO_UNROLL
      for (; first < count && held < 32; first += threads()) {
        const u32 i = static_cast<u32>(first) + lane;
        decltype(choose(0)) own{};
        if (first + lane < count) own = choose(i);
        const u32 finders = __ballot_sync(~0u, own.found);
        if (own.found) saved[held + count_bits(finders & ((1u << lane) - 1))] = {i, own.value};
        held += count_bits(finders);
      }
      __syncwarp();
      const u32 taken = lesser(held, 32);
      held -= taken;
      const Find* turn = saved + held;
      const Find own = lane < taken ? turn[lane] : Find{};
      const bool needs_tile = !try_alone(own.i, {lane < taken, own.value}) && lane < taken;
      LW_NO_UNROLL
      for (u32 left = __ballot_sync(~0u, needs_tile); left != 0; left = without_lowest_bits(left, kTiles)) {
        if (const u32 mine = without_lowest_bits(left, lane / kTileLanes))
          f(Tile{}, turn[lowest_bit(mine)].i, turn[lowest_bit(mine)].value);
        __syncwarp();
      }
      __syncwarp();
    }
  }

  // Runs `f(Block, Shared&, i)` for each `i` below `count`. `Shared` starts uninitialised.
  template <class Shared, class F>
  LW_DEVICE void each_block(u64 count, F f) const {
    __shared__ Shared shared;
    LW_NO_UNROLL
    for (u64 i = blockIdx.x; i < count; i += blocks_) {
      f(Block<kGridBlockThreads>{}, shared, i);
      __syncthreads();
    }
  }

  // An exclusive scan. Runs `emit(i, before, weight)` for each `i` below `count`, where `before` is the sum
  // of the earlier weights, and returns their total. `weigh(i)` runs twice, and `emit(i, ...)` may change
  // only what `weigh(i)` itself reads. A `Sum` is a number, or a few with a `+`. It ends with a barrier.
  template <class Sum = u64, class Weigh, class Emit>
  LW_DEVICE Sum scan(ScanScratch* room, u64 count, Weigh weigh, Emit emit) const {
    constexpr u32 kWarps = kGridBlockThreads / 32;
    const auto add = [](Sum a, Sum b) { return a + b; };
    const u32 warp = threadIdx.x / 32, lane = lane_in_warp();
    const u64 share = divide_up(count, threads()) * 32, begin = lesser(thread() / 32 * share, count),
              end = lesser(begin + share, count);
    Sum* sums = warp_sums<Sum>();
    Sum own{};
#pragma unroll 4
    for (u64 i = begin + lane; i < end; i += 32) own = own + weigh(i);
    own = reduce_in_warp(own, add);
    if (lane == 0) sums[warp] = own;
    __syncthreads();
    const Sum of_warp = lane < kWarps ? sums[lane] : Sum{}, of_block = reduce_in_warp(of_warp, add);
    if (threadIdx.x == 0) room->partials<Sum>()[blockIdx.x] = of_block;
    sync();

    // The blocks that had anything. This block's threads share the loads, which are then all in flight at
    // once.
    const u32 blocks = count == 0 ? 0 : static_cast<u32>(divide_up(count, share * kWarps));
    Sum before{}, total{};
    LW_UNROLL
    for (u32 block = threadIdx.x; block < kMostGridBlocks; block += kGridBlockThreads) {
      const Sum partial = block < blocks ? room->partials<Sum>()[block] : Sum{};
      total = total + partial;
      before = before + (block < blockIdx.x ? partial : Sum{});
    }
    Sum ahead = begin + lane < end ? weigh(begin + lane) : Sum{};
    before = reduce_in_warp(before, add), total = reduce_in_warp(total, add);
    if (lane == 0) sums[warp] = before, sums[kWarps + warp] = total;
    __syncthreads();
    before = reduce_in_warp(lane < kWarps ? sums[lane] + (lane < warp ? of_warp : Sum{}) : Sum{}, add);
    total = reduce_in_warp(lane < kWarps ? sums[kWarps + lane] : Sum{}, add);
    LW_NO_UNROLL
    for (u64 i = begin + lane; i - lane < end; i += 32) {
      const Sum weight = ahead;
      ahead = i + 32 < end ? weigh(i + 32) : Sum{};
      Sum through = weight;
      LW_UNROLL
      for (u32 step = 1; step < 32; step *= 2) through = through + from_below(through, step);
      const Sum earlier = before + from_below(through, 1);
      if (i < end) emit(i, earlier, weight);
      before = before + Warp{}.shuffle(31, [&](Lane) { return through; });
    }
    sync();
    return total;
  }

 private:
  using Warp = BasicTile<32, Pace::lockstep>;

  static LW_DEVICE u32 thread() { return blockIdx.x * kGridBlockThreads + threadIdx.x; }
  LW_DEVICE u32 threads() const { return blocks_ * kGridBlockThreads; }

  // This thread's first index in a grid-stride loop. Consecutive warps normally belong to one block, and
  // share its L1. With too little work for all, they go round-robin over the blocks, to use every
  // multiprocessor.
  LW_DEVICE u32 place(u64 count) const {
    return count >= threads() ? thread() : (threadIdx.x / 32 * blocks_ + blockIdx.x) * 32 + threadIdx.x % 32;
  }

  template <class Sum>
  static LW_DEVICE Sum* warp_sums() {
    __shared__ Sum sums[2 * kGridBlockThreads / 32];
    return sums;
  }

  // The value of the thread so many places lower in the warp, or zero.
  template <class Sum>
  static LW_DEVICE Sum from_below(Sum own, u32 distance) {
    const Sum theirs = Warp{}.shuffle(lane_in_warp() - distance, [&](Lane) { return own; });
    return lane_in_warp() >= distance ? theirs : Sum{};
  }

  u32 blocks_;
#else
  void sync() const {}
  bool narrow() { return true; }

  template <class F>
  void once(F f) const {
    f();
  }

  template <class F>
  void each(u64 count, F f, u64 grain = 1 << 13) const {
    detail::for_each_index(count, grain, f);
  }

  template <class F>
  void each_tile(u64 count, F f) const {
    each(count, [&](u64 i) { f(Tile{}, i); }, kTileGrain);
  }

  template <class F>
  void each_tile_in_lockstep(u64 count, F f) const {
    each(count, [&](u64 i) { f(LockstepTile{}, i); }, kTileGrain);
  }

  template <class Choose, class TryAlone, class F>
  void each_chosen(u32 count, Choose choose, TryAlone try_alone, F f) const {
    each_tile(count, [&](Tile tile, u64 at) {
      const u32 i = static_cast<u32>(at);
      if (const auto chosen = choose(i); chosen.found && !try_alone(i, chosen)) f(tile, i, chosen.value);
    });
  }

  template <class Shared, class F>
  void each_block(u64 count, F f) const {
    const auto run = [&](u64 i) {
      Shared shared;
      f(Block<kGridBlockThreads>{}, shared, i);
    };
    each(count, run, 4);
  }

  template <class Sum = u64, class Weigh, class Emit>
  Sum scan(ScanScratch* room, u64 count, Weigh weigh, Emit emit) const {
    const u64 share = greater<u64>(divide_up(count, kMostGridBlocks), 1 << 13);
    Sum* partials = room->partials<Sum>();
    detail::share_out(count, share, [&](u64 begin, u64 end) {
      Sum sum{};
      for (u64 i = begin; i < end; ++i) sum = sum + weigh(i);
      partials[begin / share] = sum;
    });
    Sum total{};
    for (u64 part = 0; part * share < count; ++part) total = total + std::exchange(partials[part], total);
    detail::share_out(count, share, [&](u64 begin, u64 end) {
      Sum before = partials[begin / share];
      for (u64 i = begin; i < end; ++i) {
        const Sum weight = weigh(i);
        emit(i, before, weight);
        before = before + weight;
      }
    });
    return total;
  }

 private:
  static constexpr u64 kTileGrain = 1 << 10;
#endif
};

#if LW_CUDA
namespace detail {

template <class Name, u32 BlocksPerSm, class Body>
__global__ void __launch_bounds__(kGridBlockThreads, lesser(BlocksPerSm, kThreadsPerSm / kGridBlockThreads))
    run_grid(const __grid_constant__ Body body) {
  body(Grid{});
}

// The most blocks of a kernel that can run at once on the current GPU.
template <auto Kernel>
u32 resident_blocks() {
  return remembered_for_gpu([](int) {
    int on_each;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&on_each, Kernel, kGridBlockThreads, 0));
    return lesser<u32>(hardware().multiprocessors * on_each, kMostGridBlocks);
  });
}

}  // namespace detail
#endif

// Runs `body(Grid)`, with about as many threads as are `useful` and can run at once. Barriers cost more in a
// larger grid.
template <class Name, u32 BlocksPerSm = 4, class Body>
void run_in_grid([[maybe_unused]] Queue queue, [[maybe_unused]] u64 useful, Body body) {
#if LW_CUDA
  constexpr auto kernel = detail::run_grid<Name, BlocksPerSm, Body>;
  const u64 blocks =
      lesser<u64>(useful / kGridBlockThreads + (useful % kGridBlockThreads != 0 || useful == 0),
                  detail::resident_blocks<kernel>());
  void* arguments[] = {&body};
  check(cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(kernel), static_cast<u32>(blocks),
                                    kGridBlockThreads, arguments, 0, queue.stream()));
#else
  body(Grid{});
#endif
}

}  // namespace lanework::inline LW_BACKEND
