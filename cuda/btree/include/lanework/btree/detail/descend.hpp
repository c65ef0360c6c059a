// Searches from the root while no writer changes the inner nodes, so with plain loads and no validation. Some
// are by a tile and some by one thread. <lanework/btree/detail/index.hpp> has the searches that run beside
// writers.
#pragma once

#include <lanework/btree/detail/probe.hpp>
#include <lanework/btree/detail/tree.hpp>

namespace lanework::inline LW_BACKEND::btree {

// Unused slots hold the greatest key, so that key is routed as its predecessor, and then moves right.
template <class K>
LW_DEVICE K routing_key(K key) {
  return lesser(key, K(kMax<K>) - 1);
}

// For the read phase: the leaves for `N` keys, or their left neighbours, with all `N` searches in flight. It
// also gives those leaves' parents.
template <u32 N, class Tree, TileLike T>
LW_DEVICE void descend(T tile, const Tree& tree, const typename Tree::Key (&keys)[N], Handle (&handles)[N],
                       Handle (&parents)[N]) {
  u32 level = tree.state()->height;
  LW_UNROLL
  for (u32 i = 0; i < N; ++i) parents[i] = handles[i] = level - 1;
  if constexpr (N > 1) {
    // L1 delivers nodes no faster than they are searched, so the keys share loads until their paths part.
    LW_NO_UNROLL
    for (bool have_parted = false; level > 0 && !tile.any_in_step(have_parted); --level) {
      const auto node = Tree::Inner::template fetch<Load::settled>(tile, tree.inner(handles[0]));
      LW_UNROLL
      for (u32 i = 0; i < N; ++i) {
        parents[i] = handles[i];
        handles[i] = node.value_at_or_before(tile, routing_key(keys[i]));
        have_parted |= handles[i] != handles[0];
      }
    }
  }
  LW_NO_UNROLL
  for (; level > 0; --level) {
    typename Tree::Inner nodes[N];
    LW_UNROLL
    for (u32 i = 0; i < N; ++i)
      nodes[i] = Tree::Inner::template fetch<Load::settled>(tile, tree.inner(handles[i]));
    LW_UNROLL
    for (u32 i = 0; i < N; ++i)
      parents[i] = handles[i], handles[i] = nodes[i].value_at_or_before(tile, routing_key(keys[i]));
  }
}

template <u32 N, class Tree, TileLike T>
LW_DEVICE void descend(T tile, const Tree& tree, const typename Tree::Key (&keys)[N], Handle (&handles)[N]) {
  Handle parents[N];
  descend(tile, tree, keys, handles, parents);
}

template <class Tree, TileLike T>
LW_DEVICE Handle descend(T tile, const Tree& tree, typename Tree::Key key) {
  Handle handle[1];
  descend<1>(tile, tree, {key}, handle);
  return handle[0];
}

// The slot of the child that covers a key.
template <class Inner, TileLike T>
LW_DEVICE u32 child_slot(T tile, const Inner& node, typename Inner::Key key) {
  const Place place = node.search(tile, key);
  return place.slot - !place.found;
}

// The same, for one thread. It stays in bounds on a torn node.
template <AnyWord K>
LW_DEVICE u32 child_slot(Node<K, Handle>* node, K key, Probe<K>& probe) {
  if (key == kMax<K>) return node->status().count() - 1;
  if constexpr (!LW_CUDA || WideWord<K>) {
    const Place place = bisect<kMaxEntries>(node, probe);
    return greater(place.slot + place.found, 1) - 1;
  } else {
    return greater(node->template count_keys<kMaxEntries>([&](K low) { return low <= key; }), 1) - 1;
  }
}

// The child that covers a key, and its fence. The handles come with the keys, which saves a trip to memory.
template <AnyWord K>
LW_DEVICE Handle child_for(Node<K, Handle>* node, K key, Probe<K>& probe, K& low) {
  if (!LW_CUDA || WideWord<K> || key == kMax<K>) {
    const u32 slot = child_slot(node, key, probe);
    return low = node->key(slot), node->value(slot);
  }
  Handle child = kNoHandle;
  LW_UNROLL
  for (u32 first = 0; first < kMaxEntries; first += 4) {
    const Quad<K> keys = node->keys[first / 4];
    const Quad<Handle> children = atomic::load_quad<Load::settled>(node->values + first / 4);
    LW_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      if (first + i == 0 || (first + i < kMaxEntries && keys.at[i] <= key))
        low = keys.at[i], child = children.at[i];
    }
  }
  return child;
}

// Where a key belongs.
struct Route {
  Handle parent, leaf;
};

// One thread's search, while the levels above `level` don't change: exactly its node for a key.
template <class Tree, class K = typename Tree::Key>
LW_DEVICE Handle find_inner(const Tree& tree, u32 level, Exactly<K> key, Probe<K>& probe) {
  u32 at = greater(tree.state()->height, level);
  Handle handle = at - 1;
  LW_NO_UNROLL
  for (K low; at > level; --at) handle = child_for(tree.inner(handle), key, probe, low);
  return handle;
}

template <class Tree>
LW_DEVICE Handle find_inner(const Tree& tree, u32 level, typename Tree::Key key) {
  Probe probe(key);
  return find_inner(tree, level, key, probe);
}

// Likewise for a leaf. Sets `low` to its fence.
template <class Tree>
LW_DEVICE Route find_route(const Tree& tree, typename Tree::Key key, typename Tree::Key& low) {
  Probe probe(key);
  const Handle parent = find_inner(tree, 1, key, probe);
  return {parent, child_for(tree.inner(parent), key, probe, low)};
}

// Likewise for each lane's key. A tile reads a node with a third as many loads as one thread.
template <class Tree>
LW_DEVICE Lanes<Route> find_routes(LockstepTile tile, const Tree& tree,
                                   const Lanes<typename Tree::Key>& wanted) {
  using K = typename Tree::Key;
  K keys[kTileLanes];
  Handle leaves[kTileLanes], parents[kTileLanes];
  LW_UNROLL
  for (u32 i = 0; i < kTileLanes; ++i) keys[i] = tile.shuffle(i, [&](Lane lane) { return wanted[lane]; });
  descend(tile, tree, keys, leaves, parents);
  return tile.map([&](Lane lane) {
    Route route{};
    LW_UNROLL
    for (u32 i = 0; i < kTileLanes; ++i) {
      if (i == lane.rank) route = {parents[i], leaves[i]};
    }
    K low;
    return wanted[lane] == kMax<K> ? find_route(tree, K(kMax<K>), low) : route;
  });
}

// Where a key is in its leaf, or would go.
struct LeafSlot {
  Handle leaf;
  u32 slot;
  bool found;
};

// Likewise for a key's own slot, while nobody writes.
template <class Tree>
LW_DEVICE LeafSlot find_leaf_slot(const Tree& tree, typename Tree::Key key) {
  Probe probe(key);
  typename Tree::Key low;
  const Handle handle = child_for(tree.inner(find_inner(tree, 1, key, probe)), key, probe, low);
  auto* leaf = tree.leaf(handle);
  if (key == kMax<typename Tree::Key>) {
    // Unused slots hold that key too.
    const u32 count = leaf->status().count();
    return {handle, count - 1, count != 0 && leaf->key(count - 1) == key};
  }
  const Place place = bisect<Tree::Leaf::kCapacity>(leaf, probe);
  return {handle, place.slot, place.found};
}

}  // namespace lanework::inline LW_BACKEND::btree
