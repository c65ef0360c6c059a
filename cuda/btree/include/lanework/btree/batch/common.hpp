// What the host's batched calls have in common: typed views of their C arguments, and parallel loops over a
// tree's nodes.
#pragma once

#include <lanework/btree/detail/index.hpp>
#include <lanework/core/algorithms.hpp>
#include <lanework/core/key.hpp>
#include <lanework/tile/grid.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
const Tree& tree_at(const void* tree) {
  return *static_cast<const Tree*>(tree);
}

template <class Tree>
typename Tree::Moment moment_at(const void* moment) {
  return moment ? *static_cast<const typename Tree::Moment*>(moment) : Tree::Moment::present();
}

// How many blocks a kernel asks to fit on a multiprocessor, given that for narrow keys. Wide ones take about
// twice the registers.
template <class Tree>
constexpr u32 blocks_for(u32 if_narrow) {
  return WideWord<typename Tree::Key> ? (if_narrow + 1) / 2 : if_narrow;
}

template <AnyWord K>
LW_ANYWHERE K key_from(const lw_stored_key& stored) {
  if constexpr (WideWord<K>) {
    return {stored.words[0], stored.words[1]};
  } else {
    return static_cast<K>(stored.words[0]);
  }
}

template <AnyWord K>
LW_ANYWHERE lw_stored_key as_stored(K key) {
  if constexpr (WideWord<K>) {
    return {{key.low, key.high}};
  } else {
    return {{key, 0}};
  }
}

// A batch's columns, with their types.
template <class Tree>
struct Batch {
  using K = typename Tree::Key;

  explicit Batch(const lw_tree_batch& raw)
      : kinds(raw.kinds),
        keys(static_cast<const K*>(raw.keys)),
        ends(static_cast<const K*>(raw.ends)),
        values(static_cast<const typename Tree::Value*>(raw.values)),
        count(raw.count),
        order(raw.order) {}

  LW_DEVICE K key(u64 i) const { return order.encode(keys[i]); }
  LW_DEVICE K end(u64 i) const { return order.encode(ends[i]); }

  const u8* kinds;
  const K *keys, *ends;
  const typename Tree::Value* values;
  u64 count;
  KeyOrder<K> order;
};

// Two counts below 2^32 in one word, so that one scan or one atomic sums both.
LW_ANYWHERE u64 pack(u32 upper, u32 lower) { return u64{upper} << 32 | lower; }
LW_ANYWHERE u32 upper(u64 packed) { return static_cast<u32>(packed >> 32); }
LW_ANYWHERE u32 lower(u64 packed) { return static_cast<u32>(packed); }

// Divides rows evenly among the nodes, or *pieces*, that one node splits into.
struct Pieces {
  // A node that overflows is cut into pieces of at most `fill` rows.
  static LW_DEVICE u32 needed_for(u32 capacity, u32 fill, u64 rows) {
    return rows <= capacity ? 1 : static_cast<u32>(divide_up(rows, fill));
  }

  LW_DEVICE Pieces(u64 rows, u32 count)
      : each_(count == 1 ? rows : rows / count), spare_(rows - each_ * count) {}

  LW_DEVICE u64 first_row(u32 piece) const { return each_ * piece + lesser<u64>(piece, spare_); }
  LW_DEVICE u32 rows_in(u32 piece) const { return static_cast<u32>(each_) + (piece < spare_); }

 private:
  u64 each_, spare_;
};

// The length of the arrays of inner nodes and notes, for a budget of leaves.
LW_ANYWHERE u64 inner_nodes_for(u64 leaves) {
  return divide_up<u64>(leaves, LW_LEAST_FANOUT) + 2 * LW_TREE_LEVELS;
}

// Calls `f(node)` for each inner node of level 1, in no order.
template <class Tree, class F>
LW_DEVICE void for_each_parent_of_leaves(Grid grid, const Tree& tree, F f) {
  grid.each(inner_nodes_for(tree.state()->budget.leaves), [&](u64 node) {
    if (tree.note(static_cast<Handle>(node))->level == 1) f(static_cast<Handle>(node));
  });
}

// For a parallel loop over the leaves: the number of child slots in all inner nodes. `leaf_at` gives each
// live leaf for exactly one of them, and `kNoHandle` for the rest.
template <class Tree>
LW_DEVICE u64 leaf_places(const Tree& tree) {
  return inner_nodes_for(tree.state()->budget.leaves) * kNodeSlots;
}

template <class Tree>
LW_DEVICE Handle leaf_at(const Tree& tree, u64 place) {
  const Handle parent = static_cast<Handle>(place / kNodeSlots);
  const bool has_leaf =
      tree.note(parent)->level == 1 && place % kNodeSlots < tree.inner(parent)->status().count();
  return has_leaf ? tree.inner(parent)->value(place % kNodeSlots) : kNoHandle;
}

template <class Tree, class F>
LW_DEVICE void for_each_leaf(Grid grid, const Tree& tree, F f) {
  grid.each(leaf_places(tree), [&](u64 place) {
    if (const Handle leaf = leaf_at(tree, place); leaf != kNoHandle) f(leaf);
  });
}

// The most threads for a write's grid. One that filled the device would keep other streams' reads from
// starting.
template <class Tree>
u64 threads_beside_readers(const Tree& tree, u32 blocks_per_sm) {
  const u64 all = hardware().multiprocessors;
  return tree.history.has_readers() ? (all - divide_up<u64>(all, 32)) * blocks_per_sm * kGridBlockThreads
                                    : kMax<u64>;
}

}  // namespace lanework::inline LW_BACKEND::btree
