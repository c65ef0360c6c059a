// Rolls a tree back to a snapshot, with no allocation. No leaves may have merged since. Each live leaf then
// lies within one that the snapshot sees, and can hold its share of that one's pairs. The leaves, their
// stamps and their links stay, so to a reader this is one more write. Those that end up empty are merged
// later.
#pragma once

#include <lanework/btree/batch/edit.hpp>
#include <lanework/mvbtree/detail/history.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct UndoWrites;

// Doing this twice changes nothing more. Returns the next leaf of the same old one, or `kNoHandle`.
template <class Tree>
LW_DEVICE Handle undo_leaf(Tile tile, const Edit<Tree>& edit, Handle handle, u64 snapshot) {
  using Leaf = typename Tree::Leaf;
  const Tree& tree = edit.tree;
  const Leaf live = Leaf::template load<Load::settled>(tile, tree.leaf(handle));
  if (versions::stamp(tile, live) <= snapshot) return kNoHandle;
  Handle older = versions::link_in(tile, live, versions::kKeptSlot);
  if (versions::stamp(tree.leaf(older)) > snapshot)
    older = tile.elect([&] { return versions::search_chain(tree, older, snapshot); });
  Leaf leaf = Leaf::template load<Load::settled>(tile, tree.leaf(older));
  const bool is_last = live.high(tile) == leaf.high(tile);
  leaf.erase_entries(tile,
                     ((1u << leaf.count()) - 1) ^ leaf.entries_within(tile, live.low(tile), live.high(tile)));
  leaf.set_fences(tile, live.low(tile), live.high(tile), live.next(tile));
  leaf.template set_key<versions::kKeptSlot>(tile, live.key(tile, versions::kKeptSlot));
  versions::set_stamp(tile, leaf, versions::stamp(tile, live));
  leaf.store_live(tile, tree.leaf(handle));
  edit.count_pairs(tile, u64{leaf.count()} - live.count());
  if (live.count() != 0) edit.count_if_empty(tile, leaf);
  return is_last ? kNoHandle : live.next(tile);
}

template <class Tree>
void undo(Queue queue, const void* parts, const lw_status* status, u64 snapshot, u64 most_versions) {
  const Edit<Tree> edit{tree_at<Tree>(parts), {*status, 0, LW_EDIT_ASSURED, 0, 0}};
  const u64 threads = lesser(greater(most_versions, edit.tree.raw.most_leaves / 64) * kTileLanes,
                             threads_beside_readers(edit.tree, 2));
  run_in_grid<UndoWrites, 2>(queue, threads, [=] LW_LAMBDA(Grid grid) {
    // A leaf that became more than this is left to a pass over all leaves.
    constexpr u32 kLongestWalk = 256;
    const Tree& tree = edit.tree;
    const lw_old_version* log = tree.history.log();
    const u32 recorded = tree.history.state()->recorded;
    const u32 since =
        gallop(0, recorded, [&](u32 back) { return log[recorded - 1 - back].until > snapshot; });
    grid.each_tile(since, [&](Tile tile, u64 back) {
      const lw_old_version old = log[recorded - 1 - back];
      if (old.born > snapshot) return;
      auto low = tree.leaf(static_cast<Handle>(old.handle))->key(Tree::Leaf::Stored::kLowSlot);
      Handle leaf = find_route(tree, low, low).leaf;
      for (u32 walked = 0; walked < kLongestWalk && leaf != kNoHandle; ++walked)
        leaf = undo_leaf(tile, edit, leaf, snapshot);
      if (leaf != kNoHandle)
        tile.elect([&] { atomic::store<Order::relaxed>(&edit.steps().has_long_undo, 1); });
    });
    grid.sync();
    if (edit.steps().has_long_undo) {
      grid.each_tile(leaf_places(tree), [&](Tile tile, u64 i) {
        if (const Handle leaf = leaf_at(tree, i); leaf != kNoHandle) undo_leaf(tile, edit, leaf, snapshot);
      });
      grid.sync();
    }
    edit.finish(grid);
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
