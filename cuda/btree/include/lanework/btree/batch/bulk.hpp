// Inserts and erases in the exclusive phase. Given a plan, every leaf that results is written whole by one
// tile, with no locks, so a batch that lands in a single leaf is as parallel as any other.
//
// All memory is obtained before the first change to the tree.
#pragma once

#include <lanework/btree/batch/merge_piece.hpp>
#include <lanework/btree/detail/write.hpp>

namespace lanework::inline LW_BACKEND::btree {

// For a few keys that fit in their leaf, this beats a merge.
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
LW_DEVICE void remove_entries(Tile tile, const Tree& tree, u32 removals, typename Tree::Leaf& leaf) {
  for (; removals != 0; removals ^= 1u << highest_bit(removals)) leaf.erase(tile, highest_bit(removals));
  if (leaf.count() == 0) tile.elect([&] { count_together<Order::relaxed, 1>(&tree.state()->shape.emptied); });
}

// The handles that an edit was given: the added leaves, then the copies for snapshots.
struct BulkBlocks {
  const Handle *added, *copies;
  u32* groups_of_added;
};

// Loads a group's leaf, stamped as changed now, and linked to the copy of its old contents if it gets one.
template <class Tree>
LW_DEVICE typename Tree::Leaf open_group(Tile tile, const Tree& tree, const Plan<Tree>& plan, u32 group,
                                         [[maybe_unused]] BulkBlocks blocks,
                                         [[maybe_unused]] bool makes_copy) {
  const Landing landing = plan.group_landings[group];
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
  queue.for_each(totals.added_leaves, [=] LW_LAMBDA(u64 i) {
    blocks.groups_of_added[i] =
        partition_point(1, totals.groups, [&](u32 at) { return lower(plan.needs[at]) <= i; }) - 1;
  });
  for_each_tile<10>(queue, totals.added_leaves, [=] LW_LAMBDA(Tile tile, u64 i) {
    const u32 group = blocks.groups_of_added[i];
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
  // The leaves that split get tiles of their own, at the start, so that the other warps never run a merge.
  for_each_tile<10>(queue, u64{totals.added_leaves} + totals.groups, [=] LW_LAMBDA(Tile tile, u64 i) {
    const bool splits = i < totals.added_leaves;
    const u32 group = splits ? blocks.groups_of_added[i] : static_cast<u32>(i - totals.added_leaves);
    const Handle handle = plan.group_landings[group].leaf;
    if (plan.removals ? plan.removals[group] == 0
        : splits      ? lower(plan.needs[group]) != i
                      : plan.added_by(group) != 0)
      return;
    auto leaf = open_group(tile, tree, plan, group, blocks, true);
    if (plan.removals) {
      remove_entries(tile, tree, plan.removals[group], leaf);
    } else if (!splits && plan.group_starts[group + 1] - plan.group_starts[group] <= kNodeSlots) {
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
  const BulkBlocks blocks{handles, handles + added_leaves, queue.scratch<u32>(added_leaves)};
  const Tree tree = tree_at<Tree>(editor->tree);

  const Directory<Tree> added = write_added_leaves(queue, tree, plan, totals, blocks);
  if (is_cheaper_to_post(added_leaves, leaves)) {
    rewrite_leaves(queue, tree, plan, totals, blocks);
    for_each_tile(queue, added.count,
                  [=] LW_LAMBDA(Tile tile, u64 i) { post_leaf(tile, tree, added.keys[i], added.values[i]); });
  } else {
    const Directory<Tree> all = is_packed(totals.shape)
                                    ? merge(queue, PackedLeaves<Tree>{tree, leaves}, added)
                                    : merge(queue, list_leaves(queue, tree, totals.shape), added);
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
