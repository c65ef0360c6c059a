// What every batched write needs: checking that there is room, allocating leaves, copying them for snapshots,
// and reporting to the host.
//
// An *edit* is one cooperative kernel in the exclusive phase. Its `mode` says whether the host has reserved
// room (assured), the kernel must check for itself, as in a CUDA graph's replay (checked), or it is a dry
// run. Its steps talk through `lw_tree_steps`, which `finish` zeroes. So after a kernel's last barrier,
// control flow may read only counters for which zero leads to the same choice.
#pragma once

#include <lanework/btree/batch/serial_nodes.hpp>
#include <lanework/core/status.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
struct Edit {
  using Leaf = typename Tree::Leaf;

  Tree tree;
  lw_tree_edit request;

  LW_DEVICE lw_tree_steps& steps() const { return tree.state()->steps; }
  LW_DEVICE lw_tree_shape& shape() const { return tree.state()->shape; }

  // These map handles to addresses.
  LW_DEVICE auto leaves() const {
    return [this](Handle handle) { return tree.leaf(handle); };
  }
  LW_DEVICE auto inner_nodes() const {
    return [this](Handle handle) { return tree.inner(handle); };
  }

  // Whether so many inserts, among so many writes, find room whatever their keys. Nothing may have changed
  // yet.
  LW_DEVICE bool is_sure_to_fit(u64 inserts, u64 writes) const {
    if (request.mode != LW_EDIT_CHECKED) return request.mode == LW_EDIT_ASSURED;
    const u64 leaves = shape().leaves;
    u64 copies = 0;
    if constexpr (Tree::kVersioned) copies = tree.history.holds_any() ? lesser(writes, leaves) : 0;
    return fits(lesser(inserts, leaves + inserts / LW_LEAST_FANOUT), copies);
  }

  // Whether the room that `count_needs` added up is there, so that the edit may go on. Call it after a
  // barrier. It ends with one.
  LW_DEVICE bool admits_counted(Grid grid) const {
    const bool has_room =
        request.mode == LW_EDIT_CHECKED && fits(steps().needed_leaves, steps().needed_copies);
    grid.sync();
    if (request.mode == LW_EDIT_CHECKED && !has_room) grid.once([&] { ++tree.state()->refused_replays; });
    return has_room;
  }

  // Counts what a change to a leaf would take.
  LW_DEVICE void count_needs(Handle leaf, u32 added) const {
    if (added != 0) atomic::add<Order::relaxed>(&steps().needed_leaves, added);
    if (is_held(leaf)) count_together<Order::relaxed, 1>(&steps().needed_copies);
  }

  // Whether a snapshot sees the leaf's present contents.
  LW_DEVICE bool is_held([[maybe_unused]] Handle leaf) const {
    if constexpr (Tree::kVersioned) {
      return tree.history.holds_any() && tree.history.is_held(Tree::History::stamp(tree.leaf(leaf)));
    } else {
      return false;
    }
  }

  // One of the blocks that were counted or assured.
  LW_DEVICE Handle take_block() const {
    if (request.stock == 0) return tree.allocator.allocate();
    return at_address<const Handle>(request.stock)[take_ticket<Order::relaxed>(&steps().stock_taken)];
  }

  LW_DEVICE Handle take_leaf() const {
    const Handle leaf = take_block();
    *tree.allocator.link(leaf) = 0;
    return leaf;
  }

  // Readies a leaf for a change: stamps it, and links it to a copy if a snapshot sees it.
  LW_DEVICE void preserve(Tile tile, typename Leaf::Stored* live, Leaf& leaf) const {
    preserve(tile, live, leaf, [&] { return take_block(); });
  }

  // Likewise for all of a warp's threads together. Those that have no leaf pass `kNoHandle`.
  LW_DEVICE void preserve_in_step([[maybe_unused]] Handle live,
                                  [[maybe_unused]] SerialImage<Leaf>& leaf) const {
    if constexpr (Tree::kVersioned) {
      const SerialTile alone;
      const u64 born = Tree::History::stamp(alone, leaf);
      Handle copy = kNoHandle;
      if (live != kNoHandle && tree.history.is_held(born)) tree.history.record(copy = take_block(), born);
      if (any_in_warp(copy != kNoHandle)) {
        tree.history.store_version(alone, tree, leaf, copy, [&] { store_in_step(leaf, copy, leaves()); });
      }
      if (live != kNoHandle) tree.history.supersede(alone, tree.leaf(live), leaf, copy);
#if LW_CUDA
      // Other threads will store the changes, and readers must see the stamp before those too.
      if (tree.history.has_readers()) __syncwarp(), atomic::fence_release();
#endif
    }
  }

  // `preserve`, with the copy's block from `take()`. False if that gave none.
  template <class Take>
  LW_DEVICE bool preserve([[maybe_unused]] Tile tile, [[maybe_unused]] typename Leaf::Stored* live,
                          [[maybe_unused]] Leaf& leaf, [[maybe_unused]] Take take) const {
    if constexpr (Tree::kVersioned) {
      const u64 born = Tree::History::stamp(tile, leaf);
      Handle copy = kNoHandle;
      if (tree.history.is_held(born)) {
        copy = tile.elect([&] {
          const Handle taken = take();
          if (taken != kNoHandle) tree.history.record(taken, born);
          return taken;
        });
        if (copy == kNoHandle) return false;
        tree.history.store_version(tile, tree, leaf, copy,
                                   [&] { leaf.store_private(tile, tree.leaf(copy)); });
      }
      tree.history.supersede(tile, live, leaf, copy);
    }
    return true;
  }

  // For a leaf that takes over its neighbours' keys. One chain can't lead to all their old versions, so it is
  // dropped, and snapshots find those by key, as orphans.
  LW_DEVICE void cut_history([[maybe_unused]] Tile tile, [[maybe_unused]] Leaf& leaf) const {
    if constexpr (Tree::kVersioned) {
      tree.history.renew(tile, leaf);
      tile.elect([&] { atomic::store<Order::relaxed>(&steps().has_merged, 1); });
    }
  }

  // Takes a leaf out of use. It becomes an old version if a snapshot sees it.
  LW_DEVICE void release_leaf(Handle leaf) const {
    if (!keep_for_snapshots(leaf)) tree.allocator.free(leaf);
  }

  LW_DEVICE bool keep_for_snapshots([[maybe_unused]] Handle leaf) const {
    if constexpr (Tree::kVersioned) {
      if (is_held(leaf)) return tree.history.record(leaf, Tree::History::stamp(tree.leaf(leaf))), true;
    }
    return false;
  }

  // Their inner nodes may remain, so they count as `index_slack` until `finish` recomputes that.
  LW_DEVICE void count_removed_leaves(u32 leaves) const {
    atomic::add<Order::relaxed>(&shape().leaves, 0 - leaves);
    atomic::add<Order::relaxed>(&tree.state()->index_slack, leaves);
  }

  LW_DEVICE void count_pairs(Tile tile, u64 change) const {
    if (change != 0) tile.elect([&] { atomic::add<Order::relaxed>(tree.len_stripe(), change); });
  }

  // For a leaf that has lost entries, and is left for a later merge.
  template <TileLike T, class Image>
  LW_DEVICE void count_if_empty(T tile, const Image& leaf) const {
    if (leaf.count() == 0) tile.elect([&] { count_together<Order::relaxed, 1>(&shape().emptied); });
  }

  LW_DEVICE void count_few_pairs(int change) const {
    if (change != 0) add_together(tree.len_stripe(), change);
  }

  // The last step. All others have ended with a barrier, if they changed the tree.
  LW_DEVICE void finish(Grid grid) const {
    grid.once([&] {
      lw_tree_state& state = *tree.state();
      const lw_tree_steps& seen = steps();
      const u32 needed_leaves = seen.needed_leaves, needed_copies = seen.needed_copies,
                added = lower(seen.splits[0]);
      const u32 leaves = state.shape.leaves + added, slack = state.index_slack;
      u32 height = state.height;
      const auto children_of_root = [&](u32 level) { return tree.inner(level - 1)->status().count(); };
      while (height < LW_TREE_LEVELS && seen.splits[height] != 0) ++height;
      while (slack != 0 && height > 1 && children_of_root(height) == 1) --height;
      // Each node has less than 13/6 of the room that the budget's leaves would give it.
      const u64 most_load = u64{kMaxEntries - 1} * state.shape.inner_nodes;
      state.index_slack = static_cast<u32>(lesser<u64>(slack, most_load - lesser<u64>(most_load, leaves)));
      atomic::store_live(&state.height, height);
      atomic::store_live(&state.shape.leaves, leaves);
      if constexpr (Tree::kVersioned) {
        if (seen.has_merged) tree.history.note_merge();
      }
      report(needed_leaves, needed_copies);
      state.steps = {};
    });
  }

  LW_DEVICE void report(u32 needed_leaves, u32 needed_copies) const {
    u64 counts[LW_TREE_COUNTS] = {};
    counts[LW_COUNT_LEAVES] = shape().leaves;
    counts[LW_COUNT_INDEX_SLACK] = tree.state()->index_slack;
    if constexpr (Tree::kVersioned) tree.history.report(counts);
    counts[LW_COUNT_NEEDED_LEAVES] = needed_leaves;
    counts[LW_COUNT_NEEDED_COPIES] = needed_copies;
    counts[LW_COUNT_ASCENDED] = shape().ascended;
    publish(request.status, counts);
  }

 private:
  LW_DEVICE bool fits(u64 added, u64 copies) const {
    u64 blocks = shape().leaves;
    if constexpr (Tree::kVersioned) blocks += tree.history.state()->recorded;
    return blocks + added + copies <= tree.state()->budget.blocks &&
           (added == 0 || shape().leaves + added <= tree.leaf_budget());
  }
};

}  // namespace lanework::inline LW_BACKEND::btree
