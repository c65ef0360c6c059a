// Batched range queries, in the read phase: count each range, take a prefix sum, and write the rows. One tile
// walks each range, and gives up on a long one, which goes to <lanework/btree/batch/long_ranges.hpp>.
#pragma once

#include <lanework/btree/batch/long_ranges.hpp>
#include <lanework/tile/coalesce.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct CountShortRanges;
struct CountShortRangesBack;
struct CountLongRanges;
struct WriteShortRanges;
struct WriteShortRangesBack;
struct WriteLongRanges;

// The rows of a batch of ranges, in Arrow's list layout.
template <class Tree>
struct Rows {
  Rows(const lw_tree_rows& raw, KeyOrder<typename Tree::Key> key_order)
      : offsets(raw.offsets),
        keys(static_cast<typename Tree::Key*>(raw.keys)),
        values(static_cast<typename Tree::Value*>(raw.values)),
        room(raw.room),
        order(key_order) {}

  LW_DEVICE void put(u64 row, typename Tree::Key key, typename Tree::Value value) const {
    if (row < room) keys[row] = order.decode(key), values[row] = value;
  }

  const u64* offsets;
  typename Tree::Key* keys;
  typename Tree::Value* values;
  u64 room;
  KeyOrder<typename Tree::Key> order;
};

template <class Tree>
void make_rows(Queue queue, u64 count, lw_tree_rows* rows) {
  rows->room = count;
  rows->keys = queue.result<typename Tree::Key>(count);
  rows->values = queue.result<typename Tree::Value>(count);
}

template <class Tree>
LW_OUT_OF_LINE u64 guess_leaves(const Tree& tree, const typename Tree::Moment& moment,
                                typename Tree::Key from, typename Tree::Key to) {
  return RangeSpan<Tree>(tree, moment, from, to).leaves();
}

// A batch of ranges, while they are counted. `starts` has the leaf at which each short one starts.
template <class Tree>
struct Ranges {
  Ranges(Queue queue, Tree of, typename Tree::Moment when, Batch<Tree> asked, lw_tree_page wanted, u64* sizes)
      : tree(of),
        moment(when),
        batch(asked),
        page(wanted),
        counts(sizes),
        starts(queue.scratch<Handle>(asked.count)),
        long_ones(queue, of, when, asked, wanted, starts, sizes),
        scan(queue.scratch<ScanScratch>(1)) {}

  // Counts each range with one tile, through `tally(tile, i, scan)`. A long one is left as `LongRanges` wants
  // it.
  template <class Name, bool IsDescending, class Tally>
  void count_short(Queue queue, Tally tally) const {
    // In a small batch, one tile's walk would set the pace.
    const u32 most_leaves = LW_CUDA && batch.count < 1 << 12 ? 4 : 64;
    for_each_tile_in_lockstep<Name, blocks_for<Tree>(12)>(
        queue, batch.count, [=, own = *this] LW_LAMBDA(LockstepTile together, u64 index) {
          own.template count_one<IsDescending>(together, index, most_leaves, tally);
        });
  }

  template <bool IsDescending, class Tally>
  LW_DEVICE void count_one(LockstepTile together, u64 index, u32 most_leaves, Tally tally) const {
    const u64 i = lesser(index, batch.count - 1);
    const Handle start =
        IsDescending || moment.is_beside_writers() ? kNoHandle : descend(together, tree, batch.key(i));
    if (index != i) return;
    const Tile tile = together.alone();
    const auto scanned = tally(tile, i, [&](auto emit) {
      return IsDescending
                 ? reader().scan_back(tile, batch.key(i), batch.end(i), emit, page.limit, most_leaves)
                 : reader().scan(tile, batch.key(i), batch.end(i), emit, page.limit, most_leaves, start);
    });
    tile.elect([&] {
      counts[i] = scanned.finished ? scanned.rows : guess_leaves(tree, moment, batch.key(i), batch.end(i));
      starts[i] = scanned.finished ? scanned.read_set.first : kNoHandle;
    });
  }

  // The threads for the long ranges' count.
  u64 threads_for(u64 likely_rows) const {
    // Barriers cost less with one block on each multiprocessor. A smaller grid may fit beside a write.
    const u64 least = moment.is_beside_writers() ? 0 : hardware().multiprocessors * kGridBlockThreads;
    return batch.count + lesser(long_ones.most_segments(), greater(likely_rows / 8, least));
  }

  LW_DEVICE Reader<Tree, Phase::read> reader() const { return {tree, moment}; }

  Tree tree;
  typename Tree::Moment moment;
  Batch<Tree> batch;
  lw_tree_page page;
  u64* counts;
  Handle* starts;
  LongRanges<Tree> long_ones;
  ScanScratch* scan;
};

inline constexpr lw_tree_page kAllRows = {kMax<u64>, false};

// With `as_offsets`, the counts have room for one more, and become offsets.
template <class Tree>
void count_ranges(Queue queue, Ranges<Tree> ranges, bool as_offsets, u64 likely_rows = kMax<u64>) {
  ranges.page.is_descending ? ranges.template count_short<CountShortRangesBack, true>(queue, OnlyCount{})
                            : ranges.template count_short<CountShortRanges, false>(queue, OnlyCount{});
  const u64 count = ranges.batch.count;
  u64* counts = ranges.counts;
  if (count != 0 && ranges.page.limit < likely_rows / count) likely_rows = count * ranges.page.limit;
  run_in_grid<CountLongRanges, blocks_for<Tree>(4)>(
      queue, ranges.threads_for(likely_rows), [=] LW_LAMBDA(Grid grid) {
        ranges.long_ones.count(grid, ranges.scan, OnlyCount{});
        if (!as_offsets) return;
        const u64 total = grid.scan(
            ranges.scan, count, [&](u64 i) { return counts[i]; },
            [&](u64 i, u64 before, u64) { counts[i] = before; });
        grid.once([&] { counts[count] = total; });
      });
}

// This may put anything in a long range's rows.
template <class Name, bool IsDescending, class Tree>
void write_short_ranges(Queue queue, Ranges<Tree> ranges, Rows<Tree> rows) {
  const Batch<Tree> batch = ranges.batch;
  for_each_tile_in_lockstep<Name, blocks_for<Tree>(10)>(
      queue, batch.count, [=] LW_LAMBDA(LockstepTile together, u64 i) {
        const u64 first = rows.offsets[lesser(i, batch.count)],
                  end = rows.offsets[lesser(i + 1, batch.count)];
        write_coalesced<typename Tree::Key, typename Tree::Value>(first, end, rows, [&](auto emit) {
          if (first == end || ranges.starts[i] == kNoHandle) return;
          IsDescending ? ranges.reader().scan_back(together.alone(), 0, batch.end(i), emit, end - first)
                       : ranges.reader().scan(together.alone(), batch.key(i), kMax<typename Tree::Key>, emit,
                                              end - first, kMax<u32>, ranges.starts[i]);
        });
      });
}

template <class Tree>
void read_ranges(Queue queue, Tree tree, typename Tree::Moment moment, Batch<Tree> batch, lw_tree_page page,
                 lw_tree_rows* out) {
  const Ranges<Tree> ranges(queue, tree, moment, batch, page, out->offsets);
  count_ranges(queue, ranges, true, out->is_sized_by_call ? kMax<u64> : out->room);
  if (out->is_sized_by_call) make_rows<Tree>(queue, queue.read(out->offsets + batch.count), out);
  const Rows<Tree> rows(*out, batch.order);
  page.is_descending ? write_short_ranges<WriteShortRangesBack, true>(queue, ranges, rows)
                     : write_short_ranges<WriteShortRanges, false>(queue, ranges, rows);
  run_in_grid<WriteLongRanges, blocks_for<Tree>(4)>(queue, rows.room / 4, [=] LW_LAMBDA(Grid grid) {
    // A descending range is written from its last row, so one that only partly fits is walked to its end.
    const u64 fitting = lesser(rows.offsets[batch.count], rows.room);
    const bool is_cut = page.is_descending && fitting < rows.offsets[batch.count];
    ranges.long_ones.write(
        grid, rows, is_cut ? rows.offsets[last_at_most(rows.offsets, batch.count, fitting) + 1] : fitting);
  });
}

template <class Tree>
void range_batch(Queue queue, const void* tree, const void* moment, const lw_tree_batch* batch,
                 const lw_tree_page* page, lw_tree_rows* rows) {
  read_ranges(queue, tree_at<Tree>(tree), moment_at<Tree>(moment), Batch<Tree>(*batch), *page, rows);
}

template <class Tree>
void count_batch(Queue queue, const void* tree, const void* moment, const lw_tree_batch* batch, u64* counts) {
  count_ranges(queue,
               Ranges<Tree>(queue, tree_at<Tree>(tree), moment_at<Tree>(moment), Batch<Tree>(*batch),
                            kAllRows, counts),
               false);
}

}  // namespace lanework::inline LW_BACKEND::btree
