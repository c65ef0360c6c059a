#include <lanework/core/backoff.hpp>
#include <lanework/testing/blocks.hpp>
#include <lanework/testing/judge.hpp>

namespace lanework::inline LW_BACKEND::testing {

void churn(Queue queue, SlabRef slab, u64 tiles, Judge judge) {
  for_each_tile(queue, tiles, [=] LW_LAMBDA(Tile tile, u64 i) {
    for (u32 round = 0; round < 1 + i % 4; ++round) {
      const Handle handle = allocate_for_tile(tile, slab);
      if (handle == kNoHandle) continue;
      mark(tile, quads_of(slab, handle), static_cast<u32>(i));
      Backoff().pause();
      judge.expect(tile, is_marked(tile, quads_of(slab, handle), static_cast<u32>(i)));
      judge.count(tile);
      tile.elect([&] { slab.free(handle); });
    }
  });
}

LW_EXPORT_FUNCTION(churn)

}  // namespace lanework::inline LW_BACKEND::testing
