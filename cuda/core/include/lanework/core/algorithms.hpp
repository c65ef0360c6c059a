// Device-wide sorts, scans and merges. The sorts and scans are compiled once, into this component's library.
// Not for NVRTC.
#pragma once

#include <lanework/core/atomic.hpp>
#include <lanework/core/queue.hpp>
#include <lanework/core/search.hpp>

namespace lanework::inline LW_BACKEND {

// Two columns in device memory.
template <class K, class V>
struct Pairs {
  const K* keys;
  const V* values;
  u64 count;

  LW_DEVICE K key(u64 i) const { return keys[i]; }
  LW_DEVICE V value(u64 i) const { return values[i]; }
};

// A stable sort of `u32` or `u64` columns, which leaves its input unchanged. `values` may be null.
template <class K, class V>
Pairs<K, V> sort(Queue queue, Pairs<K, V> input);

// Waits for the answer.
template <class K>
bool is_sorted(Queue queue, const K* keys, u64 count) {
  constexpr u64 kPerThread = 8;
  const u64 threads = divide_up(count, kPerThread);
  u32* descends = queue.zeroed<u32>(1);
  queue.for_each(threads, [=] LW_LAMBDA(u64 thread) {
    u64 i = thread + 1;
    while (i < count && keys[i - 1] <= keys[i]) i += threads;
    if (i < count && atomic::load_hint(descends) == 0) atomic::store<Order::relaxed>(descends, 1);
  });
  return queue.read(descends) == 0;
}

// The first `i` below `count` for which `holds(i)`, or `count`. Waits for the answer.
template <class Holds>
u64 first_where(Queue queue, u64 count, Holds holds) {
  u64* from_end = queue.zeroed<u64>(1);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) {
    if (holds(i)) atomic::fetch_max<Order::relaxed>(from_end, count - i);
  });
  return count - queue.read(from_end);
}

// Replaces `count` weights by the sum of those before each, and the element after them, which must be
// initialised, by their total.
void exclusive_sum(Queue queue, u64* weights, u64 count);

// The sums of `weight(i)` before each `i` up to and including `count`, in scratch memory.
template <class Weight>
u64* offsets_of(Queue queue, u64 count, Weight weight) {
  u64* offsets = queue.scratch<u64>(count + 1);
  queue.for_each(count + 1, [=] LW_LAMBDA(u64 i) { offsets[i] = i < count ? weight(i) : 0; });
  exclusive_sum(queue, offsets, count);
  return offsets;
}

// Arrow's validity bitmap, from `is_valid(i)`.
template <class IsValid>
u8* bitmap_of(Queue queue, u64 count, IsValid is_valid) {
  u8* bitmap = queue.scratch<u8>(divide_up(count, 8));
  queue.for_each(divide_up(count, 8), [=] LW_LAMBDA(u64 byte) {
    u32 bits = 0;
    for (u32 bit = 0; bit < 8 && byte * 8 + bit < count; ++bit) bits |= u32{is_valid(byte * 8 + bit)} << bit;
    bitmap[byte] = static_cast<u8>(bits);
  });
  return bitmap;
}

namespace detail {

// How many of a merge's first `outputs` elements come from `b`, given that it is from `least` to `most`.
template <class First, class K, class V>
LW_DEVICE u64 merged_from_second(const First& a, Pairs<K, V> b, u64 outputs, u64 least, u64 most) {
  return partition_point(greater(least, outputs - lesser(outputs, a.count)), lesser(most, outputs),
                         [&](u64 j) { return b.keys[j] < a.key(outputs - j - 1); });
}

}  // namespace detail

// The scratch memory for merging sorted inputs of `count` elements in all.
template <class K, class V>
struct Merger {
  static constexpr u64 kChunk = 256;

  Merger(Queue queue, u64 count)
      : keys(queue.scratch<K>(count)),
        values(queue.scratch<V>(count)),
        bounds(queue.scratch<u64>(count / kChunk + 2)) {}

  K* keys;
  V* values;
  // The elements of the second input before each chunk of the output, which narrow each element's search.
  u64* bounds;
};

// Of equal keys, those of `a` come first. `a` needs only `count`, `key(i)` and `value(i)`.
template <class First, class K, class V>
Pairs<K, V> merge(Queue queue, First a, Pairs<K, V> b, Merger<K, V> into) {
  constexpr u64 kChunk = Merger<K, V>::kChunk;
  const u64 count = a.count + b.count;
  queue.for_each(divide_up(count, kChunk) + 1, [=] LW_LAMBDA(u64 chunk) {
    into.bounds[chunk] = detail::merged_from_second(a, b, lesser(chunk * kChunk, count), 0, b.count);
  });
  queue.for_each(count, [=] LW_LAMBDA(u64 out) {
    const u64 j =
        detail::merged_from_second(a, b, out, into.bounds[out / kChunk], into.bounds[out / kChunk + 1]);
    const u64 i = out - j;
    const bool from_a = j == b.count || (i < a.count && a.key(i) <= b.keys[j]);
    into.keys[out] = from_a ? a.key(i) : b.keys[j];
    into.values[out] = from_a ? a.value(i) : b.values[j];
  });
  return {into.keys, into.values, count};
}

}  // namespace lanework::inline LW_BACKEND
