// Inserts and erases that may run beside any other tile's calls. Each takes effect while it holds its leaf's
// lock. Memory is taken under that lock but before any change, and taking it never waits, so a write that finds
// no room unlocks and leaves the tree as it was.
#pragma once

#include <lanework/btree/detail/index.hpp>

namespace lanework::inline LW_BACKEND {

// What a write found.
template <class V>
struct Written {
  bool full;     // there was no room, and nothing changed
  bool existed;  // the key was there, with the value `previous`
  V previous;
};

namespace btree {

template <class Tree>
LW_DEVICE Handle take_leaf(Tile tile, const Tree& tree) {
  return tile.elect([&] {
    u32* leaves = &tree.state()->shape.leaves;
    const u32 budget = static_cast<u32>(tree.raw.leaf_budget);
    if (take_ticket_below(leaves, budget) == budget) return kNoHandle;
    const Handle handle = tree.allocator.allocate();
    if (handle == kNoHandle) count_together<Order::relaxed, -1>(leaves);
    return handle;
  });
}

// Unlocks a leaf that couldn't be written, and gives back the sibling that was taken for it.
template <class Tree>
LW_DEVICE Written<typename Tree::Value> refuse(Tile tile, const Tree& tree, const Sighting<typename Tree::Leaf>& leaf,
                                               Handle sibling) {
  leaf.abandon(tile);
  tile.elect([&] {
    if (sibling != kNoHandle) {
      tree.allocator.free(sibling);
      count_together<Order::relaxed, -1>(&tree.state()->shape.leaves);
    }
    count_together<Order::relaxed, 1>(at_address<u64>(tree.raw.refusals));
    // So that a caller that tries again may find room.
    if constexpr (Tree::kVersioned) {
      tree.reclaimer.advance();
      tree.reclaimer.tidy(tree.allocator);
    }
  });
  return {.full = true, .existed = false, .previous = 0};
}

enum class Change { upsert, erase };

template <Change C, class Tree>
LW_DEVICE Written<typename Tree::Value> write(Tile tile, const Tree& tree, typename Tree::Key key,
                                              typename Tree::Value value) {
  auto leaf = seek_leaf<Intent::lock>(tile, tree, key);
  const Place place = leaf.image.search(tile, key);
  const Written<typename Tree::Value> written{false, place.found, place.found ? leaf.image.value(tile, place.slot) : 0};
  if (C == Change::erase && !place.found) {
    leaf.abandon(tile);
    return written;
  }

  const bool splits = C == Change::upsert && !place.found && leaf.image.is_full();
  const Handle sibling = splits ? take_leaf(tile, tree) : kNoHandle;
  if (splits && sibling == kNoHandle) return refuse(tile, tree, leaf, sibling);
  Handle to_retire = kNoHandle;
  if constexpr (Tree::kVersioned) {
    if (!tree.history.preserve(tile, tree, leaf.image, to_retire)) return refuse(tile, tree, leaf, sibling);
  }

  typename Tree::Key separator = 0;
  if constexpr (C == Change::erase) {
    leaf.image.erase(tile, place.slot);
  } else if (place.found) {
    leaf.image.replace(tile, place.slot, value);
  } else if (splits) {
    separator = split_and_insert(tile, leaf.image, sibling, tree.leaf(sibling), place.slot, key, value);
  } else {
    leaf.image.insert(tile, place.slot, key, value);
  }
  // `preserve` ran a fence after the lock, but a sibling needs one after its own stores.
  if (!Tree::kVersioned || splits) tile.each([](Lane) { atomic::fence_release(); });
  leaf.commit_after_fence(tile);

  tile.elect([&] {
    if (C == Change::erase || !place.found) count_together<Order::relaxed, C == Change::erase ? -1 : 1>(tree.len_stripe());
    if (C == Change::erase && leaf.image.count() == 0) count_together<Order::relaxed, 1>(&tree.state()->shape.emptied);
    if (to_retire != kNoHandle) {
      tree.reclaimer.retire(tree.allocator, to_retire);
      tree.reclaimer.tidy(tree.allocator);
    }
  });
  if (splits) post_leaf(tile, tree, separator, sibling);
  return written;
}

}  // namespace btree
}  // namespace lanework::inline LW_BACKEND
