// The keys that a tree takes in a kernel, beyond those of <lanework/core/key.hpp>. Each maps onto an unsigned
// number with the same order.
#pragma once

#include <lanework/core/key.hpp>

namespace lanework::inline LW_BACKEND {

// Rust's `[u8; 16]`, ordered as by `memcmp`.
struct Bytes16 {
  u8 at[16];
};

// Two to four numbers of up to 16 bytes in all, ordered field by field.
template <Key... Fields>
struct Tuple;
template <Key A, Key B>
struct Tuple<A, B> {
  A first;
  B second;
};
template <Key A, Key B, Key C>
struct Tuple<A, B, C> {
  A first;
  B second;
  C third;
};
template <Key A, Key B, Key C, Key D>
struct Tuple<A, B, C, D> {
  A first;
  B second;
  C third;
  D fourth;
};

namespace btree {

LW_ANYWHERE u64 reverse_bytes(u64 word) {
  word = word << 32 | word >> 32;
  word = (word & 0x0000ffff0000ffff) << 16 | (word >> 16 & 0x0000ffff0000ffff);
  return (word & 0x00ff00ff00ff00ff) << 8 | (word >> 8 & 0x00ff00ff00ff00ff);
}

// Converts between a key and the `Stored` number.
template <class K>
struct Codec {};

template <Key K>
struct Codec<K> {
  using Stored = BitsOf<K>;
  static LW_ANYWHERE Stored encode(K key) { return encode_key(key); }
  static LW_ANYWHERE K decode(Stored stored) { return decode_key<K>(stored); }
};

template <class K, u64 Sign>
struct IntegerCodec {
  using Stored = U128;
  static LW_ANYWHERE U128 encode(K key) { return flip(bit_cast<U128>(key)); }
  static LW_ANYWHERE K decode(U128 stored) { return bit_cast<K>(flip(stored)); }
  static LW_ANYWHERE U128 flip(U128 bits) { return {bits.low, bits.high ^ Sign}; }
};

template <>
struct Codec<U128> : IntegerCodec<U128, 0> {};
#if !defined(__CUDACC_RTC__) || defined(__CUDACC_RTC_INT128__)
template <>
struct Codec<__uint128_t> : IntegerCodec<__uint128_t, 0> {};
template <>
struct Codec<__int128_t> : IntegerCodec<__int128_t, 1ull << 63> {};
#endif

template <>
struct Codec<Bytes16> {
  using Stored = U128;
  static LW_ANYWHERE U128 encode(Bytes16 key) { return reverse(bit_cast<U128>(key)); }
  static LW_ANYWHERE Bytes16 decode(U128 stored) { return bit_cast<Bytes16>(reverse(stored)); }
  static LW_ANYWHERE U128 reverse(U128 bits) { return {reverse_bytes(bits.high), reverse_bytes(bits.low)}; }
};

template <Key... Fields>
  requires((sizeof(Fields) + ...) <= 16)
struct Codec<Tuple<Fields...>> {
  using Stored = Choose<(sizeof(Fields) + ...) == 8, u64, U128>;

  static LW_ANYWHERE Stored encode(Tuple<Fields...> key) {
    U128 stored{};
    push(stored, key.first), push(stored, key.second);
    if constexpr (sizeof...(Fields) > 2) push(stored, key.third);
    if constexpr (sizeof...(Fields) > 3) push(stored, key.fourth);
    if constexpr (kSame<Stored, u64>) {
      return stored.low;
    } else {
      return stored;
    }
  }

  static LW_ANYWHERE Tuple<Fields...> decode(U128 stored) {
    Tuple<Fields...> key;
    if constexpr (sizeof...(Fields) > 3) pop(stored, key.fourth);
    if constexpr (sizeof...(Fields) > 2) pop(stored, key.third);
    pop(stored, key.second), pop(stored, key.first);
    return key;
  }

 private:
  template <Key F>
  static LW_ANYWHERE void push(U128& stored, F field) {
    stored.push(encode_key(field), sizeof(F));
  }
  template <Key F>
  static LW_ANYWHERE void pop(U128& stored, F& field) {
    field = decode_key<F>(static_cast<BitsOf<F>>(stored.pop(sizeof(F))));
  }
};

template <class K>
using Stored = typename Codec<K>::Stored;

}  // namespace btree

// The counterpart of Rust's `OrderedKey`, less byte strings.
template <class K>
concept OrderedKey = requires { typename btree::Codec<K>::Stored; };

}  // namespace lanework::inline LW_BACKEND
