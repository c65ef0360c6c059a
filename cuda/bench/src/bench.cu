#include <lanework/bench/abi.h>

#include <lanework/core/algorithms.hpp>
#include <lanework/cuckoo/cuckoo.hpp>
#include <lanework/mvbtree/mvbtree.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::bench {

// The kernels' names.
struct AllocateByTile;
struct CopySorted;
struct SearchSorted;
struct InsertAndSnapshot;
struct MapInsertByTiles;
struct MapInsertByThreads;
struct TreeInsertByThreads;

void allocate_by_tile(Queue queue, const void* pool, Handle* handles, u64 count) {
  const SlabRef slab = *static_cast<const SlabRef*>(pool);
  for_each_tile<AllocateByTile>(queue, count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const Handle handle = allocate_for_tile(tile, slab);
    tile.elect([&] { handles[i] = handle; });
  });
}

template <class W>
void sort_as(Queue queue, const void* keys, const void* values, u64 count, void* keys_out, void* values_out) {
  const auto sorted =
      sort(queue, Pairs<W, W>{static_cast<const W*>(keys), static_cast<const W*>(values), count});
  if (keys_out == nullptr) return;
  queue.for_each<CopySorted>(count, [=] LW_LAMBDA(u64 i) {
    static_cast<W*>(keys_out)[i] = sorted.keys[i];
    static_cast<W*>(values_out)[i] = sorted.values[i];
  });
}

void sort_pairs(Queue queue, u32 word_bytes, const void* keys, const void* values, u64 count, void* keys_out,
                void* values_out) {
  (word_bytes == 4 ? sort_as<u32> : sort_as<u64>)(queue, keys, values, count, keys_out, values_out);
}

template <class W>
void search_as(Queue queue, const void* keys, const void* values, u64 count, const void* queries,
               u64 query_count, void* found) {
  const Pairs<W, W> sorted{static_cast<const W*>(keys), static_cast<const W*>(values), count};
  queue.for_each<SearchSorted>(query_count, [=] LW_LAMBDA(u64 i) {
    const W key = static_cast<const W*>(queries)[i];
    const u32 at = partition_point(0, static_cast<u32>(count), [&](u32 j) { return sorted.keys[j] < key; });
    static_cast<W*>(found)[i] = at < count && sorted.keys[at] == key ? sorted.values[at] : kMax<W>;
  });
}

void search(Queue queue, u32 word_bytes, const void* keys, const void* values, u64 count, const void* queries,
            u64 query_count, void* found) {
  (word_bytes == 4 ? search_as<u32> : search_as<u64>)(queue, keys, values, count, queries, query_count,
                                                      found);
}

template <class W>
void insert_and_snapshot_as(Queue queue, const void* ref, const void* keys, const void* values,
                            const void* ends, u64 count, u64* counts) {
  const auto tree = *static_cast<const VersionedBTreeWriteRef<W, W>*>(ref);
  const W *key = static_cast<const W*>(keys), *value = static_cast<const W*>(values),
          *end = static_cast<const W*>(ends);
  for_each_tile_in_lockstep<InsertAndSnapshot, 8>(
      queue, count / 2, [=] LW_LAMBDA(LockstepTile together, u64 i) {
        const Tile tile = together.alone();
        if (i < count / 2) tree.insert(tile, key[2 * i], value[2 * i]);
        if (!together.any_in_step(i < count / 2) || i >= count / 2) return;
        const u64 rows = tree.snapshot(tile).count(tile, key[2 * i + 1], end[2 * i + 1]);
        tile.elect([&] { counts[i] = rows; });
      });
}

void insert_and_snapshot(Queue queue, u32 word_bytes, const void* tree, const void* keys, const void* values,
                         const void* ends, u64 count, u64* counts) {
  (word_bytes == 4 ? insert_and_snapshot_as<u32> : insert_and_snapshot_as<u64>)(queue, tree, keys, values,
                                                                                ends, count, counts);
}

template <class W>
void insert_each_as(Queue queue, const void* ref, const void* keys, const void* values, u64 count,
                    u32 by_tile) {
  const auto map = *static_cast<const CuckooMapWriteRef<W, W>*>(ref);
  const W *key = static_cast<const W*>(keys), *value = static_cast<const W*>(values);
  if (by_tile) {
    for_each_tile<MapInsertByTiles, 8>(
        queue, count, [=] LW_LAMBDA(Tile tile, u64 i) { map.insert(tile, key[i], value[i]); });
  } else {
    for_each_solo<MapInsertByThreads, 8>(
        queue, count, [=] LW_LAMBDA(Solo solo, u64 i) { map.insert(solo, key[i], value[i]); });
  }
}

void insert_each(Queue queue, u32 word_bytes, const void* map, const void* keys, const void* values,
                 u64 count, u32 by_tile) {
  (word_bytes == 4 ? insert_each_as<u32> : insert_each_as<u64>)(queue, map, keys, values, count, by_tile);
}

template <class W>
void insert_by_threads_as(Queue queue, const void* ref, const void* keys, const void* values, u64 count) {
  const auto tree = *static_cast<const BTreeWriteRef<W, W>*>(ref);
  const W *key = static_cast<const W*>(keys), *value = static_cast<const W*>(values);
  for_each_solo<TreeInsertByThreads>(
      queue, count, [=] LW_LAMBDA(Solo solo, u64 i) { tree.insert(solo, key[i], value[i]); });
}

void insert_by_threads(Queue queue, u32 word_bytes, const void* tree, const void* keys, const void* values,
                       u64 count) {
  (word_bytes == 4 ? insert_by_threads_as<u32> : insert_by_threads_as<u64>)(queue, tree, keys, values, count);
}

constexpr lw_bench_functions kFunctions = {
    .allocate_by_tile = Entry<allocate_by_tile>::call,
    .sort = Entry<sort_pairs>::call,
    .search = Entry<search>::call,
    .insert_and_snapshot = Entry<insert_and_snapshot>::call,
    .insert_each = Entry<insert_each>::call,
    .insert_by_threads = Entry<insert_by_threads>::call,
};

}  // namespace lanework::inline LW_BACKEND::bench

const lw_bench_functions* LW_EXPORT(lw_bench)() { return &lanework::bench::kFunctions; }
