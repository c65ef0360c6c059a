// 128-bit keys, in the form in which trees store them. They are structs, as NVRTC has `__int128` only behind
// a flag.
#pragma once

#include <lanework/core/bits.hpp>

namespace lanework::inline LW_BACKEND {

// Two 64-bit words, `low` and `high`, that compare, and step by one, as an unsigned integer does. Made from a
// number, it has that in `low`.
template <class T>
concept WideWord = T::kIsWideWord;

// Device code can't name a constant of class type, so this stands for the greatest and converts to it.
enum class AllOnes {};
template <WideWord T>
inline constexpr AllOnes kMax<T> = AllOnes{};

struct U128 {
  static constexpr bool kIsWideWord = true;

  U128() = default;
  LW_ANYWHERE constexpr U128(u64 lower, u64 upper = 0) : low(lower), high(upper) {}
  LW_ANYWHERE constexpr U128(AllOnes) : low(kMax<u64>), high(kMax<u64>) {}

  friend LW_ANYWHERE bool operator==(U128 a, U128 b) { return ((a.low ^ b.low) | (a.high ^ b.high)) == 0; }
  friend LW_ANYWHERE bool operator<(U128 a, U128 b) {
    return a.high == b.high ? a.low < b.low : a.high < b.high;
  }
  friend LW_ANYWHERE bool operator>(U128 a, U128 b) { return b < a; }
  friend LW_ANYWHERE bool operator<=(U128 a, U128 b) { return !(b < a); }
  friend LW_ANYWHERE bool operator>=(U128 a, U128 b) { return !(a < b); }
  friend LW_ANYWHERE U128 operator+(U128 a, u32 step) {
    return {a.low + step, a.high + (a.low + step < step)};
  }
  friend LW_ANYWHERE U128 operator-(U128 a, u32 step) { return {a.low - step, a.high - (a.low < step)}; }

  // Shifts a field of 4 or 8 bytes in from below.
  LW_ANYWHERE void push(u64 field, u32 bytes) {
    *this = bytes == 8 ? U128{field, low} : U128{low << 32 | field, high << 32 | low >> 32};
  }

  // Shifts the lowest field out.
  LW_ANYWHERE u64 pop(u32 bytes) {
    const u64 field = bytes == 8 ? low : low & kMax<u32>;
    *this = bytes == 8 ? U128{high} : U128{low >> 32 | high << 32, high >> 32};
    return field;
  }

  // Equal keys give equal digests.
  LW_ANYWHERE u64 digest() const { return low ^ high * 0x9e3779b97f4a7c15; }

  u64 low, high;
};

// The part of a key slot that holds a plain number, such as a handle.
template <class T>
LW_ANYWHERE auto& low_word(T& slot) {
  if constexpr (WideWord<T>) {
    return slot.low;
  } else {
    return slot;
  }
}

}  // namespace lanework::inline LW_BACKEND
