// A tile is a few lanes that work on one operation together, like a cooperative group's `thread_block_tile`.
// Code written for it runs on both back ends: on the GPU each lane is a thread, and on the CPU one thread
// loops over the lanes.
//
// Control flow outside the lambdas must be the same in every lane. Ordinary variables then hold the same
// value in every lane, and per-lane values live in `Lanes`. A lambda must not call its tile.
#pragma once

#include <lanework/tile/detail/threads.hpp>

namespace lanework::inline LW_BACKEND {

// With 16-byte loads, four lanes search a 128-byte node fastest.
inline constexpr u32 kTileLanes = 4;

// One value for each lane: a register on the GPU, or an array where one thread plays all lanes.
template <class T, u32 Size = kTileLanes, bool IsSerial = !LW_CUDA>
class Lanes {
 public:
  LW_DEVICE T& operator[](Lane lane) { return held_[IsSerial ? lane.rank : 0]; }
  LW_DEVICE const T& operator[](Lane lane) const { return held_[IsSerial ? lane.rank : 0]; }

 private:
  T held_[IsSerial ? Size : 1];
};

// `lockstep` promises that every tile of the warp makes the same calls, which saves the checks for
// divergence. A `serial` tile is played by one thread, as all tiles are on the CPU.
enum class Pace { independent, lockstep, serial };

// On the GPU, a tile is `Size` neighbouring threads, and a block's size must be a multiple of `Size`.
template <u32 Size = kTileLanes, Pace P = Pace::independent>
class BasicTile {
  static_assert(Size > 0 && Size <= 32 && (Size & (Size - 1)) == 0);

 public:
  static constexpr u32 kSize = Size;
  static constexpr bool kIsSerial = !LW_CUDA || P == Pace::serial;

  // The same lanes, free to go their own way.
  LW_DEVICE BasicTile<Size, P == Pace::lockstep ? Pace::independent : P> alone() const { return {}; }

  // Runs `f` in each lane for its effect on `Lanes` values, or on memory that no other lane touches.
  template <class F>
  LW_DEVICE void update(F f) const {
    Threads::update(f);
  }

  // Each lane's result.
  template <class F>
  LW_DEVICE auto map(F f) const {
    Lanes<decltype(f(Lane{})), Size, kIsSerial> results;
    update([&](Lane lane) { results[lane] = f(lane); });
    return results;
  }

  // Runs `f` in each lane for its effect on memory, ordered after the tile's earlier accesses and before its
  // later ones.
  template <class F>
  LW_DEVICE void each(F f) const {
    Threads::sync();
    update(f);
    Threads::sync();
  }

  // Runs `f()` in each of the tile's threads, ordered like `each`: a fence, say, or the use of a sum that
  // `each` made in an ordinary variable.
  template <class F>
  LW_DEVICE void in_each_thread(F f) const {
    Threads::sync();
    f();
    Threads::sync();
  }

  // Runs `f()` once for the tile, ordered like `each`, and gives every lane its result, if it has one.
  template <class F>
  LW_DEVICE auto elect(F f) const {
    using Result = decltype(f());
    if constexpr (kIsSerial) {
      return f();
    } else if constexpr (kSame<Result, void>) {
      each([&](Lane lane) {
        if (lane.rank == 0) f();
      });
    } else {
      Lanes<Result, Size> results{};
      each([&](Lane lane) {
        if (lane.rank == 0) results[lane] = f();
      });
      return shuffle(0, [&](Lane lane) { return results[lane]; });
    }
  }

  // Bit `i` is lane `i`'s answer.
  template <class F>
  LW_DEVICE u32 ballot(F f) const {
    // The hardware takes votes with different masks one after another, but shuffles all at once.
    if constexpr (kIsSerial || (P == Pace::independent && Size <= 8)) {
      return sum([&](Lane lane) { return static_cast<u32>(static_cast<bool>(f(lane))) << lane.rank; });
    } else {
      return Threads::ballot(f);
    }
  }

  // Lane `from`'s result. `f` must have no effects, as it may run in every lane.
  template <class F>
  LW_DEVICE auto shuffle(u32 from, F f) const {
    return Threads::shuffle(from, f);
  }

  // For each lane, the result of the lane `source(lane)`.
  template <class Source, class F>
  LW_DEVICE auto permute(Source source, F f) const {
    return map([&](Lane lane) { return shuffle(source(lane), f); });
  }

  template <class F>
  LW_DEVICE u32 sum(F f) const {
    return Threads::sum(f);
  }

  // For a lockstep tile, a vote of the whole warp, which also reconverges it. For any other, just `flag`.
  LW_DEVICE bool any_in_step(bool flag) const { return Threads::any_in_step(flag); }

 private:
  using Threads = Choose<kIsSerial, detail::OneThread<Size>, detail::PartOfWarp<Size, P == Pace::lockstep>>;
};

using Tile = BasicTile<>;
// One thread by itself.
using Solo = BasicTile<1>;
using LockstepTile = BasicTile<kTileLanes, Pace::lockstep>;

// What algorithms need of a tile. It names no deduced result, as nvcc's host pass can't see those.
template <class T>
concept TileLike = requires(const T tile, u32 (*per_lane)(Lane), u32 (*once)()) {
  { tile.ballot(per_lane) } -> Same<u32>;
  { tile.sum(per_lane) } -> Same<u32>;
  tile.map(per_lane);
  tile.permute(per_lane, per_lane);
  tile.shuffle(0u, per_lane);
  tile.elect(once);
  tile.each(per_lane);
  tile.update(per_lane);
};

// The four lanes that stand for a `T` in work on a node. A `Solo` plays them all.
template <TileLike T>
  requires(T::kSize == 1 || T::kSize == kTileLanes)
using NodeTile =
    BasicTile<kTileLanes, (T::kSize == 1 || (LW_CUDA && T::kIsSerial) ? Pace::serial : Pace::independent)>;

}  // namespace lanework::inline LW_BACKEND
