// Searches that run beside writers, and the posting of a split to the parent level.
//
// Inner nodes are only hints. They are read through the L1 cache with no validation, so they may be stale or
// torn. A wrong hint can't pass for a right one, because:
// 1. Each child or `next` slot is read atomically, and only ever holds `kNoHandle` or a node of this tree,
//    of the right level, that was complete before its handle was stored.
// 2. That node stays in the tree for the whole phase. So a hint never reaches a freed block, an old
//    version or another tree's leaf, and needs no pin.
// 3. Inner nodes lie in an array of their own, whose slots are not reused within a phase, so no cache holds
//    something else's bytes for one.
// 4. The node at which a search ends is read under its status word, and is accepted only if its own fences
//    contain the key. Exactly one node of a level does.
#pragma once

#include <lanework/btree/detail/descend.hpp>

namespace lanework::inline LW_BACKEND::btree {

// A guess at the node of `level` for a key, or `kNoHandle` if an inner node was torn.
template <class Tree>
LW_DEVICE Handle guess_node(typename Tree::Tile tile, const Tree& tree, u32 level, typename Tree::Key key) {
  u32 at = greater(tile.elect([&] { return atomic::load_hint(&tree.state()->height); }), level);
  Handle handle = at - 1;
  while (at > level && handle != kNoHandle) {
    const auto node = Tree::Inner::template fetch<Load::hint>(tile, tree.inner(handle));
    handle = node.value_at_or_before(tile, routing_key(key));
    if (key > node.high(tile)) {
      handle = node.next(tile);
    } else {
      --at;
    }
  }
  return handle;
}

// For a snapshot's read beside a bulk write: some live leaf, which is the key's unless its path is being
// split, or `kNoHandle`. It follows no side link, as a bulk write may store one before its target.
template <class Tree>
LW_DEVICE Handle guess_leaf(typename Tree::Tile tile, const Tree& tree, typename Tree::Key key) {
  u32 level = tile.elect([&] { return atomic::load_hint(&tree.state()->height); });
  Handle handle = level - 1;
  LW_NO_UNROLL
  for (; level > 0 && handle != kNoHandle; --level) {
    const auto node = Tree::Inner::template load<Load::hint>(tile, tree.inner(handle));
    handle = key == kMax<typename Tree::Key> ? node.value(tile, node.count() - 1)
                                             : node.value_at_or_before(tile, key);
  }
  return handle;
}

// Calls `attempt(read, handle)` on optimistic reads of the unlocked node of `level` that seems to cover a
// key, until it returns true, which it may only do once it has validated or locked the node. `guess` may be
// `kNoHandle`.
template <class Image, class Tree, class Locate, class Attempt>
LW_DEVICE void seek(typename Tree::Tile tile, const Tree& tree, u32 level, typename Tree::Key key,
                    Handle guess, Locate locate, Attempt attempt) {
  retry([&] {
    Handle handle = guess != kNoHandle ? guess : guess_node(tile, tree, level, key);
    // A busy node may have split many times by the end of a pause, so later tries start from the top.
    guess = kNoHandle;
    while (handle != kNoHandle) {
      const Status seen = acquire_status(tile, locate(handle));
      if (seen.is_locked()) return false;
      OptimisticRead<Image> node(tile, locate(handle), seen);
      if (key <= node.image.high(tile)) return key >= node.image.low(tile) && attempt(node, handle);
      handle = node.image.next(tile);
      // Orders the next node's contents after its handle.
      tile.in_each_thread([] { atomic::fence_acquire(); });
    }
    // Drops the torn hint from the cache.
    tile.in_each_thread([] { atomic::fence_acquire(); });
    return false;
  });
}

template <class Tree, class Attempt>
LW_DEVICE void seek_leaf(typename Tree::Tile tile, const Tree& tree, typename Tree::Key key, Handle guess,
                         Attempt attempt) {
  seek<typename Tree::Leaf>(
      tile, tree, 0, key, guess, [&](Handle handle) { return tree.leaf(handle); }, attempt);
}

// Adds an entry to a full, locked node by moving its upper half to `spare`. Returns the new node's low fence.
template <class Image, TileLike T>
LW_DEVICE typename Image::Key split_and_insert(T tile, Image& node, Handle sibling,
                                               typename Image::Stored* spare, u32 slot,
                                               typename Image::Key key, typename Image::Value value) {
  Image upper = node.split(tile, sibling);
  if (slot <= Image::kHalf) {
    node.insert(tile, slot, key, value);
  } else {
    upper.insert(tile, slot - Image::kHalf, key, value);
  }
  upper.store_private(tile, spare);
  return upper.low(tile);
}

// Enters a new leaf, if there is one, in the index. One lock is held at a time, and the leaf budget leaves
// room for every split.
template <class Tree>
LW_DEVICE void post_leaf(typename Tree::Tile tile, const Tree& tree, typename Tree::Key low, Handle child) {
  using Inner = typename Tree::Inner;
  const auto locate = [&](Handle handle) { return tree.inner(handle); };
  for (u32 level = 1; child != kNoHandle; ++level) {
    seek<Inner>(tile, tree, level, low, kNoHandle, locate, [&](OptimisticRead<Inner>& parent, Handle handle) {
      if (!parent.try_lock(tile)) return false;
      const u32 slot = parent.image.search(tile, low).slot;
      const bool is_new_root = handle == level - 1 && parent.image.count() == 1;
      if (parent.image.is_full()) {
        const Handle sibling = tile.elect([&] {
          const Handle taken = tree.nth_inner(take_ticket<Order::relaxed>(&tree.state()->shape.inner_nodes));
          tree.note(taken)->level = level;
          return taken;
        });
        low = split_and_insert(tile, parent.image, sibling, tree.inner(sibling), slot, low, child);
        child = sibling;
      } else {
        parent.image.insert(tile, slot, low, child);
        child = kNoHandle;
      }
      parent.commit(tile);
      if (is_new_root) tile.elect([&] { atomic::fetch_max<Order::relaxed>(&tree.state()->height, level); });
      return true;
    });
  }
}

}  // namespace lanework::inline LW_BACKEND::btree
