// Bulk inserts and erases, in the exclusive phase. The batch is sorted, each key finds its place, and the
// keys of one leaf form a group. Every leaf that results is then written whole by one tile, with no locks, so
// a batch that lands in a single leaf is as parallel as any other.
//
// All memory is obtained before the first change to the tree.
#pragma once

#include <lanework/btree/batch/common.hpp>
#include <lanework/btree/detail/write.hpp>

namespace lanework::inline LW_BACKEND::btree {

// What a key of the batch found at its leaf.
struct alignas(8) Landing {
  Handle leaf;
  u8 slot;         // the entries below the key
  u8 count;        // all entries
  bool must_copy;  // a snapshot sees the leaf
};

// A sorted batch, routed and grouped.
template <class Tree>
struct Plan {
  using K = typename Tree::Key;
  using V = typename Tree::Value;

  Pairs<K, V> batch;
  const Landing* landings;
  // Before each key: the groups that have begun, and the keys added or, in an erase, removed.
  // Of equal keys only the last counts.
  const u64* marks;
  const u32* group_starts;
  // For an erase, each group's entries to remove.
  const u32* removals;
  // Before each group: the leaves copied for snapshots, and the leaves added.
  const u64* needs;

  LW_DEVICE u32 groups() const { return upper(marks[batch.count]); }
  LW_DEVICE u32 changes_between(u32 begin, u32 end) const { return lower(marks[end]) - lower(marks[begin]); }
};

struct BulkTotals {
  lw_tree_shape shape;
  u32 groups, changes, copies, added_leaves;
};

// Returns the batch as stored keys in ascending order, equal keys keeping their order.
template <class Tree>
Pairs<typename Tree::Key, typename Tree::Value> sorted_batch(Queue queue, Batch<Tree> batch) {
  auto* encoded = batch.order.is_identity() ? nullptr : queue.scratch<typename Tree::Key>(batch.count);
  if (encoded) queue.for_each(batch.count, [=] LW_LAMBDA(u64 i) { encoded[i] = batch.key(i); });
  const Pairs<typename Tree::Key, typename Tree::Value> pairs{encoded ? encoded : batch.keys, batch.values,
                                                              batch.count};
  // Asking makes the host wait for the device, which costs half as much as sorting a batch of this size.
  const bool is_worth_asking = !LW_CUDA || batch.count > 1 << 20;
  return is_worth_asking && is_sorted(queue, pairs.keys, pairs.count) ? pairs : sort(queue, pairs);
}

// One thread's search. Neighbouring threads hold neighbouring keys, so they share nearly every load.
template <class Tree>
LW_DEVICE Handle leaf_of_sorted_key(const Tree& tree, typename Tree::Key key) {
  using Stored = typename Tree::Leaf::Stored;
  const auto routing = routing_key(key);
  Handle handle = tree.state()->height - 1;
  for (u32 level = handle + 1; level > 0; --level) {
    auto* node = tree.inner(handle);
    handle =
        node->value(node->template count_keys<kMostEntries>([&](auto low) { return low <= routing; }) - 1);
  }
  const bool moves_right = key != routing && key > tree.leaf(handle)->key(Stored::kHighSlot);
  return moves_right ? static_cast<Handle>(tree.leaf(handle)->value(Stored::kNextSlot)) : handle;
}

template <class Tree>
Plan<Tree> route(Queue queue, Tree tree, Pairs<typename Tree::Key, typename Tree::Value> batch) {
  auto* landings = queue.scratch<Landing>(batch.count);
  const u64* marks = offsets_of(queue, batch.count, [=] LW_LAMBDA(u64 i) {
    const auto key = batch.keys[i];
    const Handle handle = leaf_of_sorted_key(tree, key);
    auto* leaf = tree.leaf(handle);
    const auto low = leaf->key(Tree::Leaf::Stored::kLowSlot);
    const u32 count = leaf->status().count();
    const u32 slot = leaf->template count_keys<Tree::Leaf::kCapacity>([&](auto held) { return held < key; });
    const bool found = slot < count && leaf->key(slot) == key;
    landings[i] = {handle, static_cast<u8>(slot), static_cast<u8>(count), must_copy(tree, leaf)};
    const bool is_last = i + 1 == batch.count || batch.keys[i + 1] != key;
    return pack(i == 0 || batch.keys[i - 1] < low, is_last && found == (batch.values == nullptr));
  });
  return {batch, landings, marks, nullptr, nullptr, nullptr};
}

// Completes a routed plan, and waits to learn what it needs.
template <class Tree>
BulkTotals group(Queue queue, Tree tree, Plan<Tree>& routed) {
  const u64 count = routed.batch.count, most_groups = lesser(count, tree.raw.leaf_budget);
  u32* starts = queue.scratch<u32>(most_groups + 1);
  u32* removals = routed.batch.values ? nullptr : queue.zeroed<u32>(most_groups);
  routed.group_starts = starts;
  routed.removals = removals;
  const Plan<Tree> plan = routed;
  queue.for_each(count, [=] LW_LAMBDA(u64 i) {
    const u64 own = plan.marks[i + 1] - plan.marks[i];
    const u32 group = upper(plan.marks[i + 1]) - 1;
    if (upper(own)) starts[group] = static_cast<u32>(i);
    if (i + 1 == count) starts[group + 1] = static_cast<u32>(count);
    if (removals && lower(own)) atomic::add<Order::relaxed>(removals + group, 1u << plan.landings[i].slot);
  });
  const u64* needs = offsets_of(queue, most_groups, [=] LW_LAMBDA(u64 group) {
    if (group >= plan.groups()) return u64{0};
    const Landing landing = plan.landings[starts[group]];
    const u64 changes = plan.changes_between(starts[group], starts[group + 1]);
    if (removals) return pack(landing.must_copy && changes != 0, 0);
    return pack(landing.must_copy, Pieces::needed_for<typename Tree::Leaf>(landing.count + changes) - 1);
  });
  routed.needs = needs;
  auto* totals = queue.scratch<BulkTotals>(1);
  queue.for_each(1, [=] LW_LAMBDA(u64) {
    *totals = {tree.state()->shape, plan.groups(), lower(plan.marks[count]), upper(needs[most_groups]),
               lower(needs[most_groups])};
  });
  return queue.read(totals);
}

// Gives one of the leaves that a group's inserts turn `leaf` into. `added` are the handles of all but the
// first.
template <class Tree>
LW_DEVICE void merge_piece(Tile tile, const Tree& tree, const Plan<Tree>& plan, u32 group, u32 piece,
                           const Handle* added, typename Tree::Leaf& leaf) {
  using K = typename Tree::Key;
  const u32 begin = plan.group_starts[group], end = plan.group_starts[group + 1];
  const u32 pieces = lower(plan.needs[group + 1]) - lower(plan.needs[group]) + 1, old_count = leaf.count();
  const Pieces rows(u64{old_count} + plan.changes_between(begin, end), pieces);
  const u32 count = rows.rows_in(piece);
  const bool last = piece + 1 == pieces;
  const K old_low = leaf.low(tile), old_high = leaf.high(tile);
  const Handle old_next = leaf.next(tile);
  auto* old = tree.leaf(plan.landings[begin].leaf);

  // Each slot finds its own row of the merge. The slot after the last entry finds the next piece's low fence.
  const auto row_of = [&](u32 i) { return u64{plan.landings[i].slot} + plan.changes_between(begin, i); };
  Lanes<u32> after{};
  leaf.for_slots(tile, [&](Lane lane, u32 slot, K& key, typename Tree::Value& value) {
    if (slot >= count + !last) return;
    const u64 row = rows.first_row(piece) + slot;
    const u32 at_least = static_cast<u32>(lesser<u64>(begin + (row - lesser<u64>(row, old_count)), end));
    const u32 i = after[lane] =
        gallop(greater(after[lane], at_least), end, [&](u32 at) { return row_of(at) <= row; });
    if (i > begin && row_of(i - 1) == row) {
      key = plan.batch.keys[i - 1];
      value = plan.batch.values[i - 1];
    } else {
      const u32 old_slot = static_cast<u32>(row - plan.changes_between(begin, i));
      key = old->key(old_slot);
      value = old->value(old_slot);
    }
  });
  const K low = piece == 0 ? old_low : leaf.key(tile, 0), high = last ? old_high : leaf.key(tile, count) - 1;
  leaf.truncate(tile, count);
  leaf.set_fences(tile, low, high, last ? old_next : added[piece]);
}

// Whether a group's keys are few, and fit in their leaf. Inserting those one by one beats a merge.
template <class Tree>
LW_DEVICE bool is_light(const Plan<Tree>& plan, u32 group) {
  return plan.group_starts[group + 1] - plan.group_starts[group] <= kNodeSlots &&
         lower(plan.needs[group + 1]) == lower(plan.needs[group]);
}

template <class Tree>
LW_DEVICE void upsert_each(Tile tile, const Plan<Tree>& plan, u32 group, typename Tree::Leaf& leaf) {
  for (u32 i = plan.group_starts[group], end = plan.group_starts[group + 1]; i < end; ++i) {
    const auto key = plan.batch.keys[i];
    const auto value = plan.batch.values[i];
    const Place place = leaf.search(tile, key);
    place.found ? leaf.replace(tile, place.slot, value) : leaf.insert(tile, place.slot, key, value);
  }
}

template <class Tree>
LW_DEVICE void remove_entries(Tile tile, const Tree& tree, Handle handle, u32 removals,
                              typename Tree::Leaf& leaf) {
  const u32 staying = ((1u << leaf.count()) - 1) & ~removals, count = count_bits(staying);
  auto* old = tree.leaf(handle);
  leaf.for_slots(tile, [&](Lane, u32 slot, typename Tree::Key& key, typename Tree::Value& value) {
    if (slot >= count) return;
    const u32 old_slot = nth_bit(staying, slot);
    key = old->key(old_slot);
    value = old->value(old_slot);
  });
  leaf.truncate(tile, count);
  if (count == 0) tile.elect([&] { count_together<Order::relaxed, 1>(&tree.state()->shape.emptied); });
}

// The handles that an edit was given: the added leaves, then the copies for snapshots.
struct BulkBlocks {
  const Handle *added, *copies;
};

// Loads a group's leaf, stamped as changed now, and linked to the copy of its old contents if it gets one.
template <class Tree>
LW_DEVICE typename Tree::Leaf open_group(Tile tile, const Tree& tree, const Plan<Tree>& plan, u32 group,
                                         [[maybe_unused]] BulkBlocks blocks,
                                         [[maybe_unused]] bool makes_copy) {
  const Landing landing = plan.landings[plan.group_starts[group]];
  auto leaf = Tree::Leaf::template load<Load::settled>(tile, tree.leaf(landing.leaf));
  if constexpr (Tree::kVersioned) {
    const u32 nth = upper(plan.needs[group]);
    const Handle copy = landing.must_copy ? blocks.copies[nth] : kNoHandle;
    if (landing.must_copy && makes_copy) {
      leaf.store_private(tile, tree.leaf(copy));
      tree.history.record(tile, nth, copy, leaf);
    }
    tree.history.supersede(tile, leaf, copy);
  }
  return leaf;
}

// Writes the leaves that splits add. Nothing points to them yet.
template <class Tree>
Directory<Tree> write_added_leaves(Queue queue, Tree tree, Plan<Tree> plan, BulkTotals totals,
                                   BulkBlocks blocks) {
  auto* lows = queue.scratch<typename Tree::Key>(totals.added_leaves);
  for_each_tile<10>(queue, totals.added_leaves, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u32 group =
        partition_point(1, totals.groups, [&](u32 at) { return lower(plan.needs[at]) <= i; }) - 1;
    const u32 first = lower(plan.needs[group]);
    auto leaf = open_group(tile, tree, plan, group, blocks, false);
    merge_piece(tile, tree, plan, group, static_cast<u32>(i) - first + 1, blocks.added + first, leaf);
    leaf.store_private(tile, tree.leaf(blocks.added[i]));
    const auto low = leaf.low(tile);
    tile.elect([&] { lows[i] = low; });
  });
  return {lows, blocks.added, totals.added_leaves};
}

template <class Tree>
void rewrite_leaves(Queue queue, Tree tree, Plan<Tree> plan, BulkTotals totals, BulkBlocks blocks) {
  for_each_tile<10>(queue, totals.groups, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u32 group = static_cast<u32>(i);
    if (plan.removals && plan.removals[group] == 0) return;
    const Handle handle = plan.landings[plan.group_starts[group]].leaf;
    auto leaf = open_group(tile, tree, plan, group, blocks, true);
    if (plan.removals) {
      remove_entries(tile, tree, handle, plan.removals[group], leaf);
    } else if (is_light(plan, group)) {
      upsert_each(tile, plan, group, leaf);
    } else {
      merge_piece(tile, tree, plan, group, 0, blocks.added + lower(plan.needs[group]), leaf);
    }
    leaf.store_private(tile, tree.leaf(handle));
  });
  const u64 len_change = plan.removals ? 0 - u64{totals.changes} : totals.changes;
  queue.for_each(1, [=] LW_LAMBDA(u64) {
    *tree.len_stripe() += len_change;
    tree.state()->shape.leaves += totals.added_leaves;
    count_recorded(tree, totals.copies);
  });
}

// Rebuilding the index costs about as much as posting one leaf in 256. Posts that land together queue for
// locks.
inline bool is_cheaper_to_post(u64 added, u64 leaves) { return added <= lesser<u64>(leaves / 256, 4096); }

template <class Tree>
void write_bulk(Queue queue, const lw_tree_editor* editor, const lw_tree_batch* batch) {
  Plan<Tree> plan = route(queue, tree_at<Tree>(editor->tree), sorted_batch(queue, Batch<Tree>(*batch)));
  const BulkTotals totals = group(queue, tree_at<Tree>(editor->tree), plan);
  const u64 leaves = totals.shape.leaves, added_leaves = totals.added_leaves;
  const Handle* handles =
      provide(*editor, leaves + added_leaves, totals.copies, added_leaves + totals.copies);
  const BulkBlocks blocks{handles, handles + added_leaves};
  const Tree tree = tree_at<Tree>(editor->tree);

  const Directory<Tree> added = write_added_leaves(queue, tree, plan, totals, blocks);
  if (is_cheaper_to_post(added_leaves, leaves)) {
    rewrite_leaves(queue, tree, plan, totals, blocks);
    for_each_tile(queue, added.count,
                  [=] LW_LAMBDA(Tile tile, u64 i) { post_leaf(tile, tree, added.keys[i], added.values[i]); });
  } else {
    const Directory<Tree> all = merge(queue, list_leaves(queue, tree, totals.shape), added);
    rewrite_leaves(queue, tree, plan, totals, blocks);
    build_index(queue, tree, all);
  }
}

// A batch too small to repay a sort takes locks, in one launch. The host has made room for its worst case.
template <class Tree>
void write_few(Queue queue, const void* parts, const lw_tree_batch* raw) {
  const Tree tree = tree_at<Tree>(parts);
  const Batch<Tree> batch(*raw);
  if (batch.values == nullptr) {
    for_each_tile(queue, batch.count,
                  [=] LW_LAMBDA(Tile tile, u64 i) { write<Change::erase>(tile, tree, batch.key(i), 0); });
    return;
  }
  for_each_tile(queue, batch.count, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u32 superseded = tile.ballot([&](Lane lane) {
      const u32 later = static_cast<u32>(batch.count - i - 1), share = divide_up(later, kTileLanes);
      u32 equal = 0;
      for (u32 n = lane.rank * share; n < lesser((lane.rank + 1) * share, later); ++n)
        equal |= batch.keys[i + 1 + n] == batch.keys[i];
      return equal != 0;
    });
    if (!superseded) write<Change::upsert>(tile, tree, batch.key(i), batch.values[i]);
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
