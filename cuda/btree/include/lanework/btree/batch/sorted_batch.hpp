// A batch of writes in key order, with only the last of equal keys.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/btree/batch/sample_sort.hpp>
#include <lanework/core/merge_sort.hpp>
#include <lanework/tile/grid_sort.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct TagKeys;
struct DropRepeatedKeys;

template <class Tree>
struct SortedBatch {
  using K = typename Tree::Key;
  using V = typename Tree::Value;

  const K* keys;
  const u32* positions;  // of the values, or null if those are in order too
  const V* values;
  u32 count;
  KeyOrder<K> order;

  // What `sort_batch` has made of a batch.
  static LW_DEVICE SortedBatch of(const lw_sorted_batch& sorted, const Batch<Tree>& batch) {
    const V* in_order =
        sizeof(V) == 4 ? reinterpret_cast<const V*>(sorted.tags) : reinterpret_cast<const V*>(sorted.values);
    const bool are_in_order = sizeof(V) == 4 || in_order;
    return {static_cast<const K*>(sorted.keys), are_in_order ? nullptr : sorted.tags,
            are_in_order ? in_order : batch.values, *sorted.count, KeyOrder<K>({0, 0})};
  }

  LW_DEVICE K key(u32 i) const { return order.encode(keys[i]); }
  LW_DEVICE V value(u32 i) const { return values[positions ? positions[i] : i]; }

  // The leaf of key `i`, if no earlier key has it. Neighbouring threads that ask share nearly every load.
  LW_DEVICE Found<Route> route_if_first(const Tree& tree, u32 i) const {
    const K before = key(i - (i != 0));
    K low;
    const Route route = find_route(tree, key(i), low);
    return {i == 0 || before < low, route};
  }
};

// Copies the last of each run of equal keys, and returns how many there are. It ends with a barrier.
template <AnyWord K>
LW_OUT_OF_LINE u32 keep_last_of_equal(Grid grid, ScanScratch* room, TaggedColumns<K> sorted, u32 count,
                                      TaggedColumns<K> out) {
  return static_cast<u32>(grid.scan(
      room, count, [&](u64 i) -> u64 { return i + 1 == count || sorted.keys[i] != sorted.keys[i + 1]; },
      [&](u64 i, u64 before, u64 is_last) {
        if (is_last) out.put(static_cast<u32>(before), sorted[static_cast<u32>(i)]);
      }));
}

// The 8-byte values that follow their keys into order. `to` is null if none do.
struct WideValues {
  const u64* from;
  u64* to;
};

template <AnyWord K>
bool sorts_by_samples([[maybe_unused]] u64 count) {
  if constexpr (LW_CUDA && !WideWord<K>) return sample_sort::suits<K>(count);
  return false;
}

// As `sort_with_repeats`. Without values in the input, the tags are positions.
template <Word K>
void* sort_by_samples(Queue queue, Pairs<K, u32> input, KeyOrder<K> order, TaggedColumns<K> sorted,
                      WideValues values, u32* kept) {
  const u32 count = static_cast<u32>(input.count);
  return sample_sort::run<K>(
      queue, count, [=] LW_LAMBDA(u32 position) { return order.encode(input.keys[position]); },
      [=] LW_LAMBDA(u32 place, K key, u32 position) {
        if (place == 0) *kept = count;
        sorted.keys[place] = key;
        if (sorted.tags) sorted.tags[place] = input.values ? input.values[position] : position;
        if (values.to) values.to[place] = values.from[position];
      });
}

// Sorts into `sorted`, and sets `*kept` to the count. Returns scratch memory with room for a second copy.
// Only the sample sort moves the wide values.
template <class Tree, class K = typename Tree::Key>
void* sort_with_repeats(Queue queue, Batch<Tree> batch, TaggedColumns<K> sorted,
                        [[maybe_unused]] WideValues wide_values, u32* kept) {
  constexpr bool kTagsAreValues = sizeof(typename Tree::Value) == 4;
  const u32 count = static_cast<u32>(batch.count);
  const u32* values = reinterpret_cast<const u32*>(batch.values);
  if constexpr (LW_CUDA && !WideWord<K>) {
    if (sorts_by_samples<K>(count))
      return sort_by_samples<K>(queue, {batch.keys, kTagsAreValues ? values : nullptr, count}, batch.order,
                                sorted, wide_values, kept);
  }
  K* encoded = batch.order.is_identity() ? nullptr : queue.scratch<K>(count);
  u32* positions = values && !kTagsAreValues ? queue.scratch<u32>(count) : nullptr;
  queue.for_each<TagKeys>(encoded || positions ? count : 1, [=] LW_LAMBDA(u64 i) {
    if (i == 0) *kept = count;
    if (encoded) encoded[i] = batch.key(i);
    if (positions) positions[i] = static_cast<u32>(i);
  });
  const Pairs<K, u32> input{encoded ? encoded : batch.keys, positions ? positions : values, count};
  if constexpr (WideWord<K>) {
    return merge_sort_into(queue, input, sorted.keys, sorted.tags);
  } else {
    return sort_into(queue, input, sorted.keys, sorted.tags);
  }
}

// A sort of its own, for batches that are large or dense. Values of 4 bytes go with their keys, and wider
// ones follow if there is a column for them. An erase has no tags, and keeps its repeats.
template <class Tree>
void sort_batch(Queue queue, const lw_tree_batch* raw, const lw_sorted_batch* out) {
  using K = typename Tree::Key;
  const u32 count = static_cast<u32>(raw->count);
  const TaggedColumns<K> sorted{static_cast<K*>(out->keys), out->tags};
  ScanScratch* room = queue.scratch<ScanScratch>(1);
  u32* kept = out->count;
  const WideValues values{static_cast<const u64*>(raw->values), out->values};
  const bool has_moved_values = sorts_by_samples<K>(count);
  K* spare_keys = static_cast<K*>(sort_with_repeats(queue, Batch<Tree>(*raw), sorted, values, kept));
  if (!raw->values) return;

  const TaggedColumns<K> spare{spare_keys, reinterpret_cast<u32*>(spare_keys + count)};
  run_in_grid<DropRepeatedKeys, 6>(queue, count / 4, [=] LW_LAMBDA(Grid grid) {
    constexpr u32 kRun = 8;
    grid.each(divide_up<u64>(count, kRun), [&](u64 run) {
      bool repeats = false;
      LW_UNROLL
      for (u32 n = 0; n < kRun; ++n)
        repeats |=
            run * kRun + n + 1 < count && sorted.keys[run * kRun + n] == sorted.keys[run * kRun + n + 1];
      if (repeats && atomic::load_hint(kept) != 0) atomic::store<Order::relaxed>(kept, 0);
    });
    grid.sync();
    if (*kept != 0)
      return grid.each(values.to && !has_moved_values ? count : 0,
                       [&](u64 i) { values.to[i] = values.from[sorted.tags[i]]; });
    const u32 distinct = keep_last_of_equal(grid, room, sorted, count, spare);
    grid.each(distinct, [&](u64 i) {
      sorted.put(static_cast<u32>(i), spare[static_cast<u32>(i)]);
      if (values.to) values.to[i] = values.from[spare.tags[i]];
    });
    grid.once([&] { *kept = distinct; });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
