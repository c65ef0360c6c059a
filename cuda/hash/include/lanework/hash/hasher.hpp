// What structures need of a hash function: the counterpart of Rust's `Hasher` trait.
#pragma once

#include <lanework/core/atomic.hpp>
#include <lanework/core/byte_strings.hpp>

namespace lanework::inline LW_BACKEND {

// Gives 32 or 64 well-mixed bits, and the same ones every time.
template <class H>
concept Hasher = requires(const H hasher, u32 narrow, u64 wide) {
  { hasher(narrow) } -> Word;
  { hasher(wide) } -> Word;
};

// 64 bits from any hasher.
template <Hasher H, Word K>
LW_DEVICE u64 wide_hash(const H& hasher, K key) {
  if constexpr (sizeof(hasher(key)) == 8) {
    return hasher(key);
  } else {
    return u64{hasher(key)} << 32 | hasher(static_cast<K>(~key));
  }
}

namespace detail {

template <Word T>
LW_DEVICE T rotate_left(T bits, u32 by) {
  return bits << by | bits >> (8 * sizeof(T) - by);
}

// An integer's little-endian bytes, read like `Bytes`. Its size is constant, so a hash's loops fold away.
template <Word K>
struct BytesOf {
  static constexpr u64 size = sizeof(K);
  K key;

  template <class T>
  LW_DEVICE T word_at(u64 offset) const {
    return static_cast<T>(u64{key} >> 8 * offset);
  }
};

// Gives a hasher its calls, from its `digest(input)`.
template <class Self, Word Hash>
struct ByteHasher {
  template <Word K>
  LW_DEVICE Hash operator()(K key) const {
    return static_cast<const Self*>(this)->digest(BytesOf<K>{key});
  }
  LW_DEVICE Hash operator()(Bytes bytes) const { return static_cast<const Self*>(this)->digest(bytes); }
};

}  // namespace detail
}  // namespace lanework::inline LW_BACKEND
