// A lock-free, insert-only skip list. Each call is one thread's, and any number may run at once.
//
// - Each level is a sorted list after its head. A node is never unlinked, so one that a search has reached
//   stays a valid place to go on from, and there is no ABA and nothing to reclaim.
// - An entry exists from the moment that it is linked on level 0. Its tower is then built upward, and is only
//   a shortcut, so it may be unfinished.
// - A node and its record are written before the releasing swap that links it, and `right` is read with
//   acquire. So no reader sees part of an entry.
#pragma once

#include <lanework/core/answers.hpp>
#include <lanework/core/peers.hpp>
#include <lanework/hash/mixer.hpp>
#include <lanework/skiplist/detail/entry.hpp>
#include <lanework/slab/allocator.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Two neighbours on a level. `right` is `kNoHandle` at the level's end.
struct Gap {
  Handle left, right;
  Node left_node, right_node;
};

template <class KeyKind, Allocator A, Phase P>
struct List {
  using Keys = KeyKind;

  lw_skiplist raw;
  A allocator;

  LW_ANYWHERE lw_skiplist_header* header() const { return at_address<lw_skiplist_header>(raw.header); }
  LW_DEVICE Node* node(Handle handle) const { return static_cast<Node*>(allocator.address(handle)); }
  LW_DEVICE Record* record(u32 offset) const {
    return reinterpret_cast<Record*>(at_address<u64>(raw.arena) + offset);
  }

  LW_DEVICE Node load(Handle handle) const {
    const Node* at = node(handle);
    return P == Phase::read ? *at : Node{at->word, atomic::load<Order::acquire>(&at->right), at->down};
  }

  // Acquires, so that a value can publish other memory.
  LW_DEVICE u64 value(u32 offset) const {
    return P == Phase::read ? record(offset)->value : atomic::load<Order::acquire>(&record(offset)->value);
  }

  // A stale level is as good a start as any.
  LW_DEVICE u32 top() const {
    return P == Phase::read ? header()->top : atomic::load<Order::relaxed>(&header()->top);
  }

  // It may rise meanwhile, to make room for another scope's kernels, which claim from the same count.
  LW_DEVICE u64 capacity() const { return atomic::load<Order::relaxed>(&header()->capacity); }

  LW_DEVICE Probe key_of(Handle handle, const Node& loaded) const {
    if (!Keys::kAreStrings) return {loaded.word, {}, 0};
    const Record* stored = record(*allocator.link(handle));
    return {loaded.word, stored->key(), Keys::kAreVersioned ? stored->value : 0};
  }

  // How a node's key lies to the probe.
  LW_DEVICE int compare(Handle handle, const Node& loaded, const Probe& probe) const {
    if (Keys::kAreStrings && loaded.word != probe.word) return loaded.word < probe.word ? -1 : 1;
    return Keys::compare(key_of(handle, loaded), probe);
  }

  // Whether the gap's right node has this key.
  LW_DEVICE bool has(const Gap& gap, const Probe& probe) const {
    return gap.right != kNoHandle && compare(gap.right, gap.right_node, probe) == 0;
  }

  // The gap on level `lowest` after all nodes for which `passes(handle, node)`.
  template <class Passes>
  LW_DEVICE Gap search(Passes passes, u32 lowest = 0) const {
    u32 level = greater(top(), lowest);
    Gap gap{header()->heads[level], kNoHandle, load(header()->heads[level]), {}};
    for (;;) {
      if ((gap.right = gap.left_node.right) != kNoHandle &&
          passes(gap.right, gap.right_node = load(gap.right))) {
        gap.left = gap.right;
        gap.left_node = gap.right_node;
      } else if (level-- == lowest) {
        return gap;
      } else {
        gap.left_node = load(gap.left = gap.left_node.down);
      }
    }
  }

  LW_DEVICE Gap gap_before(const Probe& probe, u32 level = 0) const {
    return search([&](Handle handle, const Node& loaded) { return compare(handle, loaded, probe) < 0; },
                  level);
  }

  // The gap's left node on level 0, or `kNoHandle` if that is the head.
  LW_DEVICE Handle entry_left_of(const Gap& gap) const {
    return gap.left == header()->heads[0] ? kNoHandle : gap.left;
  }

  LW_DEVICE void write_node(Handle handle, Node contents, u32 its_record) const {
    *node(handle) = contents;
    if constexpr (Keys::kAreStrings) *allocator.link(handle) = its_record;
  }

  LW_DEVICE Written<u64> insert(const Probe& probe, u64 value) const
    requires(P == Phase::concurrent)
  {
    Gap gap = gap_before(probe);
    if (!has(gap, probe)) {
      const Handle base = may_fit(probe) ? allocator.allocate() : kNoHandle;
      const u32 offset = base == kNoHandle ? kMax<u32> : new_record(probe, value);
      if (offset != kMax<u32> && link(gap, 0, base, probe, offset, offset)) {
        count_together<Order::relaxed, 1>(&header()->len);
        build_tower(base, probe, offset);
        return {};
      }
      if (base != kNoHandle) {
        allocator.free(base);
        count_together<Order::relaxed, 1>(&header()->discarded);
      }
      if (offset == kMax<u32>) {
        count_together<Order::relaxed, 1>(at_address<u64>(raw.refusals));
        return {true, false, 0};
      }
    }
    return {false, true, atomic::exchange<Order::acq_rel>(&record(gap.right_node.down)->value, value)};
  }

  static LW_DEVICE u64 words_for(const Probe& probe) {
    return Keys::kAreStrings ? Record::words_for(probe.string.size, 0) : 1;
  }

  // Looking first keeps a full arena from taking nodes, and its count from running far past its end.
  LW_DEVICE bool may_fit(const Probe& probe) const {
    return probe.string.size <= LW_SKIPLIST_MOST_KEY_BYTES &&
           atomic::load<Order::relaxed>(&header()->used) + words_for(probe) <= capacity();
  }

  // All ones if the arena is full.
  LW_DEVICE u32 new_record(const Probe& probe, u64 value) const {
    const u64 words = words_for(probe);
    const u64 offset = Keys::kAreStrings ? atomic::fetch_add<Order::relaxed>(&header()->used, words)
                                         : take_ticket<Order::relaxed>(&header()->used);
    if (offset + words > capacity()) return kMax<u32>;
    Record* fresh = record(static_cast<u32>(offset));
    fresh->value = value;
    if constexpr (Keys::kAreStrings) {
      *fresh = {value, static_cast<u32>(probe.string.size), 0};
      copy_words(fresh->key().data, probe.string);
    }
    return static_cast<u32>(offset);
  }

  // Links a node into the gap, or into what has become of it. Fails if another thread has linked the key
  // there.
  LW_DEVICE bool link(Gap& gap, u32 level, Handle fresh, const Probe& probe, u32 down, u32 its_record) const {
    while (!has(gap, probe)) {
      write_node(fresh, {probe.word, gap.right, down}, its_record);
      if (atomic::compare_exchange<Order::acq_rel>(&node(gap.left)->right, gap.right, fresh)) {
        count_together<Order::relaxed, 1>(&header()->nodes);
        return true;
      }
      // Thousands may be adding to this gap, so the way from the top is likely to be shorter than the way
      // along.
      gap = gap_before(probe, level);
    }
    return false;
  }

  // One in four nodes has another above it. With no room for that, the tower stays short.
  LW_DEVICE void build_tower(Handle below, const Probe& probe, u32 its_record) const {
    const u32 highest = lesser(lowest_bit(Mixer(raw.seed)(its_record) | u64{1} << 63) / 2, kLevels - 1);
    for (u32 level = 1; level <= highest; ++level) {
      const Handle fresh = allocator.allocate();
      if (fresh == kNoHandle) return;
      Gap gap = gap_before(probe, level);
      link(gap, level, fresh, probe, below, its_record);
      if (level > top()) atomic::fetch_max<Order::relaxed>(&header()->top, level);
      below = fresh;
    }
  }
};

}  // namespace lanework::inline LW_BACKEND::skiplist
