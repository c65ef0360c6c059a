// Binary search of a node by one thread, for keys that are too costly to compare all at once. A warp's
// threads then load from 32 places at a time, and the number of such loads sets the pace.
#pragma once

#include <lanework/btree/detail/string_key.hpp>
#include <lanework/tile/node.hpp>

namespace lanework::inline LW_BACKEND::btree {

// Compares the sought key with others during one descent. Each must lie between the nearest lesser and
// greater keys seen so far.
template <AnyWord K>
class Probe {
 public:
  LW_DEVICE explicit Probe(K key) : key_(key) {}

  // Less than zero if `held` comes first.
  LW_DEVICE int order_of(K held) { return held == key_ ? 0 : held < key_ ? -1 : 1; }

 private:
  K key_;
};

// The words that a string shares with both of those bounds, it shares with all between them. So a long common
// prefix is read about once in a search, and not in each comparison.
template <>
class Probe<StringKey> {
 public:
  LW_DEVICE explicit Probe(StringKey key) : key_(key) {}

  LW_DEVICE int order_of(StringKey held) {
    if (held.low != key_.low) return held.low < key_.low ? -1 : 1;
    const u32 words = lesser(held.record_words(), key_.record_words());
    u32 i = lesser(shared_below_, shared_above_);
    int order = StringKey::break_tie(held, key_);
    LW_NO_UNROLL
    for (; i < words; ++i) {
      const u64 theirs = held.record()[i];
      if (i != cached_) word_ = key_.record()[cached_ = i];
      if (theirs == word_) continue;
      order = theirs < word_ ? -1 : 1;
      break;
    }
    (order <= 0 ? shared_below_ : shared_above_) = i;
    return order;
  }

 private:
  StringKey key_;
  // The first word is always compared.
  u32 shared_below_ = 1, shared_above_ = 1;
  u32 cached_ = 0;
  u64 word_ = 0;
};

// Where the probe's key is among `count` ascending ones, or would go.
template <AnyWord K, class KeyAt>
LW_DEVICE Place bisect(u32 count, Probe<K>& probe, KeyAt key_at) {
  Place place{};
  LW_NO_UNROLL
  for (u32 step = kNodeSlots / 2; step != 0; step /= 2) {
    const u32 slot = place.slot + step - 1;
    if (slot >= count || place.found) continue;
    if (const int order = probe.order_of(key_at(slot)); order <= 0) place = {slot + (order < 0), order == 0};
  }
  return place;
}

// Likewise in a node's first `Slots`. Unused ones count as the greatest key.
template <u32 Slots, AnyWord K, Word V>
LW_DEVICE Place bisect(Node<K, V>* node, Probe<K>& probe) {
  return bisect(Slots, probe, [&](u32 slot) {
    if constexpr (LW_CUDA && WideWord<K>) {
      return atomic::load_chunk<Load::settled>(reinterpret_cast<const Chunk<K>*>(&node->key(slot))).at[0];
    } else {
      return atomic::load_live(&node->key(slot));
    }
  });
}

}  // namespace lanework::inline LW_BACKEND::btree
