// What a skip list stores, and the three kinds of key.
//
// An entry is a record in the arena, and a tower of nodes from the allocator, one on each of its levels. Only
// a node's `right` and a record's `value` ever change.
#pragma once

#include <lanework/skiplist/abi.h>

#include <lanework/skiplist/comparator.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

inline constexpr u32 kLevels = LW_SKIPLIST_LEVELS;

struct alignas(16) Node {
  // A number key, or a string's prefix, so that most steps of a search read nothing else.
  u64 word;
  Handle right;
  // On level 0 this is the record. With string keys, the allocator's link of every node has that too.
  u32 down;
};
static_assert(sizeof(Node) == LW_SKIPLIST_NODE_BYTES);

// A number's record ends after `value`. A string's goes on with the key and the payload, each padded to whole
// words.
struct Record {
  u64 value;
  u32 key_bytes, payload_bytes;

  static LW_ANYWHERE u64 words_for(u64 key_bytes, u64 payload_bytes) {
    return 2 + divide_up(key_bytes, 8) + divide_up(payload_bytes, 8);
  }
  LW_DEVICE Bytes key() const { return {reinterpret_cast<const u8*>(this + 1), key_bytes}; }
  LW_DEVICE Bytes payload() const { return {key().data + divide_up(key_bytes, 8) * 8, payload_bytes}; }
};

// Copies every `lanes`th word of a string to its place in a record.
LW_DEVICE void copy_words(const u8* to, Bytes from, u32 lane = 0, u32 lanes = 1) {
  for (u64 at = 8 * lane; at < from.size; at += 8 * lanes) {
    u64 word = at + 8 <= from.size ? from.word_at<u64>(at) : 0;
    for (u64 byte = at; at + 8 > from.size && byte < from.size; ++byte)
      word |= u64{from.data[byte]} << 8 * (byte - at);
    *reinterpret_cast<u64*>(const_cast<u8*>(to) + at) = word;
  }
}

// A key, ready to be compared.
struct Probe {
  u64 word;
  Bytes string;
  // In a memtable: twice the sequence number, and one more for a put. Of one key's tags, the highest comes
  // first.
  u64 tag;
};

template <class C, class K>
LW_DEVICE u64 prefix_of([[maybe_unused]] K key) {
  if constexpr (HasPrefix<C, K>) {
    return C::prefix(key);
  } else {
    return 0;
  }
}

template <Comparator<u64> C>
struct NumberKeys {
  static constexpr bool kAreStrings = false, kAreVersioned = false;
  static constexpr bool kTiesOfPrefixAreEqual = kSame<C, Ascending> || kSame<C, Descending>;

  static LW_DEVICE Probe probe(u64 number) { return {number, {}, 0}; }
  static LW_DEVICE int compare(const Probe& a, const Probe& b) { return C::compare(a.word, b.word); }

  static LW_DEVICE u64 prefix(const Probe& probe) { return prefix_of<C>(probe.word); }
};

template <Comparator<Bytes> C, bool AreVersioned = false>
struct StringKeys {
  static constexpr bool kAreStrings = true, kAreVersioned = AreVersioned, kTiesOfPrefixAreEqual = false;

  static LW_DEVICE Probe probe(Bytes string, u64 tag = 0) { return {prefix_of<C>(string), string, tag}; }

  static LW_DEVICE int compare(const Probe& a, const Probe& b) {
    const int order = a.word != b.word ? Ascending::compare(a.word, b.word) : C::compare(a.string, b.string);
    return order == 0 && kAreVersioned ? Ascending::compare(b.tag, a.tag) : order;
  }

  static LW_DEVICE u64 prefix(const Probe& probe) { return probe.word; }
};

using MemTableKeys = StringKeys<Ascending, true>;

}  // namespace lanework::inline LW_BACKEND::skiplist
