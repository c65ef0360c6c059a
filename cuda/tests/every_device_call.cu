// Uses every call that a kernel can make, so that NVRTC compiles all of them.
#include <lanework/mvbtree/mvbtree.hpp>
#include <lanework/slab/bump.hpp>

#if LW_CUDA
#define KERNEL extern "C" __global__ void
#else
#define KERNEL void
#endif

using namespace lanework;

template <class K, class Source>
LW_DEVICE u64 read_in_every_way(Tile tile, const Source& source, K key, K* out) {
  return source.get(tile, key).found + source.ceil(tile, key).found + source.floor(tile, key).found +
         source.count(tile, key, key + 9) + source.len(tile) +
         source.range(tile, key, key + 9, [&](u64 row, K found, double) { out[row] = found; });
}

KERNEL use_plain(BTreeWriteRef<int, double> tree, BTreeReadRef<int, double> other, int* keys, u64* out) {
  const Tile tile;
  *out = tree.insert(tile, keys[0], 1.5).full + tree.erase(tile, keys[1]).existed +
         read_in_every_way(tile, tree, keys[2], keys) + read_in_every_way(tile, other, keys[3], keys);
}

KERNEL use_versioned(VersionedBTreeWriteRef<float, u32> tree, VersionedBTreeReadRef<float, u32> other,
                     SnapshotRef held, float* keys, u64* out) {
  const Tile tile;
  const auto snapshot = tree.snapshot(tile);
  *out = tree.insert(tile, keys[0], 1).full + tree.erase(tile, keys[1]).full +
         tree.keep_snapshot(tile).found + read_in_every_way(tile, tree, keys[2], keys) +
         read_in_every_way(tile, tree.at(snapshot.share()), keys[3], keys) +
         read_in_every_way(tile, other.at(held), keys[4], keys) + snapshot.version();
}

KERNEL use_parts(BTreeWriteRef<u64, u64, BumpRef, NeverFreeRef> tree, SlabRef slab, EpochRef epoch,
                 u64* out) {
  using Image = NodeImage<u64, u32>;
  const Tile tile;
  const Pinned<EpochRef> pin(tile, epoch);
  auto* node = static_cast<Image::Stored*>(slab.address(allocate_for_tile(tile, slab)));
  modify_locked<Image>(tile, node, [&](Image& image) { return image.search(tile, *out).found; });
  *out = tree.insert(tile, read_validated<Image>(tile, node).low(tile), 0).previous;
}
