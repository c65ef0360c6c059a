// The host's calls on a reclaimer. Not for NVRTC.
#pragma once

#include <lanework/epoch/reclaimer.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND {

struct CollectRetired;

// Frees every retired block that no pin protects.
template <class R, Allocator A>
void collect_all(Queue queue, R reclaimer, A allocator) {
  static_assert(Reclaimer<R, A>);
  run_in_grid<CollectRetired>(queue, reclaimer.parts(), [=] LW_LAMBDA(Grid grid) {
    for (u32 rounds = R::kRounds; rounds != 0; --rounds) {
      grid.once([&] { reclaimer.advance(); });
      grid.sync();
      grid.each(reclaimer.parts(), [&](u64 part) { reclaimer.collect(allocator, static_cast<u32>(part)); });
      grid.sync();
    }
  });
}

}  // namespace lanework::inline LW_BACKEND
