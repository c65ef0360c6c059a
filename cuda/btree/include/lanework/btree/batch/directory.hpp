// A directory is the list of a tree's leaves in key order: their low fences and handles. Bulk steps work on
// it as a flat array, and the exclusive phase builds the whole index from one.
#pragma once

#include <lanework/btree/detail/index.hpp>
#include <lanework/core/algorithms.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
using Directory = Pairs<typename Tree::Key, Handle>;

// Nearly full, as lookups go faster the more of the index fits in the L2 cache.
inline constexpr u32 kPackedFanout = kMaxEntries - 1;

// Where an index that is built whole keeps its nodes: after the leftmost of each level, the rest, level by
// level.
struct PackedLevel {
  u32 level;
  u32 nodes;
  u32 base;  // the handle of the level's second node
  u64 span;  // the leaves under each node

  static LW_ANYWHERE PackedLevel lowest(u32 leaves) {
    return {1, divide_up(leaves, kPackedFanout), LW_TREE_LEVELS, kPackedFanout};
  }
  LW_ANYWHERE PackedLevel above() const {
    return {level + 1, divide_up(nodes, kPackedFanout), base + nodes - 1, span * kPackedFanout};
  }
  LW_ANYWHERE Handle handle(u32 node) const { return node == 0 ? level - 1 : base + node - 1; }
};

inline bool is_packed(lw_tree_shape shape) { return shape.leaves == shape.packed_leaves; }

// The directory of a packed index, read in place.
template <class Tree>
struct PackedLeaves {
  Tree tree;
  u64 count;

  LW_DEVICE typename Tree::Key key(u64 i) const {
    return parent(i)->key(static_cast<u32>(i) % kPackedFanout);
  }
  LW_DEVICE Handle value(u64 i) const { return parent(i)->value(static_cast<u32>(i) % kPackedFanout); }
  LW_DEVICE auto* parent(u64 i) const {
    return tree.inner(PackedLevel::lowest(1).handle(static_cast<u32>(i) / kPackedFanout));
  }
};

template <class Tree>
lw_tree_shape read_shape(Queue queue, const Tree& tree) {
  return queue.read(&tree.state()->shape);
}

// The children of a level's nodes, in order.
template <class Tree>
Directory<Tree> list_children(Queue queue, Tree tree, const Handle* parents, u64 count) {
  const u64* offsets =
      offsets_of(queue, count, [=] LW_LAMBDA(u64 i) { return tree.inner(parents[i])->status().count(); });
  const u64 children = queue.read(offsets + count);
  auto* lows = queue.scratch<typename Tree::Key>(children);
  auto* handles = queue.scratch<Handle>(children);
  queue.for_each(count * kNodeSlots, [=] LW_LAMBDA(u64 i) {
    const u64 parent = i / kNodeSlots, out = offsets[parent] + i % kNodeSlots;
    if (out >= offsets[parent + 1]) return;
    lows[out] = tree.inner(parents[parent])->key(i % kNodeSlots);
    handles[out] = tree.inner(parents[parent])->value(i % kNodeSlots);
  });
  return {lows, handles, children};
}

// Reads only the index, so it may be called while leaves are being changed in bulk.
template <class Tree>
Directory<Tree> list_leaves(Queue queue, Tree tree, lw_tree_shape shape) {
  if (!is_packed(shape)) {
    Handle* root = queue.scratch<Handle>(1);
    queue.for_each(1, [=] LW_LAMBDA(u64) { *root = tree.state()->height - 1; });
    Directory<Tree> level{nullptr, root, 1};
    for (u32 above = queue.read(root) + 1; above > 0; --above)
      level = list_children(queue, tree, level.values, level.count);
    return level;
  }
  auto* lows = queue.scratch<typename Tree::Key>(shape.leaves);
  auto* handles = queue.scratch<Handle>(shape.leaves);
  const PackedLeaves<Tree> packed{tree, shape.leaves};
  queue.for_each(shape.leaves,
                 [=] LW_LAMBDA(u64 i) { lows[i] = packed.key(i), handles[i] = packed.value(i); });
  return {lows, handles, shape.leaves};
}

// Replaces the index. Every node follows from its position alone, so one launch builds all levels.
template <class Tree>
void build_index(Queue queue, Tree tree, Directory<Tree> directory) {
  using K = typename Tree::Key;
  const u32 leaves = static_cast<u32>(directory.count);
  u32 nodes = 0, height = 1;
  for (PackedLevel level = PackedLevel::lowest(leaves); level.level <= LW_TREE_LEVELS;
       level = level.above()) {
    nodes += level.nodes;
    height += level.nodes > 1;
  }
  for_each_tile(queue, nodes, [=] LW_LAMBDA(Tile tile, u64 i) {
    u32 node = static_cast<u32>(i), children = leaves;
    PackedLevel level = PackedLevel::lowest(leaves), below = level;
    for (; node >= level.nodes; level = level.above()) {
      node -= level.nodes;
      children = level.nodes;
      below = level;
    }
    const bool last = node + 1 == level.nodes;
    auto image = Tree::Inner::empty(tile, directory.keys[node * level.span],
                                    last ? kMax<K> : directory.keys[(node + 1) * level.span] - 1,
                                    last ? kNoHandle : level.handle(node + 1));
    const u32 first = node * kPackedFanout, count = lesser(children - first, kPackedFanout);
    const u64 child_span = level.level == 1 ? 1 : below.span;
    image.for_slots(tile, [&](Lane, u32 slot, K& low, Handle& child) {
      if (slot >= count) return;
      low = directory.keys[(first + slot) * child_span];
      child = level.level == 1 ? directory.values[first + slot] : below.handle(first + slot);
    });
    image.set_status(Status(0).with_count(count));
    image.store_private(tile, tree.inner(level.handle(node)));
    if (i != 0) return;
    tile.elect([&] {
      tree.state()->height = height;
      lw_tree_shape& shape = tree.state()->shape;
      shape.leaves = shape.packed_leaves = leaves;
      shape.inner_nodes = nodes;
    });
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
