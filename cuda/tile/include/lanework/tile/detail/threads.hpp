// The two implementations of a tile: one thread that loops over the lanes, and part of a warp.
// <lanework/tile/tile.hpp> explains each call.
#pragma once

#include <lanework/core/peers.hpp>

namespace lanework::inline LW_BACKEND {

// The lane that a lambda is running for.
struct Lane {
  u32 rank;
};

namespace detail {

template <u32 Size>
struct OneThread {
  template <class F>
  static LW_DEVICE void update(F f) {
    LW_UNROLL
    for (u32 rank = 0; rank < Size; ++rank) f(Lane{rank});
  }

  template <class F>
  static LW_DEVICE auto shuffle(u32 from, F f) {
    if constexpr (!LW_CUDA) return f(Lane{from % Size});
    // Indexing registers by a variable would move them to local memory.
    auto chosen = f(Lane{0});
    update([&](Lane lane) {
      const auto candidate = f(lane);
      chosen = lane.rank == from % Size ? candidate : chosen;
    });
    return chosen;
  }

  template <class F>
  static LW_DEVICE u32 sum(F f) {
    u32 total = 0;
    update([&](Lane lane) { total += f(lane); });
    return total;
  }

  static LW_DEVICE bool any_in_step(bool flag) { return flag; }
  static LW_DEVICE void sync() {}
};

template <u32 Size, bool InLockstep>
class PartOfWarp;

#if LW_CUDA

template <class T>
inline constexpr bool kIsNumber = !__is_class(T) && !__is_enum(T) && !__is_union(T);
template <class T>
inline constexpr bool kIsNumber<T*> = false;

template <u32 Size, bool InLockstep>
class PartOfWarp {
 public:
  template <class F>
  static LW_DEVICE void update(F f) {
    f(me());
  }

  template <class F>
  static LW_DEVICE u32 ballot(F f) {
    return __ballot_sync(mask(), f(me())) >> first_lane() & kOwnBits;
  }

  template <class F>
  static LW_DEVICE auto shuffle(u32 from, F f) {
    return exchange(f(me()), from);
  }

  template <class F>
  static LW_DEVICE u32 sum(F f) {
    u32 total = f(me());
    LW_UNROLL
    for (u32 step = 1; step < Size; step *= 2) total += __shfl_xor_sync(mask(), total, step);
    return total;
  }

  static LW_DEVICE bool any_in_step(bool flag) { return InLockstep ? __any_sync(~0u, flag) : flag; }

  static LW_DEVICE void sync() {
    if constexpr (Size > 1) __syncwarp(mask());
  }

 private:
  static constexpr u32 kOwnBits = ~0u >> (32 - Size);
  static LW_DEVICE Lane me() { return {lane_in_warp() % Size}; }
  static LW_DEVICE u32 first_lane() { return lane_in_warp() & ~(Size - 1); }
  static LW_DEVICE u32 mask() { return InLockstep ? ~0u : kOwnBits << first_lane(); }

  template <class T>
  static LW_DEVICE T exchange(T value, u32 from) {
    if constexpr (Size == 1) {
      return value;
    } else if constexpr (kIsNumber<T>) {
      return static_cast<T>(__shfl_sync(mask(), +value, from, Size));
    } else {
      u32 words[(sizeof(T) + 3) / 4] = {};
      memcpy(words, &value, sizeof value);
      LW_UNROLL
      for (u32& word : words) word = __shfl_sync(mask(), word, from, Size);
      memcpy(&value, words, sizeof value);
      return value;
    }
  }
};

#endif

}  // namespace detail
}  // namespace lanework::inline LW_BACKEND
