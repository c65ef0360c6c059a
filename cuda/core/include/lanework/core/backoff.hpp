// Waiting for another thread that is already running.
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
    const u32 span = kFirstNanoseconds << lesser(pauses_, kDoublings);
    __nanosleep(span / 2 + ((stripe_hint() + pauses_) * 0x9e3779b9u >> 8 & (span - 1)));
#elif defined(LW_SEEDED_SCHEDULER)
    lw_schedule(true);
#else
    if (pauses_ >= kSpins) std::this_thread::yield();
#endif
    ++pauses_;
  }

 private:
  // Tens of thousands of tiles can wait for one node, and their polls delay its holder, so the cap is high.
  static constexpr u32 kFirstNanoseconds = 256, kDoublings = 9;
  static constexpr u32 kSpins = 8;
  u32 pauses_ = 0;
};

}  // namespace lanework::inline LW_BACKEND
