// Uses every call that a kernel can make, so that NVRTC compiles all of them.
#include <lanework/cuckoo/cuckoo.hpp>
#include <lanework/cuckoo/index.hpp>
#include <lanework/hash/murmur3.hpp>
#include <lanework/mvbtree/mvbtree.hpp>
#include <lanework/skiplist/skiplist.hpp>
#include <lanework/slab/bump.hpp>

#if LW_CUDA
#define KERNEL extern "C" __global__ void
#else
#define KERNEL void
#endif

using namespace lanework;

template <class K, class Source>
LW_DEVICE u64 read_in_every_way(TileLike auto tile, const Source& source, K key, K* out) {
  return source.contains(tile, key) + source.ceil(tile, key).found + source.floor(tile, key).found +
         source.count(tile, key, key + 9) + source.len(tile) +
         source.range(tile, key, key + 9, [&](u64 row, K found, double) { out[row] = found; });
}

KERNEL use_plain(BTreeWriteRef<int, double> tree, BTreeReadRef<int, double> other, int* keys, u64* out) {
  const Tile tile;
  *out = tree.insert(tile, keys[0], 1.5).full + tree.erase(tile, keys[1]).existed +
         read_in_every_way(tile, tree, keys[2], keys) + read_in_every_way(Solo{}, other, keys[3], keys) +
         tree.insert(Solo{}, keys[4], 2.5).full;
}

KERNEL use_versioned(VersionedBTreeWriteRef<float, u32> tree, VersionedBTreeReadRef<float, u32> other,
                     SnapshotRef held, float* keys, u64* out) {
  const Tile tile;
  const auto snapshot = tree.snapshot(tile);
  *out = tree.insert(tile, keys[0], 1).full + tree.erase(tile, keys[1]).full +
         tree.keep_snapshot(tile).found + read_in_every_way(tile, tree, keys[2], keys) +
         read_in_every_way(tile, tree.at(snapshot.share()), keys[3], keys) +
         read_in_every_way(tile, other.at(held), keys[4], keys) + snapshot.version() +
         tree.snapshot(Solo{}).count(LockstepTile{}, 0, 1);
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

KERNEL use_map(CuckooMapWriteRef<int, double, Murmur3> map, CuckooMapReadRef<u64, u32, XxHash32> other,
               int* keys, u64* out) {
  const Tile tile;
  *out = map.insert(tile, keys[0], 1.5).full + map.insert_if_absent(Solo{}, keys[1], 2.5).existed +
         map.insert_or_reduce(tile, keys[2], 3.5, Reduction::add).full + map.erase(tile, keys[3]).existed +
         map.contains(LockstepTile{}, keys[4]) + other.get(Solo{}, *out).value;
}

KERNEL use_set_and_index(CuckooSetWriteRef<float> set, CuckooIndexWriteRef index, ByteStringsRef names,
                         u64* out) {
  const Solo solo;
  const u64 hash = hash_of_row(names, 0, index.seed());
  const auto has_key = [&](u32 row) { return rows_are_equal(names, row, names, 0); };
  *out = set.insert(solo, 1.0f).full + set.contains(solo, 2.0f) + set.erase(solo, 3.0f).existed +
         index.insert(solo, hash, 0, has_key).full + index.insert_if_absent(solo, hash, 1, has_key).full +
         index.get(solo, hash, has_key).value + index.erase(solo, hash, has_key).existed +
         Murmur3(1)(names[1]) + XxHash32(1)(names[2]);
}

KERNEL use_skip_lists(SkipListWriteRef<Bytes, float> list, SkipListReadRef<int, u64, Descending> other,
                      ByteStringsRef names, u64* out) {
  auto cursor = list.cursor(Tile{});
  cursor.first();
  cursor.last();
  cursor.seek(names[0]);
  cursor.next();
  cursor.previous();
  *out = list.insert(Tile{}, cursor.key(), cursor.value()).full + cursor.is_valid() +
         list.contains(Tile{}, names[1]) + other.get(Solo{}, -1).value;
}
