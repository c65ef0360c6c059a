#include <lanework/epoch/epoch.hpp>
#include <lanework/testing/blocks.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing {

void replace_shared(Queue queue, SlabRef slab, EpochRef epoch, u64 tiles, Judge judge) {
  constexpr u32 kSlots = 61;
  // Each holds one more than a handle.
  u32* slots = queue.zeroed<u32>(kSlots);
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    u32* slot = slots + i % kSlots;
    if (i % 3 != 0) {
      const Pinned<EpochRef> pin(tile, epoch);
      const u32 found = tile.elect([&] { return atomic::load<Order::acquire>(slot); });
      if (found == 0) return;
      const u32 word = tile.elect([&] { return atomic::load<Order::fenced>(quads_of(slab, found - 1)->at); });
      Backoff().pause();
      return judge.expect(tile,
                          word % kSlots == i % kSlots && is_marked(tile, quads_of(slab, found - 1), word));
    }
    const Handle fresh = allocate_for_tile(tile, slab);
    if (fresh != kNoHandle) mark(tile, quads_of(slab, fresh), static_cast<u32>(i));
    if (fresh != kNoHandle) judge.count(tile);
    tile.elect([&] {
      const u32 old = fresh == kNoHandle ? 0 : atomic::exchange<Order::acq_rel>(slot, fresh + 1);
      old != 0 ? epoch.retire(slab, old - 1) : void(epoch.advance());
      epoch.tidy(slab);
    });
  });
  queue.for_each(kSlots, [=] LW_LAMBDA(u64 i) {
    if (slots[i] != 0) epoch.retire(slab, slots[i] - 1);
  });
}

LW_EXPORT_FUNCTION(replace_shared)

}  // namespace lanework::inline LW_BACKEND::testing
