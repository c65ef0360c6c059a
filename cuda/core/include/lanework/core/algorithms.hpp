// Device-wide sorts, scans and merges. The sorts and scans are compiled once, into this component's library.
// Not for NVRTC.
#pragma once

#include <lanework/core/queue.hpp>
#include <lanework/core/search.hpp>

namespace lanework::inline LW_BACKEND {

// Two columns in device memory.
template <class K, class V>
struct Pairs {
  const K* keys;
  const V* values;
  u64 count;
};

// A stable sort of `u32` or `u64` columns, which leaves its input unchanged. `values` may be null.
template <class K, class V>
Pairs<K, V> sort(Queue queue, Pairs<K, V> input);

// Replaces `count` weights by the sum of those before each, and writes their total after them.
void exclusive_sum(Queue queue, u64* weights, u64 count);

// The sums of `weight(i)` before each `i` up to and including `count`, in scratch memory.
template <class Weight>
u64* offsets_of(Queue queue, u64 count, Weight weight) {
  u64* offsets = queue.scratch<u64>(count + 1);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) { offsets[i] = weight(i); });
  exclusive_sum(queue, offsets, count);
  return offsets;
}

// Merges two sorted inputs into scratch memory. Of equal keys, those of `a` come first.
template <class K, class V>
Pairs<K, V> merge(Queue queue, Pairs<K, V> a, Pairs<K, V> b) {
  if (b.count == 0) return a;
  constexpr u64 kPerThread = LW_CUDA ? 4 : 64;
  const u64 count = a.count + b.count;
  K* keys = queue.scratch<K>(count);
  V* values = queue.scratch<V>(count);
  queue.for_each(divide_up(count, kPerThread), [=] LW_LAMBDA(u64 thread) {
    const u64 first = thread * kPerThread;
    u64 i = partition_point(first - lesser(first, b.count), lesser(first, a.count),
                            [&](u64 at) { return a.keys[at] <= b.keys[first - at - 1]; });
    u64 j = first - i;
    for (u64 out = first; out < lesser(first + kPerThread, count); ++out) {
      const bool from_a = j == b.count || (i < a.count && a.keys[i] <= b.keys[j]);
      keys[out] = from_a ? a.keys[i] : b.keys[j];
      values[out] = from_a ? a.values[i++] : b.values[j++];
    }
  });
  return {keys, values, count};
}

}  // namespace lanework::inline LW_BACKEND
