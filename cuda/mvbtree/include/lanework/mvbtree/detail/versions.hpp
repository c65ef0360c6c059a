// Where a versioned leaf keeps its stamp and its links, and how a chain of old versions is searched.
//
// With many snapshots held, a chain is long. So an old version may also have a *jump* to one much further
// back, as in Myers's applicative random-access stack (1983): if the two jumps that follow it are equally
// long, its own spans both. A search then takes logarithmic time. A jump's target is in the block's link
// word, and never dangles.
//
// In place of a count of changes, an old version's status word has its jump's *rank*, which is the logarithm
// of its length, and its own *lifetime*, the ticks for which it was live. A search that lands on a version
// that was live at its snapshot can stop there, and needn't look at the newer ones that it has jumped.
#pragma once

#include <lanework/btree/detail/tree.hpp>

namespace lanework::inline LW_BACKEND::btree::versions {

// The two spare key slots hold the links. The stamp is the 8 bytes from the first spare value slot on.
inline constexpr u32 kRecentSlot = 12, kKeptSlot = 13, kStampSlot = 12;

template <class K, class V>
LW_DEVICE u64 stamp(Node<K, V>* leaf) {
  return sizeof(V) == 8 ? leaf->value(kStampSlot)
                        : u64{leaf->value(kStampSlot + 1)} << 32 | leaf->value(kStampSlot);
}

template <TileLike T, class Leaf>
LW_DEVICE u64 stamp(T tile, const Leaf& leaf) {
  const u64 first = leaf.value(tile, kStampSlot);
  return sizeof(typename Leaf::Value) == 8 ? first : u64{leaf.value(tile, kStampSlot + 1)} << 32 | first;
}

template <TileLike T, class Leaf>
LW_DEVICE void set_stamp(T tile, Leaf& leaf, u64 stamp) {
  using V = typename Leaf::Value;
  leaf.template set_value<kStampSlot>(tile, static_cast<V>(stamp));
  leaf.template set_value<kStampSlot + 1>(tile, sizeof(V) == 8 ? 0 : static_cast<V>(stamp >> 32));
}

// For atomic accesses.
template <class K, class V>
LW_DEVICE u64* stamp_word(Node<K, V>* leaf) {
  return reinterpret_cast<u64*>(&leaf->value(kStampSlot));
}

template <class K, class V>
LW_DEVICE auto* kept_word(Node<K, V>* leaf) {
  return &low_word(leaf->key(kKeptSlot));
}

template <class K, class V>
LW_DEVICE Handle kept_link(Node<K, V>* leaf) {
  return static_cast<Handle>(*kept_word(leaf));
}

template <TileLike T, class Leaf>
LW_DEVICE Handle link_in(T tile, const Leaf& leaf, u32 slot) {
  auto held = leaf.key(tile, slot);
  return static_cast<Handle>(low_word(held));
}

// The version before a leaf's, if any snapshot from `oldest` on keeps it.
template <class K, class V>
LW_DEVICE Handle kept_before(Node<K, V>* leaf, u64 oldest) {
  return oldest < stamp(leaf) ? kept_link(leaf) : kNoHandle;
}

// One of rank 0 goes to the version before.
struct Jump {
  u32 rank;
  Handle target;
};

inline constexpr u32 kRankShift = 5, kMostRank = 31, kLifetimeShift = 10;

// Of rank 0. A lifetime that doesn't fit is cut short, which only makes searches longer.
LW_DEVICE Status old_status(u32 count, u64 lifetime) {
  const u64 fitting = lesser<u64>(lifetime, kMax<u32> >> kLifetimeShift);
  return Status(static_cast<u32>(fitting) << kLifetimeShift).with_count(count);
}

template <class Tree>
LW_DEVICE Jump jump_from(const Tree& tree, Handle version, u64 oldest) {
  const u32 rank = tree.leaf(version)->status().bits() >> kRankShift & kMostRank;
  return {rank, rank == 0 ? kept_before(tree.leaf(version), oldest) : *tree.allocator.link(version) - 1};
}

template <class Tree>
LW_DEVICE void set_target(const Tree& tree, Handle version, Handle target) {
  *tree.allocator.link(version) = target + 1;
}

// For a new version, of rank 0, that nobody else reads yet.
template <class Tree>
LW_OUT_OF_LINE void add_jump(const Tree& tree, Handle version, u64 oldest) {
  auto* own = tree.leaf(version);
  if (kept_link(own) == kNoHandle) return;
  const Jump first = jump_from(tree, kept_link(own), oldest);
  if (first.target == kNoHandle) return;
  const Jump second = jump_from(tree, first.target, oldest);
  // Freeing versions shortens jumps, so ranks needn't be equal.
  if (first.rank < second.rank || second.target == kNoHandle) return;
  set_target(tree, version, second.target);
  own->value(own->kStatusSlot) = own->status().bits() | lesser(first.rank + 1, kMostRank) << kRankShift;
  u64* has_jumps = &tree.history.state()->has_jumps;
  if (!atomic::load_hint(has_jumps)) atomic::store<Order::relaxed>(has_jumps, 1);
}

// The version that a held snapshot sees, on the chain from a newer one, or `kNoHandle` if that ends first.
template <class Tree>
LW_OUT_OF_LINE Handle search_chain(const Tree& tree, Handle newer, u64 snapshot) {
  while (true) {
    const Jump jump = jump_from(tree, newer, snapshot);
    if (jump.target != kNoHandle) {
      auto* target = tree.leaf(jump.target);
      const u64 born = stamp(target);
      if (born > snapshot) {
        newer = jump.target;
        continue;
      }
      if (snapshot - born < target->status().bits() >> kLifetimeShift) return jump.target;
    }
    newer = kept_link(tree.leaf(newer));
    if (newer == kNoHandle || jump.rank == 0 || stamp(tree.leaf(newer)) <= snapshot) return newer;
  }
}

}  // namespace lanework::inline LW_BACKEND::btree::versions
