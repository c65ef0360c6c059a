// Integer helpers that behave alike on both back ends.
#pragma once

#include <lanework/core/config.hpp>

namespace lanework::inline LW_BACKEND {

template <class T>
LW_ANYWHERE constexpr T lesser(T a, Exactly<T> b) {
  return b < a ? b : a;
}

template <class T>
LW_ANYWHERE constexpr T greater(T a, Exactly<T> b) {
  return a < b ? b : a;
}

template <class T>
LW_ANYWHERE constexpr T divide_up(T a, Exactly<T> b) {
  return (a + b - 1) / b;
}

template <class T>
LW_ANYWHERE constexpr T power_of_two_from(T least) {
  T power = 1;
  while (power < least) power *= 2;
  return power;
}

// `lowest_bit` and `highest_bit` need a bit to be set.
#if LW_CUDA
LW_DEVICE u32 count_bits(u32 bits) { return __popc(bits); }
LW_DEVICE u32 count_bits(u64 bits) { return __popcll(bits); }
LW_DEVICE u32 lowest_bit(u32 bits) { return __ffs(bits) - 1; }
LW_DEVICE u32 lowest_bit(u64 bits) { return __ffsll(bits) - 1; }
LW_DEVICE u32 highest_bit(u32 bits) { return 31 - __clz(bits); }
LW_DEVICE u32 highest_bit(u64 bits) { return 63 - __clzll(bits); }
#else
LW_DEVICE u32 count_bits(u32 bits) { return __builtin_popcount(bits); }
LW_DEVICE u32 count_bits(u64 bits) { return __builtin_popcountll(bits); }
LW_DEVICE u32 lowest_bit(u32 bits) { return __builtin_ctz(bits); }
LW_DEVICE u32 lowest_bit(u64 bits) { return __builtin_ctzll(bits); }
LW_DEVICE u32 highest_bit(u32 bits) { return 31 - __builtin_clz(bits); }
LW_DEVICE u32 highest_bit(u64 bits) { return 63 - __builtin_clzll(bits); }
#endif

LW_DEVICE u32 bits_needed(u64 number) { return number == 0 ? 0 : highest_bit(number) + 1; }

#ifndef __CUDACC_RTC__
LW_DEVICE u32 bits_needed(__uint128_t number) {
  const u64 upper = static_cast<u64>(number >> 64);
  return upper == 0 ? bits_needed(static_cast<u64>(number)) : 64 + bits_needed(upper);
}
#endif

// A word whose lowest `count` bits are set, for a count of up to 64.
LW_DEVICE u64 low_bits(u32 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

template <class T>
LW_DEVICE T without_lowest_bits(T bits, u32 count) {
  LW_NO_UNROLL
  for (; count > 0 && bits != 0; --count) bits &= bits - 1;
  return bits;
}

// The position of the set bit that has `rank` set bits below it. There must be one.
template <class T>
LW_DEVICE u32 nth_bit(T bits, u32 rank) {
  const u32 first = lowest_bit(bits);
  const T run = bits >> first;
  const bool contiguous = (run & (run + 1)) == 0;
  return contiguous ? first + rank : lowest_bit(without_lowest_bits(bits, rank));
}

template <class To, class From>
LW_ANYWHERE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#if LW_CUDA
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

}  // namespace lanework::inline LW_BACKEND
