// MurmurHash3, in its x86 32-bit form. An integer is hashed as its little-endian bytes.
#pragma once

#include <lanework/hash/hasher.hpp>

namespace lanework::inline LW_BACKEND {

class Murmur3 : public detail::ByteHasher<Murmur3, u32> {
 public:
  LW_ANYWHERE constexpr explicit Murmur3(u32 seed) : seed_(seed) {}

 private:
  friend ByteHasher;

  static LW_DEVICE u32 scramble(u32 word) { return detail::rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593; }

  template <class Input>
  LW_DEVICE u32 digest(Input input) const {
    u32 hash = static_cast<u32>(seed_), tail = 0;
    u64 at = 0;
    for (; at + 4 <= input.size; at += 4) {
      hash = detail::rotate_left(hash ^ scramble(input.template word_at<u32>(at)), 13) * 5 + 0xe6546b64;
    }
    for (; at < input.size; ++at) tail |= u32{input.template word_at<u8>(at)} << at % 4 * 8;
    hash ^= scramble(tail) ^ static_cast<u32>(input.size);
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
  }

  u64 seed_;  // a ref's size is a multiple of 8
};

}  // namespace lanework::inline LW_BACKEND
