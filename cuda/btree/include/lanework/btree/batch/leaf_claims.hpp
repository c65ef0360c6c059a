// Groups a batch by leaf with no sort. Each key finds its leaf, and joins a list whose head is the leaf's
// link word. The first to come owns the leaf. A leaf that draws more than a few keys is *crowded*, and only
// such keys are sorted.
#pragma once

#include <lanework/btree/batch/edit.hpp>
#include <lanework/btree/batch/sorted_batch.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct FindRoutes;

template <class Tree>
void launch_find_routes(Queue queue, Tree tree, Batch<Tree> batch, Route* routes) {
  queue.for_each<FindRoutes>(
      batch.count,
      [=] LW_LAMBDA(u64 i) {
        typename Tree::Key low;
        routes[i] = find_route(tree, batch.key(i), low);
      },
      1 << 10);
}

template <class Tree>
class LeafClaims {
  using K = typename Tree::Key;

 public:
  // So few that one split makes room for them all.
  static constexpr u32 kMostKeys = Tree::Leaf::kHalf;
  // The longest batch whose positions fit in a link word.
  static constexpr u32 kLongestBatch = 1 << 22;

  LeafClaims(Queue queue, u64 count)
      : routes_(queue.scratch<Route>(count)), earlier_(queue.scratch<u32>(count)) {}

  // Before the grid. A search for a wide key is a long chain of loads, and a writing grid has too few threads
  // to hide it.
  void find_routes_ahead([[maybe_unused]] Queue queue, [[maybe_unused]] Tree tree,
                         [[maybe_unused]] Batch<Tree> batch) const {
    if constexpr (WideWord<K>) launch_find_routes(queue, tree, batch, routes_);
  }

  // It ends with a barrier.
  LW_DEVICE void claim(Grid grid, const Edit<Tree>& edit, const Batch<Tree>& batch) const {
    const auto join_list = [&](u64 i, Handle leaf) { earlier_[i] = join(edit, leaf, static_cast<u32>(i)); };
    if constexpr (WideWord<K>) {
      grid.each(batch.count, [&](u64 i) { join_list(i, routes_[i].leaf); }, 1 << 10);
    } else {
      grid.each_tile_in_lockstep(divide_up(batch.count, kTileLanes), [&](LockstepTile tile, u64 number) {
        const auto position = [&](Lane lane) { return number * kTileLanes + lane.rank; };
        const auto keys =
            tile.map([&](Lane lane) { return batch.key(lesser(position(lane), batch.count - 1)); });
        const auto routes = find_routes(tile, edit.tree, keys);
        tile.update([&](Lane lane) {
          if (position(lane) >= batch.count) return;
          routes_[position(lane)] = routes[lane];
          join_list(position(lane), routes[lane].leaf);
        });
      });
    }
    grid.sync();
  }

  // Lists the keys of crowded leaves with their positions, and returns their number. It ends with a barrier.
  LW_DEVICE u32 list_crowded(Grid grid, const Edit<Tree>& edit, const Batch<Tree>& batch,
                             TaggedColumns<K> out) const {
    grid.each(batch.count, [&](u64 i) {
      if (*edit.tree.allocator.link(routes_[i].leaf) != kCrowded) return;
      earlier_[i] = kCrowded;
      out.put(take_ticket<Order::relaxed>(&edit.steps().crowded_keys), {batch.key(i), static_cast<u32>(i)});
    });
    grid.sync();
    grid.each(batch.count, [&](u64 i) {
      if (earlier_[i] == kCrowded)
        atomic::store<Order::relaxed>(edit.tree.allocator.link(routes_[i].leaf), 0);
    });
    return edit.steps().crowded_keys;
  }

  struct Claim {
    Route route;
    u32 latest;  // the head of its list: a position, counting from 1
  };

  // The leaf, if key `i` owns one. If it `ends` the claim, this can't be asked again.
  LW_DEVICE Found<Claim> owned_by(const Tree& tree, u32 i, bool ends) const {
    const Route route = routes_[i];
    if (earlier_[i] != 0) return {};
    u32* link = tree.allocator.link(route.leaf);
    return {true, {route, (ends ? atomic::exchange<Order::relaxed>(link, 0) : *link) % kOneKey}};
  }

  // The key that follows one in its list, or 0.
  LW_DEVICE u32 after(u32 member) const { return earlier_[member - 1]; }

 private:
  // A link word has the number of keys above the position of the latest, which counts from 1.
  static constexpr u32 kOneKey = 2 * kLongestBatch, kCrowded = kMax<u32>;

  // Returns the key that came before.
  static LW_DEVICE u32 join(const Edit<Tree>& edit, Handle leaf, u32 position) {
    u32* link = edit.tree.allocator.link(leaf);
    for (u32 list = 0; list != kCrowded;) {
      const bool is_full = list / kOneKey == kMostKeys;
      const u32 joined = is_full ? kCrowded : list - list % kOneKey + kOneKey + position + 1;
      const u32 seen = atomic::compare_and_swap<Order::relaxed>(link, list, joined);
      if (seen == list && !is_full) return list % kOneKey;
      if (seen == list) atomic::store<Order::relaxed>(&edit.steps().has_crowded_leaf, 1);
      list = seen == list ? kCrowded : seen;
    }
    return kCrowded;
  }

  Route* routes_;
  u32* earlier_;
};

}  // namespace lanework::inline LW_BACKEND::btree
