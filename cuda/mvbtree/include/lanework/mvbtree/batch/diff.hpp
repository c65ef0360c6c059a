// What differs between two snapshots. The log says which leaves of the older one were replaced before the
// newer. Only their key ranges are read in the newer, and each old leaf is compared with its range's rows.
#pragma once

#include <lanework/btree/batch/range.hpp>
#include <lanework/mvbtree/batch/log.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct ListReplaced;
struct CompareLeaves;
struct WriteDifference;

template <class Tree>
struct Comparison {
  using K = typename Tree::Key;
  using V = typename Tree::Value;

  // A bit for each entry of an old leaf: its key is still there, and that with another value.
  struct alignas(8) EntryMasks {
    unsigned short stayed, changed, removed, unused;
  };
  // Of the old leaves before one, or of all.
  struct Counts {
    u64 stayed, changed, removed;

    LW_ANYWHERE Counts operator+(Counts other) const {
      return {stayed + other.stayed, changed + other.changed, removed + other.removed};
    }
  };
  // If the rows didn't fit, there are no counts.
  struct Totals {
    Counts counts;
    u64 rows;
  };

  Tree tree;
  const Handle* old;
  u64 leaves;
  Rows<Tree> rows;
  EntryMasks* masks;
  Counts* before;
  Totals* totals;

  // The first row of a leaf's range whose key isn't below `key`.
  LW_DEVICE u64 row_for(u64 leaf, K key) const {
    return partition_point(rows.offsets[leaf], rows.offsets[leaf + 1],
                           [&](u64 row) { return rows.keys[row] < key; });
  }

  LW_DEVICE void count(Grid grid, ScanScratch* scan) const {
    const u64 row_count = rows.offsets[leaves];
    if (row_count > rows.room) return grid.once([&] { *totals = {{}, row_count}; });
    grid.each_tile(leaves, [&](Tile tile, u64 i) {
      auto leaf = Tree::Leaf::template load<Load::settled>(tile, tree.leaf(old[i]));
      // A lane's four searches overlap.
      const u64 first = rows.offsets[i], count = rows.offsets[i + 1] - first;
      Lanes<Quad<u64>> below{};
      LW_NO_UNROLL
      for (u64 step = power_of_two_from(count + 1) / 2; step != 0; step /= 2) {
        leaf.for_slots(tile, [&](Lane lane, u32 slot, K& key, V&) {
          u64& rank = below[lane].at[slot % 4];
          rank += rows.keys[first + lesser(rank + step, count) - 1] < key && rank + step <= count ? step : 0;
        });
      }
      Lanes<u32> own{};
      leaf.for_slots(tile, [&](Lane lane, u32 slot, K& key, V& value) {
        const u64 rank = below[lane].at[slot % 4];
        if (slot >= leaf.count() || rank == count) return;
        const u32 fate = rows.values[first + rank] != value ? 0x10001 : 1;
        own[lane] |= (rows.keys[first + rank] == key ? fate : 0) << slot;
      });
      const u32 both = tile.sum([&](Lane lane) { return own[lane]; }), all = (1u << leaf.count()) - 1;
      using Half = unsigned short;
      tile.elect([&] {
        masks[i] = {static_cast<Half>(both), static_cast<Half>(both >> 16), static_cast<Half>(all & ~both),
                    0};
      });
    });
    grid.sync();
    const auto weigh = [&](u64 i) {
      const EntryMasks own = masks[i];
      return Counts{count_bits(u32{own.stayed}), count_bits(u32{own.changed}), count_bits(u32{own.removed})};
    };
    const Counts total =
        grid.scan<Counts>(scan, leaves, weigh, [&](u64 i, Counts earlier, Counts) { before[i] = earlier; });
    grid.once([&] { *totals = {total, row_count}; });
  }

  // The changed and removed keys of one old leaf.
  LW_DEVICE void write_old(u64 i, const lw_difference& out, KeyOrder<K> order) const {
    auto* leaf = tree.leaf(old[i]);
    Counts at = before[i];
    for (u32 left = masks[i].changed | masks[i].removed; left != 0; left &= left - 1) {
      const u32 slot = lowest_bit(left);
      const bool is_changed = masks[i].changed >> slot & 1;
      const lw_changed_rows& list = is_changed ? out.changed : out.removed;
      const u64 place = is_changed ? at.changed++ : at.removed++;
      static_cast<K*>(list.keys)[place] = order.decode(leaf->key(slot));
      static_cast<V*>(list.old_values)[place] = leaf->value(slot);
      if (is_changed) static_cast<V*>(list.new_values)[place] = rows.values[row_for(i, leaf->key(slot))];
    }
  }

  // `i` is the row's old leaf.
  LW_DEVICE void write_if_added(u64 i, u64 row, const lw_difference& out, KeyOrder<K> order) const {
    auto* leaf = tree.leaf(old[i]);
    const K key = rows.keys[row];
    const u32 slot = leaf->template count_keys<Tree::Leaf::kCapacity>([&](K held) { return held < key; }),
              stayed = masks[i].stayed;
    if ((stayed >> slot & 1) && leaf->key(slot) == key) return;
    const u64 place = row - before[i].stayed - count_bits(stayed & ((1u << slot) - 1));
    static_cast<K*>(out.added.keys)[place] = order.decode(key);
    static_cast<V*>(out.added.new_values)[place] = rows.values[row];
  }

  // Most old leaves have about as many rows, so the search starts where that would put it.
  LW_DEVICE u64 leaf_of(u64 row) const {
    const u64 guess = lesser(static_cast<u64>(static_cast<float>(row) / rows.room * leaves), leaves - 1);
    if (rows.offsets[guess] <= row)
      return gallop(guess, leaves, [&](u64 i) { return rows.offsets[i] <= row; }) - 1;
    return guess - gallop(0, guess, [&](u64 back) { return rows.offsets[guess - back] > row; });
  }
};

template <class Tree>
void diff(Queue queue, const void* parts, u64 most_versions, u64 older, const lw_moment* newer,
          const lw_key_order* key_order, lw_difference* difference) {
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  const Tree tree = tree_at<Tree>(parts);
  const u64 deadline = newer->version;
  const VersionList<Tree> listing(queue, most_versions);
  K *lows = queue.scratch<K>(most_versions), *highs = queue.scratch<K>(most_versions);
  Handle* old = queue.scratch<Handle>(most_versions + 1);
  run_in_grid<ListReplaced>(queue, most_versions, [=] LW_LAMBDA(Grid grid) {
    const u32 count = listing.list(
        grid, tree, tree.history.state()->recorded, older, deadline, [&](u64 i, K low, Handle handle) {
          lows[i] = low, highs[i] = tree.leaf(handle)->key(Tree::Leaf::Stored::kHighSlot),
          old[i + 1] = handle;
        });
    grid.once([&] { old[0] = count; });
  });
  const u64 leaves = queue.read(old);

  const Batch<Tree> ranges({nullptr, lows, nullptr, highs, leaves, {0, 0}});
  using Compared = Comparison<Tree>;
  lw_tree_rows rows{queue.scratch<u64>(leaves + 1), nullptr, nullptr, 0, true};
  Compared compared{tree,
                    old + 1,
                    leaves,
                    {rows, ranges.order},
                    queue.scratch<typename Compared::EntryMasks>(leaves),
                    queue.scratch<typename Compared::Counts>(leaves),
                    queue.scratch<typename Compared::Totals>(1)};
  // In a small diff, a wait for the number of rows costs as much as reading them. So it guesses.
  if (const u64 guess = leaves * kNodeSlots; guess <= 1 << 21)
    rows = {rows.offsets, queue.scratch<K>(guess), queue.scratch<V>(guess), guess, false};
  ScanScratch* scan = queue.scratch<ScanScratch>(1);
  typename Compared::Totals totals;
  do {
    read_ranges(queue, tree, History::Moment(*newer), ranges, kAllRows, &rows);
    compared.rows = {rows, ranges.order};
    run_in_grid<CompareLeaves>(queue, leaves * kTileLanes,
                               [=] LW_LAMBDA(Grid grid) { compared.count(grid, scan); });
    totals = queue.read(compared.totals);
    rows.is_sized_by_call = true;
  } while (totals.rows > rows.room);
  compared.rows.room = totals.rows;

  const auto counts = totals.counts;
  const u64 added = totals.rows - counts.stayed;
  const lw_difference out = *difference = {
      {queue.result<K>(added), nullptr, queue.result<V>(added), added},
      {queue.result<K>(counts.changed), queue.result<V>(counts.changed), queue.result<V>(counts.changed),
       counts.changed},
      {queue.result<K>(counts.removed), queue.result<V>(counts.removed), nullptr, counts.removed}};
  const KeyOrder<K> order(*key_order);
  queue.for_each<WriteDifference>(leaves + (added != 0 ? totals.rows : 0), [=] LW_LAMBDA(u64 i) {
    i < leaves ? compared.write_old(i, out, order)
               : compared.write_if_added(compared.leaf_of(i - leaves), i - leaves, out, order);
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
