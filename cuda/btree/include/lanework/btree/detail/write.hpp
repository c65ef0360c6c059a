// Inserts and erases that may run beside any other tile's calls. Each takes effect while it holds its leaf's
// lock. Memory is taken under that lock but before any change, and taking it never waits, so a write that
// finds no room unlocks and leaves the tree as it was.
#pragma once

#include <lanework/btree/detail/index.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
LW_DEVICE Handle take_leaf(typename Tree::Tile tile, const Tree& tree) {
  return tile.elect([&] {
    u32* leaves = &tree.state()->shape.leaves;
    const u32 budget = tree.leaf_budget();
    if (take_ticket_below(leaves, budget) == budget) return kNoHandle;
    const Handle handle = tree.allocator.allocate();
    if (handle == kNoHandle) count_together<Order::relaxed, -1>(leaves);
    if (handle != kNoHandle) atomic::store<Order::relaxed>(tree.allocator.link(handle), 0);
    return handle;
  });
}

enum class Change { upsert, insert_if_absent, erase };

// A write's result, and the work that it defers until its leaf is unlocked.
template <class Tree>
struct AfterUnlock {
  Written<typename Tree::Value> written;
  bool emptied;
  Handle to_retire;
  Handle sibling;  // to post or, if the write was refused, to give back
  typename Tree::Key separator;
};

// Makes a change to a locked leaf, and unlocks it.
template <Change C, class Tree>
LW_DEVICE AfterUnlock<Tree> change_leaf(typename Tree::Tile tile, const Tree& tree,
                                        OptimisticRead<typename Tree::Leaf>& leaf, typename Tree::Key key,
                                        typename Tree::Value value) {
  const Place place = leaf.image.search(tile, key);
  const auto previous = leaf.image.value(tile, place.slot);
  AfterUnlock<Tree> after{{false, place.found, place.found ? previous : 0}, false, kNoHandle, kNoHandle, 0};
  const bool splits = C != Change::erase && !place.found && leaf.image.is_full();
  const bool changes = C == Change::upsert || place.found == (C == Change::erase);
  if (splits) after.sibling = take_leaf(tile, tree);
  bool has_room = !splits || after.sibling != kNoHandle;
  if constexpr (Tree::kVersioned) {
    if (changes && has_room)
      has_room = tree.history.preserve(tile, tree, leaf.node(), leaf.image, after.to_retire);
  }
  if (!has_room) after.written = {true, false, 0};
  if (!changes || !has_room) {
    leaf.abandon(tile);
    return after;
  }

  if constexpr (C == Change::erase) {
    leaf.image.erase(tile, place.slot);
    after.emptied = leaf.image.count() == 0;
  } else if (place.found) {
    leaf.image.replace(tile, place.slot, value);
  } else if (splits) {
    after.separator =
        split_and_insert(tile, leaf.image, after.sibling, tree.leaf(after.sibling), place.slot, key, value);
  } else {
    leaf.image.insert(tile, place.slot, key, value);
  }
  // `preserve` ran a fence after the lock, but a sibling needs one after its own stores.
  if (!Tree::kVersioned || splits) tile.in_each_thread([] { atomic::fence_release(); });
  leaf.commit_after_fence(tile);
  return after;
}

// One thread's bookkeeping for a write.
template <Change C, class Tree>
LW_DEVICE void account(const Tree& tree, const AfterUnlock<Tree>& after) {
  if (after.written.full) {
    count_together<Order::relaxed, 1>(at_address<u64>(tree.raw.refusals));
    if (after.sibling != kNoHandle) {
      tree.allocator.free(after.sibling);
      count_together<Order::relaxed, -1>(&tree.state()->shape.leaves);
    }
  } else if (after.written.existed == (C == Change::erase)) {
    count_together<Order::relaxed, C == Change::erase ? -1 : 1>(tree.len_stripe());
    if (after.emptied) count_together<Order::relaxed, 1>(&tree.state()->shape.emptied);
  }
  if constexpr (Tree::kVersioned) {
    if (after.to_retire != kNoHandle) tree.reclaimer.retire(tree.allocator, after.to_retire);
    // A refused write helps too, so that a caller that tries again may find room.
    if (after.written.full) tree.reclaimer.advance();
    if (after.written.full || after.to_retire != kNoHandle) tree.reclaimer.tidy(tree.allocator);
  }
}

template <Change C, class Tree>
LW_DEVICE Written<typename Tree::Value> write(typename Tree::Tile tile, const Tree& tree,
                                              typename Tree::Key key, typename Tree::Value value) {
  AfterUnlock<Tree> after{};
  seek_leaf(tile, tree, key, kNoHandle, [&](OptimisticRead<typename Tree::Leaf>& leaf, Handle) {
    if (!leaf.try_lock(tile)) return false;
    after = change_leaf<C>(tile, tree, leaf, key, value);
    // Searches walk sideways until this is done, so it mustn't wait for other tiles of the warp.
    if (C != Change::erase && !after.written.full) post_leaf(tile, tree, after.separator, after.sibling);
    return true;
  });
  tile.elect([&] { account<C>(tree, after); });
  return after.written;
}

}  // namespace lanework::inline LW_BACKEND::btree
