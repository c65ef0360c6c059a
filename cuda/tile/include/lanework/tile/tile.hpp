// A tile is a few lanes that work on one operation together. On the GPU each lane is a thread; on the CPU
// one thread plays them all.
//
// Control flow outside the lambdas must be the same in every lane. Ordinary variables then hold the same
// value in every lane, and per-lane values live in `Lanes`. A lambda must not call its tile.
#pragma once

#include <lanework/core/peers.hpp>

namespace lanework::inline LW_BACKEND {

// With 16-byte loads, four lanes search a 128-byte node fastest.
inline constexpr u32 kTileLanes = 4;

// The lane that a lambda is running for.
struct Lane {
  u32 rank;
};

// One value for each lane: a register on the GPU, an array on the CPU.
template <class T, u32 Size = kTileLanes>
class Lanes {
 public:
  LW_DEVICE T& operator[](Lane lane) { return held_[LW_CUDA ? 0 : lane.rank]; }
  LW_DEVICE const T& operator[](Lane lane) const { return held_[LW_CUDA ? 0 : lane.rank]; }

 private:
  T held_[LW_CUDA ? 1 : Size];
};

// `lockstep` promises that every tile of the warp makes the same calls, which saves the checks for
// divergence.
enum class Pace { independent, lockstep };

// On the GPU, a tile is `Size` neighbouring threads, and a block's size must be a multiple of `Size`.
template <u32 Size = kTileLanes, Pace P = Pace::independent>
class BasicTile {
  static_assert(Size > 0 && Size <= 32 && (Size & (Size - 1)) == 0);

 public:
  static constexpr u32 kSize = Size;

  // The same lanes, free to go their own way.
  LW_DEVICE BasicTile<Size> alone() const { return {}; }

  // Each lane's result.
  template <class F>
  LW_DEVICE auto map(F f) const {
    Lanes<decltype(f(Lane{})), Size> results;
    update([&](Lane lane) { results[lane] = f(lane); });
    return results;
  }

  // Runs `f` in each lane for its effect on memory, ordered after the tile's earlier accesses and before its
  // later ones.
  template <class F>
  LW_DEVICE void each(F f) const {
    sync();
    update(f);
    sync();
  }

  // Runs `f()` once for the tile, ordered like `each`, and gives every lane its result, if it has one.
  template <class F>
  LW_DEVICE auto elect(F f) const {
    using Result = decltype(f());
    if constexpr (kSame<Result, void>) {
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

#if LW_CUDA
  // Runs `f` in each lane for its effect on `Lanes` values, or on memory that no other lane touches.
  template <class F>
  LW_DEVICE void update(F f) const {
    f(me());
  }

  // Bit `i` is lane `i`'s answer.
  template <class F>
  LW_DEVICE u32 ballot(F f) const {
    // The hardware takes votes with different masks one after another, but shuffles all at once.
    if constexpr (P == Pace::independent && Size <= 8) {
      return sum([&](Lane lane) { return f(lane) ? 1u << lane.rank : 0; });
    } else {
      return __ballot_sync(mask(), f(me())) >> first_lane() & kOwnBits;
    }
  }

  // Lane `from`'s result. `f` must have no effects, as it may run in every lane.
  template <class F>
  LW_DEVICE auto shuffle(u32 from, F f) const {
    return exchange(f(me()), from);
  }

  // For each lane, the result of the lane `source(lane)`.
  template <class Source, class F>
  LW_DEVICE auto permute(Source source, F f) const {
    return map([&](Lane lane) { return exchange(f(lane), source(lane)); });
  }

  template <class F>
  LW_DEVICE u32 sum(F f) const {
    u32 total = f(me());
    LW_UNROLL
    for (u32 step = 1; step < Size; step *= 2) total += __shfl_xor_sync(mask(), total, step);
    return total;
  }

  // Whether `flag` holds for any tile that keeps pace with this one. Lockstep tiles also meet here.
  LW_DEVICE bool any_in_step(bool flag) const { return P == Pace::lockstep ? __any_sync(~0u, flag) : flag; }

 private:
  static constexpr u32 kOwnBits = ~0u >> (32 - Size);
  LW_DEVICE Lane me() const { return {lane_in_warp() % Size}; }
  LW_DEVICE u32 first_lane() const { return lane_in_warp() & ~(Size - 1); }
  LW_DEVICE u32 mask() const { return P == Pace::lockstep ? ~0u : kOwnBits << first_lane(); }
  LW_DEVICE void sync() const {
    if constexpr (Size > 1) __syncwarp(mask());
  }

  template <class T>
  LW_DEVICE T exchange(T value, u32 from) const {
    return Size == 1 ? value : static_cast<T>(__shfl_sync(mask(), +value, from, Size));
  }
#else
  template <class F>
  void update(F f) const {
    LW_UNROLL
    for (u32 rank = 0; rank < Size; ++rank) f(Lane{rank});
  }

  template <class F>
  u32 ballot(F f) const {
    return sum([&](Lane lane) { return static_cast<u32>(static_cast<bool>(f(lane))) << lane.rank; });
  }

  template <class F>
  auto shuffle(u32 from, F f) const {
    return f(Lane{from % Size});
  }

  template <class Source, class F>
  auto permute(Source source, F f) const {
    return map([&](Lane lane) { return shuffle(source(lane), f); });
  }

  template <class F>
  u32 sum(F f) const {
    u32 total = 0;
    update([&](Lane lane) { total += f(lane); });
    return total;
  }

  bool any_in_step(bool flag) const { return flag; }

 private:
  void sync() const {}
#endif
};

using Tile = BasicTile<>;
// One thread by itself.
using Solo = BasicTile<1>;
using LockstepTile = BasicTile<kTileLanes, Pace::lockstep>;

// What algorithms need of a tile.
template <class T>
concept TileLike = requires(const T tile, u32 (*per_lane)(Lane), u32 (*once)()) {
  { tile.map(per_lane) } -> Same<Lanes<u32, T::kSize>>;
  { tile.permute(per_lane, per_lane) } -> Same<Lanes<u32, T::kSize>>;
  { tile.ballot(per_lane) } -> Same<u32>;
  { tile.shuffle(0u, per_lane) } -> Same<u32>;
  { tile.sum(per_lane) } -> Same<u32>;
  { tile.elect(once) } -> Same<u32>;
  tile.each(per_lane);
  tile.update(per_lane);
};

}  // namespace lanework::inline LW_BACKEND
