// A byte string as a 16-byte key, so that the tree's one algorithm serves strings too.
//
// `low` has the first 8 bytes as a number, which settles most comparisons. `high` has, from the top, the
// length, the address of a *record*, and a 3-bit tie-break. A record is the string as big-endian words,
// padded with zeroes. Its first word would repeat `low`, so the garbage collector uses it. A string of up to
// 8 bytes has no record.
//
// A high fence is `key - 1`, but a string has no immediate predecessor. So subtracting only lowers the
// tie-break, which gives a key just below the string and above all lesser ones.
#pragma once

#include <lanework/btree/abi.h>

#include <lanework/core/wide.hpp>

namespace lanework::inline LW_BACKEND::btree {

struct StringKey {
  static constexpr bool kIsWideWord = true;

  StringKey() = default;
  LW_ANYWHERE constexpr StringKey(u64 head, u64 rest = 0) : low(head), high(rest) {}
  // Its length is more than any string's.
  LW_ANYWHERE constexpr StringKey(AllOnes) : low(kMax<u64>), high(kMax<u64>) {}

  static LW_ANYWHERE StringKey of(u64 head, u64 length) { return {head, length << kLengthShift}; }

  LW_ANYWHERE u32 length() const { return static_cast<u32>(high >> kLengthShift); }
  LW_ANYWHERE u32 record_words() const {
    return length() > 8 && length() <= LW_LONGEST_STRING_KEY ? divide_up(length(), 8) : 0;
  }
  LW_ANYWHERE u64* record() const { return at_address<u64>(high & kAddress); }
  LW_ANYWHERE void set_record(const u64* words) { high = (high & ~kAddress) | reinterpret_cast<u64>(words); }
  LW_DEVICE u64 word(u32 i) const { return i == 0 ? low : record()[i]; }

  friend LW_DEVICE bool operator==(StringKey a, StringKey b) {
    return a.low == b.low && a.length() == b.length() && compare_rest(a.high, b.high) == 0;
  }
  friend LW_DEVICE bool operator<(StringKey a, StringKey b) {
    return a.low != b.low ? a.low < b.low : compare_rest(a.high, b.high) < 0;
  }
  friend LW_DEVICE bool operator>(StringKey a, StringKey b) { return b < a; }
  friend LW_DEVICE bool operator<=(StringKey a, StringKey b) { return !(b < a); }
  friend LW_DEVICE bool operator>=(StringKey a, StringKey b) { return !(a < b); }
  friend LW_ANYWHERE StringKey operator+(StringKey a, u32 step) {
    return {a.low, (a.high & ~kTieBreak) | ((a.high + step) & kTieBreak)};
  }
  friend LW_ANYWHERE StringKey operator-(StringKey a, u32 step) { return a + (0 - step); }

  LW_DEVICE u64 digest() const {
    u64 digest = low + length();
    LW_NO_UNROLL
    for (u32 i = 1; i < record_words(); ++i)
      digest = (digest ^ digest >> 32) * 0x9e3779b97f4a7c15 + record()[i];
    return digest;
  }

  // For keys whose words are equal as far as both go: less than zero if `a` comes first.
  static LW_DEVICE int break_tie(StringKey a, StringKey b) {
    const auto rank = [](StringKey key) {
      return static_cast<int>(key.length() * 8 + ((key.high ^ 4) & kTieBreak));
    };
    return rank(a) - rank(b);
  }

  u64 low, high;

 private:
  static constexpr u32 kLengthShift = 48;
  // The tie-break is signed.
  static constexpr u64 kTieBreak = 7, kAddress = (1ull << kLengthShift) - 1 - kTieBreak;

  static LW_OUT_OF_LINE int compare_rest(u64 of_a, u64 of_b) {
    const StringKey a{0, of_a}, b{0, of_b};
    const u32 words = a.record() == b.record() ? 0 : lesser(a.record_words(), b.record_words());
    // Three words at a time, whose loads overlap.
    LW_NO_UNROLL
    for (u32 first = 1; first < words; first += 3) {
      int order = 0;
      LW_UNROLL
      for (u32 back = 0; back < 3; ++back) {
        const u32 i = lesser(first + 2 - back, words - 1);
        const u64 own = a.record()[i], other = b.record()[i];
        order = own == other ? order : own < other ? -1 : 1;
      }
      if (order != 0) return order;
    }
    return break_tie(a, b);
  }
};

}  // namespace lanework::inline LW_BACKEND::btree
