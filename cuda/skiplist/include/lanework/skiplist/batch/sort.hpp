// A batch's keys, and their order.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/core/key.hpp>
#include <lanework/skiplist/detail/list.hpp>
#include <utility>

namespace lanework::inline LW_BACKEND::skiplist {

template <class Keys>
struct Probes : lw_skiplist_keys {
  LW_DEVICE Probe at(u64 i, [[maybe_unused]] u64 tag = 0) const {
    const Bytes key = ByteStringsRef(strings)[i];
    if constexpr (Keys::kAreStrings) {
      return Keys::probe(key, tag);
    } else {
      return Keys::probe(key.size == 4 ? KeyOrder<u32>(order).encode(key.word_at<u32>(0))
                                       : KeyOrder<u64>(order).encode(key.word_at<u64>(0)));
    }
  }
};

// The keys' prefixes and positions, in the keys' order. Of equal keys, the last comes first.
//
// A radix sort orders the prefixes. Each run of equal ones is then merge sorted, in as many passes as the
// longest needs.
template <class Keys>
Pairs<u64, u32> sort_keys(Queue queue, Probes<Keys> keys) {
  const u64 count = keys.strings.count;
  u64* prefixes = queue.scratch<u64>(count);
  u32* positions = queue.scratch<u32>(count);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) {
    positions[i] = static_cast<u32>(count - 1 - i);
    prefixes[i] = Keys::prefix(keys.at(count - 1 - i));
  });
  const Pairs<u64, u32> sorted = sort(queue, Pairs<u64, u32>{prefixes, positions, count});
  if (Keys::kTiesOfPrefixAreEqual) return sorted;

  // Each key's run: its start, and above that its length. The sort may have returned its own input, so that
  // isn't free.
  u64 *runs = queue.scratch<u64>(count), *longest = queue.zeroed<u64>(1);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) {
    const u64 start =
        i + 1 - gallop(0, i + 1, [&](u64 back) { return sorted.keys[i - back] == sorted.keys[i]; });
    const u64 length = gallop(i, count, [&](u64 j) { return sorted.keys[j] == sorted.keys[i]; }) - start;
    runs[i] = length << 32 | start;
    if (i == start && length > atomic::load_hint(longest)) atomic::fetch_max<Order::relaxed>(longest, length);
  });
  u32 *from = const_cast<u32*>(sorted.values), *to = queue.scratch<u32>(count);
  for (u64 width = 1, end = queue.read(longest); width < end; width *= 2, std::swap(from, to)) {
    const auto merge = [=] LW_LAMBDA(u64 i) {
      const u64 start = runs[i] & kMax<u32>, length = runs[i] >> 32, within = i - start;
      const u64 other = (within & ~(width - 1)) ^ width;
      if (other >= length) return void(to[i] = from[i]);
      const Probe mine = keys.at(from[i]);
      const u64 before = partition_point(0, lesser(width, length - other), [&](u64 j) {
        return Keys::compare(keys.at(from[start + other + j]), mine) < (within & width ? 1 : 0);
      });
      to[start + (within & ~width) + before] = from[i];
    };
    queue.for_each(count, merge, 1 << 10);
  }
  return {sorted.keys, from, count};
}

}  // namespace lanework::inline LW_BACKEND::skiplist
