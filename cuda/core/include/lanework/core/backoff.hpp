// Exponential backoff for spin loops. The thread that is waited for must be running already, as a block that
// isn't resident may never start.
#pragma once

#include <lanework/core/peers.hpp>

#if !LW_CUDA
#include <thread>
#endif

namespace lanework::inline LW_BACKEND {

class Backoff {
 public:
  LW_DEVICE void pause() {
#if LW_CUDA
    // The jitter keeps warps that lost together from returning together.
    const u32 span = 1u << lesser(pauses_, kDoublings);
    const u32 naps = span / 2 + ((stripe_hint() + pauses_) * 0x9e3779b9u >> 8 & (span - 1));
    // Sleep stops the whole warp, where another tile may hold a lock. Short naps let that one go on.
    LW_NO_UNROLL
    for (u32 nap = 0; nap <= naps; ++nap) __nanosleep(kNapNanoseconds);
#elif defined(LW_SEEDED_SCHEDULER)
    lw_schedule(true);
#else
    if (pauses_ >= kSpins) std::this_thread::yield();
#endif
    ++pauses_;
  }

 private:
  // Tens of thousands of tiles can wait for one node, and their polls delay its holder, so the cap is high.
  static constexpr u32 kNapNanoseconds = 200, kDoublings = 7;
  static constexpr u32 kSpins = 8;
  u32 pauses_ = 0;
};

// Calls `attempt()` until it returns true, pausing in between. An attempt that takes a lock must release it
// too.
template <class Attempt>
LW_DEVICE void retry(Attempt attempt) {
  for (Backoff backoff;; backoff.pause()) {
    u32 done = attempt();
#if LW_CUDA
    // Hides the outcome from the compiler, which would move the successful path out of the loop. A lock's
    // holder would then wait for the rest of its warp, while they sleep until that same lock is free.
    asm volatile("" : "+r"(done));
#endif
    if (done) return;
  }
}

}  // namespace lanework::inline LW_BACKEND
