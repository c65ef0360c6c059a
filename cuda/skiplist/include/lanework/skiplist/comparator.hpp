// The order of a skip list's keys.
#pragma once

#include <lanework/core/byte_strings.hpp>

namespace lanework::inline LW_BACKEND {

// `compare` is negative, zero or positive, as its first key comes before, with or after its second. Keys that
// come together are one key. A number is given as `encode_key` makes it.
template <class C, class K>
concept Comparator = requires(K key) {
  { C::compare(key, key) } -> Same<int>;
};

// A comparator may also have this, and is much faster with it. A key with a lower prefix comes first, and
// keys that come together have one prefix.
template <class C, class K>
concept HasPrefix = requires(K key) {
  { C::prefix(key) } -> Same<u64>;
};

// Strings are ordered as by `memcmp`, and one comes before those that start with it.
struct Ascending {
  static LW_DEVICE int compare(u64 a, u64 b) { return a < b ? -1 : a > b; }
  static LW_DEVICE u64 prefix(u64 key) { return key; }

  static LW_DEVICE int compare(Bytes a, Bytes b) {
    const u64 shared = lesser(a.size, b.size);
    u64 at = 0;
    while (at + 8 <= shared && a.word_at<u64>(at) == b.word_at<u64>(at)) at += 8;
    while (at < shared && a.data[at] == b.data[at]) ++at;
    return at < shared ? compare(a.data[at], b.data[at]) : compare(a.size, b.size);
  }

  static LW_DEVICE u64 prefix(Bytes key) {
    u64 first = 0;
    LW_UNROLL
    for (u32 at = 0; at < 8; ++at) first = first << 8 | (at < key.size ? key.data[at] : 0);
    return first;
  }
};

struct Descending {
  template <class K>
  static LW_DEVICE int compare(K a, K b) {
    return Ascending::compare(b, a);
  }
  template <class K>
  static LW_DEVICE u64 prefix(K key) {
    return ~Ascending::prefix(key);
  }
};

}  // namespace lanework::inline LW_BACKEND
