// Merges underfull (*thin*) nodes with their siblings, in place. An edit that leaves a node thin lists its
// parent. A tile then owns the parent, and joins runs of its children into the first of each run, so no link
// from outside the parent changes.
//
// That may leave the parent thin, and puts cousins under one parent, so the work spreads up and down. Each
// step does the lowest level that has any. Merging is never needed for a right answer, so what lacks room is
// skipped.
#pragma once

#include <lanework/btree/batch/edit.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct MergeAll;

template <class Image>
inline constexpr u32 kMostInThin = Image::kCapacity / 3;

// Whether a node with so many entries is thin, and isn't the root.
template <class Image, class Tree>
LW_DEVICE bool may_merge(const Edit<Tree>& edit, u32 level, u32 entries) {
  return entries <= kMostInThin<Image> && level < edit.tree.state()->height;
}

// Appends the entries of the nodes `locate(first + 1)` to `locate(end - 1)` to the `count` of
// `locate(first)`, which takes over their keys. Returns its new count.
template <class Image, class Locate>
LW_DEVICE u32 append_siblings(Tile tile, Locate locate, u32 count, u32 first, u32 end) {
  using Stored = typename Image::Stored;
  using K = typename Image::Key;
  Stored* joined = locate(first);
  LW_NO_UNROLL
  for (u32 slot = first + 1; slot < end; ++slot) {
    const Image sibling = Image::template load<Load::settled>(tile, locate(slot));
    sibling.for_entries(tile, (1u << sibling.count()) - 1, [&](u32 n, K key, typename Image::Value value) {
      joined->key(count + n) = key, joined->value(count + n) = value;
    });
    count += sibling.count();
    if (slot + 1 < end) continue;
    const K high = sibling.high(tile);
    const Handle next = sibling.next(tile);
    tile.elect([&] {
      joined->key(Stored::kHighSlot) = high;
      joined->value(Stored::kNextSlot) = next;
      joined->value(Stored::kStatusSlot) = Status(0).with_count(count).bits();
    });
  }
  return count;
}

template <class Tree>
class Merges {
  using K = typename Tree::Key;
  using Leaf = typename Tree::Leaf;
  using Inner = typename Tree::Inner;

 public:
  // For about this many parents of leaves.
  Merges(Queue queue, u64 parents)
      : room_(static_cast<u32>(lesser(parents, inner_nodes_for(kMax<u32>)))),
        lists_(queue.scratch<Handle>(start_of(LW_TREE_LEVELS + 1))) {}

  // For a node of `level` that has lost entries.
  template <class Image>
  LW_DEVICE void consider(Tile tile, const Edit<Tree>& edit, u32 level, const Image& node) const {
    if (!may_merge<Image>(edit, level, node.count())) return;
    const K low = node.low(tile);
    tile.elect([&] { list(edit, level + 1, find_inner(edit.tree, level + 1, low)); });
  }

  LW_DEVICE void list(const Edit<Tree>& edit, u32 level, Handle parent) const {
    u32* claim = &edit.tree.note(parent)->claim;
    if (atomic::exchange<Order::relaxed>(claim, 1) != 0) return;
    const u32 place = take_ticket<Order::relaxed>(edit.steps().to_merge + level);
    place < room_of(level) ? void(lists_[start_of(level) + place] = parent)
                           : atomic::store<Order::relaxed>(claim, 0);
  }

  // The last steps before `Edit::finish`, after a barrier that follows the listing.
  LW_DEVICE void run(Grid grid, const Edit<Tree>& edit) const {
    while (true) {
      u32 level = 0, listed = 0, all = 0;
      LW_UNROLL
      for (u32 at = LW_TREE_LEVELS; at != 0; --at) {
        if (const u32 own = edit.steps().to_merge[at]) level = at, listed = own, all += own;
      }
      if (level == 0) return;
      // The step changes what was just read.
      grid.sync();
      if (all <= kGridBlockThreads / kTileLanes && !grid.narrow()) return;
      grid.once([&] { edit.steps().to_merge[level] = 0; });
      grid.each_tile(lesser(listed, room_of(level)), [&](Tile tile, u64 i) {
        merge_children(tile, edit, level, lists_[start_of(level) + i]);
      });
      grid.sync();
    }
  }

 private:
  static constexpr u32 kLeastRoom = 32;

  // Each level has half the room of the one below.
  LW_ANYWHERE u32 room_of(u32 level) const { return (room_ >> (level - 1)) + kLeastRoom; }
  LW_ANYWHERE u64 start_of(u32 level) const {
    return 2 * (u64{room_} - (room_ >> (level - 1))) + u64{kLeastRoom} * (level - 1);
  }

  LW_DEVICE void merge_children(Tile tile, const Edit<Tree>& edit, u32 level, Handle handle) const {
    const Tree& tree = edit.tree;
    Inner parent = Inner::template load<Load::settled>(tile, tree.inner(handle));
    const u32 children = parent.count();
    // Four bits for each child's count.
    Lanes<u32> counts{};
    parent.for_slots(tile, [&](Lane lane, u32 slot, K&, Handle& child) {
      if (slot < children)
        counts[lane] |= (level == 1 ? tree.leaf(child)->status() : tree.inner(child)->status()).count()
                        << slot % 4 * 4;
    });
    const auto count_of = [&](u32 slot) {
      return tile.shuffle(slot / 4, [&](Lane lane) { return counts[lane]; }) >> slot % 4 * 4 & 15;
    };

    const u32 most = level == 1 ? Leaf::kCapacity - 2 : kMaxEntries - 1;
    u32 absorbed = 0;
    LW_NO_UNROLL
    for (u32 first = 0, end; first < children; first = end) {
      u32 total = count_of(first);
      for (end = first + 1; end < children; ++end) {
        const u32 more = count_of(end);
        if (total != 0 && more != 0 && total + more > most) break;
        total += more;
      }
      if (end == first + 1) continue;
      if (level == 1 ? join_leaves(tile, edit, parent, first, end)
                     : join_inner(tile, edit, level, parent, first, end))
        absorbed |= (1u << end) - (2u << first);
    }
    tile.elect([&] {
      atomic::store<Order::relaxed>(&tree.note(handle)->claim, 0);
      if (level == 1 && absorbed != 0) edit.count_removed_leaves(count_bits(absorbed));
    });
    if (absorbed == 0) return;
    // Each turn costs a fence, so the lanes share them evenly.
    tile.each([&](Lane lane) {
      LW_NO_UNROLL
      for (u32 left = without_lowest_bits(absorbed, lane.rank); left != 0;
           left = without_lowest_bits(left, kTileLanes)) {
        const Handle child = tree.inner(handle)->value(lowest_bit(left));
        level == 1 ? edit.release_leaf(child) : release_inner(edit, child);
      }
    });
    parent.erase_entries(tile, absorbed);
    parent.store_private(tile, tree.inner(handle));
    consider(tile, edit, level, parent);
  }

  LW_DEVICE bool join_leaves(Tile tile, const Edit<Tree>& edit, const Inner& parent, u32 first,
                             u32 end) const {
    const auto locate = [&](u32 slot) { return edit.tree.leaf(parent.value(tile, slot)); };
    Leaf leaf = Leaf::template load<Load::settled>(tile, locate(first));
    const bool has_room = edit.preserve(tile, locate(first), leaf, [&] {
      const bool is_allowed =
          take_ticket<Order::relaxed>(&edit.steps().spare_copies_taken) < edit.request.spare_copies;
      return is_allowed ? edit.tree.allocator.allocate() : kNoHandle;
    });
    if (!has_room) return false;
    edit.cut_history(tile, leaf);
    if constexpr (Tree::kVersioned) leaf.store_private(tile, locate(first));
    append_siblings<Leaf>(tile, locate, leaf.count(), first, end);
    return true;
  }

  LW_DEVICE bool join_inner(Tile tile, const Edit<Tree>& edit, u32 level, const Inner& parent, u32 first,
                            u32 end) const {
    const auto locate = [&](u32 slot) { return edit.tree.inner(parent.value(tile, slot)); };
    append_siblings<Inner>(tile, locate, locate(first)->status().count(), first, end);
    const Handle joined = parent.value(tile, first);
    tile.elect([&] { list(edit, level - 1, joined); });
    return true;
  }

  static LW_DEVICE void release_inner(const Edit<Tree>& edit, Handle node) {
    const u32 nth = atomic::fetch_add<Order::relaxed>(&edit.shape().inner_nodes, kMax<u32>) - 1;
    edit.tree.set_nth_inner(nth, node);
    edit.tree.note(node)->level = 0;
  }

  u32 room_;
  Handle* lists_;
};

// For what concurrent erases leave, as those don't merge. Empty leaves count most, as a search for a
// neighbour walks through them one by one.
template <class Tree>
LW_DEVICE bool is_thin(const Tree& tree) {
  u64 len = 0;
  for (const lw_tree_stripe& stripe : tree.state()->len) len += stripe.count;
  const u64 leaves = tree.state()->shape.leaves;
  return leaves > 1 &&
         (3 * len < leaves * Tree::Leaf::kCapacity || tree.state()->shape.emptied > leaves / 64 + 8);
}

template <class Tree>
void merge_all(Queue queue, const void* parts, const lw_tree_edit* request, u32 only_if_thin) {
  const Edit<Tree> edit{tree_at<Tree>(parts), *request};
  // While a graph is being captured, the host has no bound on the leaves.
  const u64 parents = lesser<u64>(edit.tree.raw.most_leaves / 2, 1 << 23);
  const Merges<Tree> merges(queue, parents);
  run_in_grid<MergeAll, blocks_for<Tree>(3)>(queue, parents, [=] LW_LAMBDA(Grid grid) {
    const bool is_due = !only_if_thin || is_thin(edit.tree);
    if (is_due)
      for_each_parent_of_leaves(grid, edit.tree, [&](Handle parent) { merges.list(edit, 1, parent); });
    grid.sync();
    merges.run(grid, edit);
    if (is_due) grid.once([&] { edit.shape().emptied = 0; });
    edit.finish(grid);
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
