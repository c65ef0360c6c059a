// Publishes a structure's counts to memory that the host polls, so that it needn't synchronise with the
// stream. Rust's `Status` is the reader.
#pragma once

#include <lanework/core/atomic.hpp>

namespace lanework::inline LW_BACKEND {

// For one thread, at the end of a call. The words need no order, as each has the call's tag.
template <u32 N>
LW_DEVICE void publish(lw_status status, const u64 (&counts)[N]) {
  if (status.words == 0) return;
  LW_UNROLL
  for (u32 i = 0; i < N; ++i) {
    const u64 word = status.tag << LW_STATUS_VALUE_BITS | lesser(counts[i], low_bits(LW_STATUS_VALUE_BITS));
#if LW_CUDA
    at_address<volatile u64>(status.words)[i] = word;
#else
    atomic::store<Order::relaxed>(at_address<u64>(status.words) + i, word);
#endif
  }
}

}  // namespace lanework::inline LW_BACKEND
