// An all-reduce over a warp, by butterfly shuffles, for any type made of 32-bit words. It exists only on the
// GPU. Not for NVRTC.
#pragma once

#include <lanework/core/bits.hpp>

namespace lanework::inline LW_BACKEND {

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

}  // namespace lanework::inline LW_BACKEND
