// Batches of ranges, in the read phase: count, then write the rows out.
//
// Usually one tile walks each range. If any is too long for that, the whole tree is counted in parallel
// first. A range is then two ranks, and its rows are written by as many tiles as they fill.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/btree/detail/reader.hpp>
#include <lanework/tile/coalesce.hpp>

namespace lanework::inline LW_BACKEND::btree {

// The key space in segments that each lie within one page, and the number of pairs before each.
template <class Tree>
struct Census {
  using K = typename Tree::Key;

  Tree tree;
  typename Tree::Moment moment;
  Directory<Tree> segments;
  bool has_live_handles;
  const u64* before;

  LW_DEVICE Reader<Tree, Phase::read> reader() const { return {tree, moment}; }
  LW_DEVICE Handle guess(u64 segment) const {
    return has_live_handles ? segments.values[segment] : kNoHandle;
  }

  LW_DEVICE u64 count_in(Tile tile, u64 segment, K upto) const {
    return reader()
        .scan(tile, segments.keys[segment], upto, EmitNothing{}, kMax<u64>, kMax<u32>, guess(segment))
        .rows;
  }

  // The number of pairs whose key is at most `key`.
  LW_DEVICE u64 count_through(Tile tile, K key) const {
    const u64 segment = last_at_most(segments.keys, segments.count, key);
    return before[segment] + count_in(tile, segment, key);
  }

  // Calls `emit(n, key, value)` for the pairs of rank `rank + n`, for each `n` below `rows`.
  template <class Emit>
  LW_DEVICE void read(Tile tile, u64 rank, u64 rows, Emit emit) const {
    const u64 segment = last_at_most(before, segments.count, rank), skipped = rank - before[segment];
    const auto emit_wanted = [&](u64 row, K key, typename Tree::Value value) {
      if (row >= skipped) emit(row - skipped, key, value);
    };
    reader().scan(tile, segments.keys[segment], kMax<K>, emit_wanted, skipped + rows, kMax<u32>,
                  guess(segment));
  }
};

template <class Tree>
Census<Tree> take_census(Queue queue, const Tree& tree, typename Tree::Moment moment) {
  using K = typename Tree::Key;
  Census<Tree> census{tree, moment, list_leaves(queue, tree, read_shape(queue, tree)), true, nullptr};
  if constexpr (Tree::kVersioned) {
    const Directory<Tree> orphans{moment.template orphan_lows<K>(), moment.orphan_handles(),
                                  moment.orphan_count()};
    if (orphans.count != 0)
      census.segments =
          merge(queue, census.segments, orphans, {queue, census.segments.count + orphans.count});
    census.has_live_handles = orphans.count == 0;
  }
  const Directory<Tree> segments = census.segments;
  u64* counts = queue.scratch<u64>(segments.count + 1);
  for_each_tile(queue, segments.count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const bool last = i + 1 == segments.count, repeated = !last && segments.keys[i + 1] == segments.keys[i];
    const u64 count = repeated ? 0 : census.count_in(tile, i, last ? kMax<K> : segments.keys[i + 1] - 1);
    tile.elect([&] { counts[i] = count; });
  });
  queue.zero(counts + segments.count, 1);
  exclusive_sum(queue, counts, segments.count);
  census.before = counts;
  return census;
}

// Counts each range with one tile, and notes the leaf at which it starts. False if one was too long.
template <class Tree>
bool count_by_walking(Queue queue, Tree tree, typename Tree::Moment moment, Batch<Tree> batch, u64 limit,
                      u64* counts, Handle* starts) {
  u32* too_long = queue.zeroed<u32>(1);
  for_each_tile_in_lockstep<12>(queue, batch.count, [=] LW_LAMBDA(LockstepTile together, u64 index) {
    const u64 i = lesser(index, batch.count - 1);
    const Handle start = descend(together, tree, batch.key(i));
    if (index != i) return;
    // About as many leaves as a tile walks in the time that a census takes.
    const u32 most_leaves = 64 + tree.state()->shape.leaves / (LW_CUDA ? 8192 : 64);
    const Tile tile = together.alone();
    const auto scanned =
        Reader<Tree, Phase::read>(tree, moment)
            .scan(tile, batch.key(i), batch.end(i), EmitNothing{}, limit, most_leaves, start);
    tile.elect([&] {
      counts[i] = scanned.rows;
      starts[i] = start;
      if (!scanned.finished) atomic::store<Order::relaxed>(too_long, 1);
    });
  });
  return queue.read(too_long) == 0;
}

// Counts each range from a census, and returns the rank at which each starts.
template <class Tree>
const u64* count_by_rank(Queue queue, Census<Tree> census, Batch<Tree> batch, u64 limit, u64* counts) {
  u64* ranks = queue.scratch<u64>(batch.count);
  for_each_tile(queue, batch.count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const auto from = batch.key(i), to = batch.end(i);
    const u64 first = from == 0 ? 0 : census.count_through(tile, from - 1);
    const u64 count = from > to ? 0 : census.count_through(tile, to) - first;
    tile.elect([&] {
      ranks[i] = first;
      counts[i] = lesser(count, limit);
    });
  });
  return ranks;
}

// The rows of a batch of ranges, in Arrow's list layout.
template <class Tree>
struct Rows {
  const u64* offsets;
  typename Tree::Key* keys;
  typename Tree::Value* values;
  u64 count;
  KeyOrder<typename Tree::Key> order;

  // `counts` has room for one more, and becomes the offsets.
  static Rows sized_by(Queue queue, const Batch<Tree>& batch, u64* counts) {
    queue.zero(counts + batch.count, 1);
    exclusive_sum(queue, counts, batch.count);
    const u64 rows = queue.read(counts + batch.count);
    return {counts, queue.scratch<typename Tree::Key>(rows), queue.scratch<typename Tree::Value>(rows), rows,
            batch.order};
  }

  LW_DEVICE void put(u64 row, typename Tree::Key key, typename Tree::Value value) const {
    keys[row] = order.decode(key);
    values[row] = value;
  }

  void hand_over(lw_tree_answers* answers) const {
    answers->offsets = const_cast<u64*>(offsets);
    answers->row_keys = keys;
    answers->row_values = values;
    answers->rows = count;
  }
};

template <class Tree>
void write_by_rank(Queue queue, Census<Tree> census, const u64* ranks, u64 ranges, Rows<Tree> rows) {
  constexpr u64 kRowsPerTile = LW_CUDA ? 64 : 256;
  for_each_tile(queue, divide_up(rows.count, kRowsPerTile), [=] LW_LAMBDA(Tile tile, u64 i) {
    const u64 end = lesser((i + 1) * kRowsPerTile, rows.count);
    for (u64 row = i * kRowsPerTile; row < end;) {
      const u64 range = last_at_most(rows.offsets, ranges, row), stop = lesser(rows.offsets[range + 1], end);
      census.read(
          tile, ranks[range] + (row - rows.offsets[range]), stop - row,
          [&](u64 n, typename Tree::Key key, typename Tree::Value value) { rows.put(row + n, key, value); });
      row = stop;
    }
  });
}

template <class Tree>
Rows<Tree> read_ranges(Queue queue, Tree tree, typename Tree::Moment moment, Batch<Tree> batch, u64 limit) {
  u64* counts = queue.scratch<u64>(batch.count + 1);
  Handle* starts = queue.scratch<Handle>(batch.count);
  if (!count_by_walking(queue, tree, moment, batch, limit, counts, starts)) {
    const Census<Tree> census = take_census(queue, tree, moment);
    const u64* ranks = count_by_rank(queue, census, batch, limit, counts);
    const auto rows = Rows<Tree>::sized_by(queue, batch, counts);
    write_by_rank(queue, census, ranks, batch.count, rows);
    return rows;
  }
  const auto rows = Rows<Tree>::sized_by(queue, batch, counts);
  for_each_tile_in_lockstep<10>(queue, batch.count, [=] LW_LAMBDA(LockstepTile together, u64 i) {
    const u64 first = rows.offsets[lesser(i, batch.count)], end = rows.offsets[lesser(i + 1, batch.count)];
    write_coalesced<typename Tree::Key, typename Tree::Value>(first, end, rows, [&](auto emit) {
      if (first == end) return;
      Reader<Tree, Phase::read>(tree, moment)
          .scan(together.alone(), batch.key(i), kMax<typename Tree::Key>, emit, end - first, kMax<u32>,
                starts[i]);
    });
  });
  return rows;
}

template <class Tree>
void range_batch(Queue queue, const void* tree, const void* moment, const lw_tree_batch* batch, u64 limit,
                 lw_tree_answers* answers) {
  read_ranges(queue, tree_at<Tree>(tree), moment_at<Tree>(moment), Batch<Tree>(*batch), limit)
      .hand_over(answers);
}

template <class Tree>
void count_batch(Queue queue, const void* parts, const void* when, const lw_tree_batch* raw,
                 lw_tree_answers* answers) {
  const Tree& tree = tree_at<Tree>(parts);
  const auto moment = moment_at<Tree>(when);
  const Batch<Tree> batch(*raw);
  answers->counts = queue.scratch<u64>(batch.count);
  if (!count_by_walking(queue, tree, moment, batch, kMax<u64>, answers->counts,
                        queue.scratch<Handle>(batch.count))) {
    count_by_rank(queue, take_census(queue, tree, moment), batch, kMax<u64>, answers->counts);
  }
}

}  // namespace lanework::inline LW_BACKEND::btree
