// The first step of a sorted batch of inserts that is sparse, and sure of its room. Most of the leaves that
// it touches are *roomy*: they have slots free for their keys. Those are filled first, so that no warp waits
// for a few threads' splits. The others are *cramped*, and are listed for the next step.
//
// For leaves of 128 bytes, this step is a kernel of its own, which needs few registers and no barrier. Wider
// ones go faster in the grid that can split them.
#pragma once

#include <lanework/btree/batch/edit.hpp>
#include <lanework/btree/batch/sorted_batch.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct FillRoomyLeaves;

// A leaf that may have to split, and the first of its keys.
struct CrampedLeaf {
  Route route;
  u32 first_key;
};

// Which of a batch's leaves a step writes.
struct LeafChoice {
  enum { all, roomy, cramped } kind = all;
  // A step that writes the roomy leaves lists the others here, and `steps().cramped_leaves` counts them. It
  // has room for every leaf that the batch can touch.
  CrampedLeaf* list = nullptr;

  template <class Tree>
  LW_DEVICE void add_cramped(const Edit<Tree>& edit, Route route, u32 first_key) const {
    list[take_ticket<Order::relaxed>(&edit.steps().cramped_leaves)] = {route, first_key};
  }
};

// Returns false, with nothing changed, if the leaf might overflow. Otherwise it adds to `added`.
template <class Tree>
LW_DEVICE bool fill_leaf(Tile tile, const Edit<Tree>& edit, const SortedBatch<Tree>& sorted, Handle handle,
                         u32 first_key, int& added) {
  using Leaf = typename Tree::Leaf;
  auto* stored = edit.tree.leaf(handle);
  Leaf leaf = Leaf::template load<Load::settled>(tile, stored);
  const auto high = leaf.high(tile);
  const auto is_own = [&](u64 i) { return i < sorted.count && sorted.key(static_cast<u32>(i)) <= high; };
  if (is_own(u64{first_key} + Leaf::kCapacity - leaf.count())) return false;
  edit.preserve(tile, stored, leaf);
  u32 first_changed = kNodeSlots;
  LW_NO_UNROLL
  for (u32 i = first_key; is_own(i); ++i) {
    const auto key = sorted.key(i);
    const auto value = sorted.value(i);
    const Place place = leaf.search(tile, key);
    first_changed = lesser(first_changed, place.slot);
    if (place.found) {
      leaf.replace(tile, place.slot, value);
    } else {
      leaf.insert(tile, place.slot, key, value), ++added;
    }
  }
  leaf.store_changes(tile, stored, first_changed, leaf.count());
  return true;
}

template <class Tree>
void fill_roomy_leaves(Queue queue, Edit<Tree> edit, Batch<Tree> batch, lw_sorted_batch presorted,
                       LeafChoice choice) {
  for_each_tile_in_lockstep<FillRoomyLeaves, 10>(
      queue, divide_up(batch.count, kTileLanes), [=] LW_LAMBDA(LockstepTile tile, u64 number) {
        const auto sorted = SortedBatch<Tree>::of(presorted, batch);
        const u64 first = number * kTileLanes;
        // Each lane finds one key's leaf, and keeps it if that is the leaf's first key.
        auto routes = tile.map([&](Lane lane) -> Route {
          if (first + lane.rank >= sorted.count) return {kNoHandle, kNoHandle};
          const auto [is_first, route] =
              sorted.route_if_first(edit.tree, static_cast<u32>(first + lane.rank));
          if (!is_first) return {kNoHandle, kNoHandle};
          atomic::prefetch(edit.tree.leaf(route.leaf)->keys),
              atomic::prefetch(edit.tree.leaf(route.leaf)->values);
          return route;
        });
        int added = 0;
        LW_NO_UNROLL
        for (u32 turn = 0; turn < kTileLanes; ++turn) {
          const Handle leaf = tile.shuffle(turn, [&](Lane lane) { return routes[lane].leaf; });
          const bool is_filled = leaf != kNoHandle && fill_leaf(tile.alone(), edit, sorted, leaf,
                                                                static_cast<u32>(first + turn), added);
          tile.update([&](Lane lane) {
            if (is_filled && lane.rank == turn) routes[lane].leaf = kNoHandle;
          });
        }
        tile.each([&](Lane lane) {
          if (routes[lane].leaf != kNoHandle)
            choice.add_cramped(edit, routes[lane], static_cast<u32>(first + lane.rank));
        });
        tile.elect([&] { edit.count_few_pairs(added); });
      });
}

}  // namespace lanework::inline LW_BACKEND::btree
