// The host's calls on a reclaimer. Not for NVRTC.
#pragma once

#include <lanework/core/queue.hpp>
#include <lanework/epoch/reclaimer.hpp>

namespace lanework::inline LW_BACKEND {

// Frees every retired block that no pin protects.
template <class R, Allocator A>
void collect_all(Queue queue, R reclaimer, A allocator) {
  static_assert(Reclaimer<R, A>);
  for (u32 rounds = R::kRounds; rounds != 0; --rounds) {
    queue.for_each(1, [=] LW_LAMBDA(u64) { reclaimer.advance(); });
    queue.for_each(reclaimer.parts(),
                   [=] LW_LAMBDA(u64 part) { reclaimer.collect(allocator, static_cast<u32>(part)); });
  }
}

}  // namespace lanework::inline LW_BACKEND
