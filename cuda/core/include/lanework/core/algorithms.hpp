// Device-wide sort, prefix sum and search, queued by the host on either back end. The sort and the sum are
// compiled once, into this component's library. Not for NVRTC.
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

// A stable sort of `u32` or `u64` columns into `keys` and `values`, which leaves its input unchanged. The
// values may be null, and all keys are below `2^bits`. Returns its temporary storage, which is as large as
// both columns, for the caller to reuse.
template <class K, class V>
void* sort_into(Queue queue, Pairs<K, V> input, K* keys, V* values, u32 bits = 8 * sizeof(K));

// Likewise, into scratch memory.
template <class K, class V>
Pairs<K, V> sort(Queue queue, Pairs<K, V> input) {
  K* keys = queue.scratch<K>(input.count);
  V* values = input.values ? queue.scratch<V>(input.count) : nullptr;
  sort_into(queue, input, keys, values);
  return {keys, values, input.count};
}

struct FindFirst;
struct WriteWeights;

// The first `i` below `count` for which `holds(i)`, or `count`. Waits for the answer.
template <class Holds>
u64 first_where(Queue queue, u64 count, Holds holds) {
  u64* from_end = queue.zeroed<u64>(1);
  queue.for_each<FindFirst>(count, [=] LW_LAMBDA(u64 i) {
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
  queue.for_each<WriteWeights>(count + 1, [=] LW_LAMBDA(u64 i) { offsets[i] = i < count ? weight(i) : 0; });
  exclusive_sum(queue, offsets, count);
  return offsets;
}

// One byte of Arrow's validity bitmap of `count` bits, from `is_valid(i)`.
template <class IsValid>
LW_DEVICE u8 bitmap_byte(u64 byte, u64 count, IsValid is_valid) {
  u32 bits = 0;
  for (u32 bit = 0; bit < 8 && byte * 8 + bit < count; ++bit) bits |= u32{is_valid(byte * 8 + bit)} << bit;
  return static_cast<u8>(bits);
}

namespace detail {

// Writes a byte for each bit.
void expand_bits(Queue queue, const u8* bits, u64 count, u8* bools);

}  // namespace detail
}  // namespace lanework::inline LW_BACKEND
