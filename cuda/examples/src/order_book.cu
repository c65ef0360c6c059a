#include <lanework/mvbtree/mvbtree.hpp>
#include <lanework/tile/launch.hpp>
using namespace lanework;

// Adds the quantities of each band of prices to its depth.
void sum_bands(Queue queue, VersionedBTreeReadRef<u32, u64> book, SnapshotRef snapshot, u32 band,
               Span<u64> depths) {
  for_each_tile(queue, depths.size, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u32 first = static_cast<u32>(i) * band;
    // Each of the tile's threads gets some of the pairs.
    u64 depth = 0;
    book.at(snapshot).range(tile, first, first + band - 1,
                            [&](u64, u32, u64 quantity) { depth += quantity; });
    tile.in_each_thread([&] { atomic::add<Order::relaxed>(&depths[i], depth); });
  });
}
LW_EXPORT_FUNCTION(sum_bands)
