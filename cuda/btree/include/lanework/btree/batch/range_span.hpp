// Estimates a range's size from the inner nodes alone, and cuts it into segments of about equal size.
//
// A key's *position* is a fraction of the whole tree that takes each node's children to be equally large. A
// snapshot's orphans, which are the old versions that it finds by key, count too. A poor guess costs only
// balance: the cuts ascend, unless a write changes the index meanwhile, and always lie within the range.
#pragma once

#include <lanework/btree/batch/common.hpp>

namespace lanework::inline LW_BACKEND::btree {

template <class Tree>
class RangeSpan {
  using K = typename Tree::Key;

 public:
  // `from` must not exceed `to`.
  LW_DEVICE RangeSpan(const Tree& tree, [[maybe_unused]] const typename Tree::Moment& moment, K from, K to)
      : tree_(tree), from_(from), to_(to) {
    constexpr u64 kUsualFanout = 11;
    Path left = root(), right = left;
    u64 between = 0;
    LW_NO_UNROLL
    while (left.level != 0) {
      const bool is_shared = left.node == right.node;
      const u32 left_children = tree.inner(left.node)->status().count();
      const u32 left_slot = step(left, from), right_slot = step(right, to);
      between = between * kUsualFanout + (is_shared ? right_slot - left_slot - (right_slot != left_slot)
                                                    : left_children - left_slot - 1 + right_slot);
    }
    live_ = lesser<u64>(between + 2, atomic::load_live(&tree.state()->shape.leaves));
    start_ = left.position;
    leaf_width_ = greater<u64>((right.position + right.width - start_) / live_, 1);
    if constexpr (Tree::kVersioned) {
      const K* lows = moment.template orphan_lows<K>();
      const u32 first = partition_point(0, moment.orphan_count(), [&](u32 i) { return lows[i] <= from; });
      orphans_ = lows + first;
      orphan_count_ =
          partition_point(first, moment.orphan_count(), [&](u32 i) { return lows[i] <= to; }) - first;
    }
  }

  // About how many leaves a walk would read.
  LW_DEVICE u64 leaves() const { return live_ + orphan_count_; }

  // The key at which a walk would have read about so many, which is less than `leaves()`.
  LW_DEVICE K key_after(u64 leaves) const {
    if (leaves == 0) return from_;
    // Named, as nvcc's front end crashes if it is written in the constant's initialiser.
    const auto is_passed = [&](u32 i) { return i + live_before(orphans_[i]) < leaves; };
    const u32 passed = partition_point(0, orphan_count_, is_passed);
    const K live = key_at(start_ + lesser(leaves - lesser<u64>(leaves, passed), live_ - 1) * leaf_width_);
    return lesser(greater(live, passed == 0 ? from_ : orphans_[passed - 1]),
                  passed == orphan_count_ ? to_ : orphans_[passed]);
  }

 private:
  struct Path {
    Handle node;
    u32 level;
    u64 position, width;
  };

  // About the quotient, and no more. A GPU takes a hundred instructions to divide 64 bits.
  static LW_DEVICE u64 share_of(u64 width, u32 children) {
    const u64 fraction = kMax<u32> / children;
    return (width >> 32) * fraction + (lower(width) * fraction >> 32);
  }

  LW_DEVICE Path root() const {
    const u32 height = atomic::load_live(&tree_.state()->height);
    return {height - 1, height, 0, u64{1} << 63};
  }

  // From a torn node, it goes to the first of the level below.
  static LW_DEVICE void go_down(Path& path, Node<K, Handle>* node, u32 slot) {
    const Handle child = atomic::load_live(&node->value(slot));
    --path.level;
    path.node = child != kNoHandle ? child : path.level - 1;
  }

  LW_DEVICE u32 step(Path& path, K key) const {
    auto* node = tree_.inner(path.node);
    Probe probe(key);
    const u32 slot = child_slot(node, key, probe);
    path.width = share_of(path.width, node->status().count());
    path.position += slot * path.width;
    go_down(path, node, slot);
    return slot;
  }

  LW_DEVICE u64 live_before(K key) const {
    Path path = root();
    while (path.level != 0) step(path, key);
    return (path.position - start_) / leaf_width_;
  }

  // The low fence of the leaf at a position.
  LW_DEVICE K key_at(u64 position) const {
    Path path = root();
    K low = 0;
    LW_NO_UNROLL
    while (path.level != 0) {
      auto* node = tree_.inner(path.node);
      const u32 children = node->status().count();
      path.width = share_of(path.width, children);
      u32 slot = 0;
      LW_UNROLL
      for (u32 step = 8; step != 0; step /= 2)
        slot += slot + step < children && (slot + step) * path.width <= position ? step : 0;
      position -= slot * path.width;
      low = atomic::load_live(&node->key(slot));
      go_down(path, node, slot);
    }
    // Beside a write, the cache may have a new string's record from before it was stored.
    if constexpr (kSame<K, StringKey>) atomic::fence_acquire();
    return low;
  }

  const Tree& tree_;
  K from_, to_;
  u64 live_, start_, leaf_width_;
  const K* orphans_ = nullptr;
  u32 orphan_count_ = 0;
};

}  // namespace lanework::inline LW_BACKEND::btree
