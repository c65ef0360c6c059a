// Erases a range of keys in time proportional to its size. The paths from the root to its two ends bound it.
// On each level, the nodes on those paths lose what lies between, and become neighbours. The subtrees that
// were cut off are then freed from the top down.
//
// From the fork of the paths downwards, such neighbours are *joined* for as long as one is thin and both fit
// in one node. That takes one step for all levels, where <lanework/btree/batch/merges.hpp> takes one for
// each.
#pragma once

#include <lanework/btree/batch/merges.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct EraseRange;

template <class Tree>
struct RangeCut {
  using K = typename Tree::Key;
  using Leaf = typename Tree::Leaf;
  using Inner = typename Tree::Inner;

  Edit<Tree> edit;
  Merges<Tree> merges;
  K from, to;

  LW_DEVICE void run(Grid grid) const {
    const u32 height = edit.tree.state()->height;
    const u32 were_in_use = edit.shape().inner_nodes;
    grid.each_tile(1, [&](Tile tile, u64) { find_paths(tile); });
    grid.sync();
    if (edit.request.mode == LW_EDIT_ASSURED || edit.admits_counted(grid)) {
      const u32 joins = cut().joins, first_joined = were_in_use - joins;
      each_tile_apart(grid, 2 * (height + 1), [&](Tile tile, u32 i) {
        i / 2 == 0 ? trim_leaf(tile, i % 2) : trim_inner(tile, i / 2, i % 2, first_joined);
      });
      grid.sync();
      each_tile_apart(grid, joins,
                      [&](Tile tile, u32 i) { join_paths(tile, cut().lowest_united + i, first_joined + i); });
      const u32 in_use = free_subtrees(grid, first_joined);
      // Otherwise the joins have shared its first barrier.
      if (joins != 0 && in_use == first_joined) grid.sync();
      grid.each(were_in_use - in_use,
                [&](u64 i) { edit.tree.note(edit.tree.nth_inner(in_use + static_cast<u32>(i)))->level = 0; });
      grid.once([&] { edit.shape().inner_nodes = in_use; });
      merges.run(grid, edit);
    }
    edit.finish(grid);
  }

 private:
  // Each tile is in a warp of its own, as they all take different branches.
  template <class F>
  static LW_DEVICE void each_tile_apart(Grid grid, u32 count, F f) {
    constexpr u32 kSpread = LW_CUDA ? 32 / kTileLanes : 1;
    grid.each_tile(count * kSpread, [&](Tile tile, u64 i) {
      if (i % kSpread == 0) f(tile, static_cast<u32>(i / kSpread));
    });
  }

  LW_DEVICE lw_tree_cut& cut() const { return edit.tree.state()->cut; }
  LW_DEVICE const Handle* path(bool is_right) const { return is_right ? cut().right : cut().left; }

  LW_DEVICE bool is_joined(u32 level) const { return level - cut().lowest_united < cut().joins; }

  // The left leaf takes over the keys of those between.
  LW_DEVICE bool is_widened(Tile tile, bool is_right, const Leaf& leaf) const {
    return !is_right && cut().left[0] != cut().right[0] && leaf.next(tile) != cut().right[0];
  }

  LW_DEVICE void find_paths(Tile tile) const {
    const u32 height = edit.tree.state()->height;
    Handle left = height - 1, right = left;
    K right_low = 0;
    u32 lowest_united = height, joins = 0;
    LW_NO_UNROLL
    for (u32 level = height;; --level) {
      tile.elect([&] {
        cut().left[level] = left, cut().right[level] = right, cut().right_low = as_stored(right_low);
        cut().lowest_united = lowest_united, cut().joins = joins;
      });
      if (level == 0) break;
      Inner left_node = Inner::template fetch<Load::settled>(tile, edit.tree.inner(left));
      const Inner right_node = Inner::template load<Load::settled>(tile, edit.tree.inner(right));
      left_node.adopt_status(tile);
      const u32 left_slot = child_slot(tile, left_node, from), right_slot = child_slot(tile, right_node, to);
      const u32 on_left = left_slot + 1, on_right = right_node.count() - right_slot;
      const bool can_join = left != right && lowest_united == level + 1 &&
                            on_left + on_right <= kMaxEntries &&
                            lesser(on_left, on_right) <= kMostInThin<Inner>;
      if (left == right || can_join) lowest_united = level, joins += can_join;
      left = left_node.value(tile, left_slot);
      right = right_node.value(tile, right_slot);
      right_low = right_node.key(tile, right_slot);
    }
    if (edit.request.mode == LW_EDIT_ASSURED) return;
    for (u32 is_right = 0; is_right < 1u + (left != right); ++is_right) {
      const Handle handle = is_right ? right : left;
      const Leaf leaf = Leaf::template load<Load::settled>(tile, edit.tree.leaf(handle));
      if (leaf.entries_within(tile, from, to) != 0 || is_widened(tile, is_right, leaf))
        tile.elect([&] { edit.count_needs(handle, 0); });
    }
  }

  LW_DEVICE void trim_leaf(Tile tile, bool is_right) const {
    if (is_right && cut().left[0] == cut().right[0]) return;
    auto* stored = edit.tree.leaf(path(is_right)[0]);
    Leaf leaf = Leaf::template load<Load::settled>(tile, stored);
    const u32 entries = leaf.entries_within(tile, from, to);
    const bool widens = is_widened(tile, is_right, leaf);
    if (entries == 0 && !widens) return;
    edit.preserve(tile, stored, leaf);
    if (widens) {
      edit.cut_history(tile, leaf);
      leaf.set_fences(tile, leaf.low(tile), key_from<K>(cut().right_low) - 1, cut().right[0]);
    }
    leaf.erase_entries(tile, entries);
    leaf.store_private(tile, stored);
    edit.count_pairs(tile, 0 - u64{count_bits(entries)});
    consider_merging<Leaf>(tile, 0, is_right, leaf.count());
  }

  LW_DEVICE void trim_inner(Tile tile, u32 level, bool is_right, u32 in_use) const {
    const bool is_shared = cut().left[level] == cut().right[level];
    if (cut().left[level - 1] == cut().right[level - 1] || (is_shared && is_right)) return;
    auto* stored = edit.tree.inner(path(is_right)[level]);
    Inner node = Inner::template load<Load::settled>(tile, stored);
    const K right_low = key_from<K>(cut().right_low);
    const u32 first = is_right ? 0 : child_slot(tile, node, from) + 1;
    const u32 end = is_right || is_shared ? child_slot(tile, node, to) : node.count();
    const u32 between = (1u << end) - (1u << first);
    release_children(tile, level, node, between, 0, in_use);
    if (is_right || is_shared)
      node.for_slots(tile, [&](Lane, u32 slot, K& low, Handle&) { low = slot == end ? right_low : low; });
    if (is_right) node.set_fences(tile, right_low, node.high(tile), node.next(tile));
    if (!is_right && !is_shared) node.set_fences(tile, node.low(tile), right_low - 1, cut().right[level]);
    // A child that joins its left neighbour goes too, but its own children stay.
    const u32 erased = between | u32{(is_right || is_shared) && is_joined(level - 1)} << end;
    node.erase_entries(tile, erased);
    node.store_private(tile, stored);
    if (erased != 0 && !is_joined(level)) consider_merging<Inner>(tile, level, is_right, node.count());
  }

  // The right node goes to place `nth` on the list of free nodes.
  LW_DEVICE void join_paths(Tile tile, u32 level, u32 nth) const {
    const auto locate = [&](u32 is_right) { return edit.tree.inner(path(is_right)[level]); };
    consider_merging<Inner>(tile, level, false,
                            append_siblings<Inner>(tile, locate, locate(0)->status().count(), 0, 2));
    tile.elect([&] { edit.tree.set_nth_inner(nth, cut().right[level]); });
  }

  // The levels above are changing too, so the parent comes from the path.
  template <class Image>
  LW_DEVICE void consider_merging(Tile tile, u32 level, bool is_right, u32 entries) const {
    if (may_merge<Image>(edit, level, entries))
      tile.elect([&] { merges.list(edit, level + 1, path(is_right && !is_joined(level + 1))[level + 1]); });
  }

  // The list of free nodes is the queue of those whose children are yet to go. Returns how many nodes are
  // then in use. Each round, if there are any, ends with a barrier.
  LW_DEVICE u32 free_subtrees(Grid grid, u32 in_use) const {
    LW_NO_UNROLL
    for (u32 round = 0; const u32 freed = edit.steps().freed[round]; ++round) {
      in_use -= freed;
      // Freeing a leaf takes a fence, so four tiles share a node, and each lane has one child.
      grid.each_tile(4 * u64{freed}, [&](Tile tile, u64 i) {
        const Handle handle = edit.tree.nth_inner(in_use + static_cast<u32>(i % freed));
        const Inner node = Inner::template load<Load::settled>(tile, edit.tree.inner(handle));
        const u32 children = ((1u << node.count()) - 1) & (0x1111u << i / freed);
        release_children(tile, edit.tree.note(handle)->level, node, children, round + 1, in_use);
      });
      grid.sync();
    }
    return in_use;
  }

  LW_DEVICE void release_children(Tile tile, u32 level, const Inner& node, u32 children, u32 round,
                                  u32 in_use) const {
    if (children == 0) return;
    if (level > 1) {
      const u32 before = tile.elect([&] {
        return atomic::fetch_add<Order::relaxed>(edit.steps().freed + round, count_bits(children));
      });
      return node.for_entries(tile, children, [&](u32 n, K, Handle child) {
        edit.tree.set_nth_inner(in_use - 1 - before - n, child);
      });
    }
    Lanes<u32> pairs{};
    Inner(node).for_slots(tile, [&](Lane lane, u32 slot, K&, Handle& leaf) {
      if (children >> slot & 1) pairs[lane] += edit.tree.leaf(leaf)->status().count();
    });
    edit.count_pairs(tile, 0 - u64{tile.sum([&](Lane lane) { return pairs[lane]; })});
    node.for_entries(tile, children, [&](u32, K, Handle leaf) { edit.release_leaf(leaf); });
    tile.elect([&] { edit.count_removed_leaves(count_bits(children)); });
  }
};

template <class Tree>
void erase_range(Queue queue, const void* parts, const lw_tree_edit* request, const lw_stored_key* from,
                 const lw_stored_key* to) {
  using K = typename Tree::Key;
  const RangeCut<Tree> cut{
      {tree_at<Tree>(parts), *request}, Merges<Tree>(queue, 0), key_from<K>(*from), key_from<K>(*to)};
  // Most ranges are short, and pay for the barriers of a large grid. One block for each multiprocessor
  // suffices.
  const u64 most_threads = hardware().scaled_by_multiprocessors(128) * kGridBlockThreads;
  run_in_grid<EraseRange, 1>(queue, lesser<u64>(cut.edit.tree.raw.most_leaves / 4, most_threads),
                             [=] LW_LAMBDA(Grid grid) { cut.run(grid); });
}

}  // namespace lanework::inline LW_BACKEND::btree
