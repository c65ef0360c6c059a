// The first half of an insert, which changes nothing: it finds each key's place, and counts what is new.
#pragma once

#include <lanework/skiplist/batch/sort.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Kernels' names.
struct FindPlaces;

// The place of a key that lost to a later one in its batch.
inline constexpr u32 kSuperseded = kMax<u32>;

// Where a batch's keys go. The arrays follow `sorted`.
template <class L>
struct Placement {
  using Keys = typename L::Keys;

  L list;
  Writes<Keys> writes;
  Pairs<u64, u32> sorted;
  // A new key's left neighbour on level 0, an old key's record, or `kSuperseded`.
  u32* places;
  // The new keys before each, and their words in the arena.
  u64 *ranks, *words;
  // With strings: how far the first invalid entry is from the batch's end, or 0.
  u64* invalid_from_end;

  LW_DEVICE Probe key(u64 i) const {
    // Such a prefix is its own inverse, which saves a load from a random place.
    if (Keys::kTiesOfPrefixAreEqual) return {Keys::prefix({sorted.keys[i], {}, 0}), {}, 0};
    return writes.key(sorted.values[i]);
  }
  LW_DEVICE bool is_new(u64 i) const { return ranks[i + 1] != ranks[i]; }

  // Sets the key's place, and returns the words that it adds to the arena.
  LW_DEVICE u64 place(u64 i) const {
    if (Keys::kAreStrings && writes.is_invalid(i))
      atomic::fetch_max<Order::relaxed>(invalid_from_end, sorted.count - i);
    const Probe own = key(i);
    if (i > 0 && sorted.keys[i - 1] == sorted.keys[i] && Keys::compare(key(i - 1), own) == 0) {
      places[i] = kSuperseded;
      return 0;
    }
    const Gap gap = list.gap_before(own);
    const bool is_old = list.has(gap, own);
    places[i] = is_old ? gap.right_node.down : gap.left;
    if (is_old) return 0;
    return Keys::kAreStrings ? Record::words_for(own.string.size, writes.payload(sorted.values[i]).size) : 1;
  }
};

template <class L>
Placement<L> place_keys(Queue queue, L list, Writes<typename L::Keys> writes) {
  constexpr bool kAreStrings = L::Keys::kAreStrings;
  const u64 count = writes.count();
  u64* ranks = queue.scratch<u64>(count + 1);
  const Placement<L> plan{list,
                          writes,
                          sort_keys(queue, writes.key_column()),
                          queue.scratch<u32>(count),
                          ranks,
                          kAreStrings ? queue.scratch<u64>(count + 1) : ranks,
                          kAreStrings ? queue.zeroed<u64>(1) : nullptr};
  const auto find_place = [=] LW_LAMBDA(u64 i) {
    const u64 words = i < count ? plan.place(i) : 0;
    plan.ranks[i] = words != 0;
    if (L::Keys::kAreStrings) plan.words[i] = words;
  };
  queue.for_each<FindPlaces>(count + 1, find_place, 1 << 11);
  exclusive_sum(queue, plan.ranks, count);
  if (kAreStrings) exclusive_sum(queue, plan.words, count);
  return plan;
}

}  // namespace lanework::inline LW_BACKEND::skiplist
