// Reading, hashing and comparing keys. Zeroes of either sign are one key, and so are all NaNs.
#pragma once

#include <lanework/relational/abi.h>
#include <lanework/core/atomic.hpp>
#include <lanework/core/detail/validity.hpp>
#include <lanework/hash/mixer.hpp>
#include <lanework/hash/xxhash.hpp>

namespace lanework::inline LW_BACKEND::relational {

using i64 = lw_i64;

// Above every row. As a code or a row of a result, it is -1.
inline constexpr u64 kNoRow = kMax<u64>;

template <class Bits>
LW_DEVICE Bits canonical_float(Bits bits) {
  constexpr Bits kMagnitude = kMax<Bits> >> 1, kInfinity = sizeof(Bits) == 4 ? 0xffull << 23 : 0x7ffull << 52;
  return (bits & kMagnitude) == 0 ? 0 : (bits & kMagnitude) > kInfinity ? kMagnitude : bits;
}

// Counts along the rows. Numbers are equal if these words are.
LW_DEVICE u64 number_at(const lw_key_column& column, u64 i) {
  const u64 address = column.cells.bytes;
  if (column.number_bytes == 8) {
    const u64 bits = atomic::load_streamed(at_address<const u64>(address) + i);
    return column.is_float ? canonical_float(bits) : bits;
  }
  if (column.number_bytes == 4) {
    const u32 bits = at_address<const u32>(address)[i];
    return column.is_float ? canonical_float(bits) : bits;
  }
  return column.number_bytes == 2 ? at_address<const unsigned short>(address)[i]
                                  : at_address<const u8>(address)[i];
}

LW_ANYWHERE bool has_one_number(const lw_key_column& column) {
  return column.number_bytes != 0 && column.cells.width == column.number_bytes;
}

inline bool is_narrow(const lw_key_columns& keys) {
  return keys.column_count == 1 && has_one_number(keys.columns[0]);
}

// Keys that are one number.
class NarrowKeys {
 public:
  explicit NarrowKeys(const lw_key_columns& raw) : column_(raw.columns[0]), chosen_(raw.chosen) {}

  LW_ANYWHERE u64 count() const { return column_.cells.count; }
  u64 most_distinct() const { return column_.number_bytes < 4 ? 1 << 8 * column_.number_bytes : kMax<u64>; }

  LW_DEVICE bool is_chosen(u64 row) const { return detail::is_valid(chosen_, row); }
  LW_DEVICE bool has_key(u64 row) const { return is_chosen(row) && detail::is_valid(column_.validity, row); }
  LW_DEVICE u64 word(u64 row) const { return number_at(column_, row); }
  LW_DEVICE u64 hash(u64 row, u64 seed) const { return Mixer(seed)(word(row)); }

 private:
  lw_key_column column_;
  lw_validity chosen_;
};

// Any others. Two sets of keys that are compared have columns of the same types.
class WideKeys {
 public:
  explicit WideKeys(const lw_key_columns& raw) : raw_(raw) {}

  LW_ANYWHERE u64 count() const { return raw_.count; }
  u64 most_distinct() const { return kMax<u64>; }

  LW_DEVICE bool is_chosen(u64 row) const { return detail::is_valid(raw_.chosen, row); }

  LW_DEVICE bool has_key(u64 row) const {
    bool is_valid = is_chosen(row);
    LW_NO_UNROLL
    for (u32 i = 0; i < raw_.column_count; ++i) is_valid &= detail::is_valid(raw_.columns[i].validity, row);
    return is_valid;
  }

  LW_DEVICE u64 hash(u64 row, u64 seed) const {
    LW_NO_UNROLL
    for (u32 i = 0; i < raw_.column_count; ++i) {
      const lw_key_column& column = raw_.columns[i];
      const u64 numbers = numbers_in(column);
      if (numbers == 0) seed = XxHash64(seed)(ByteStringsRef(column.cells)[row]);
      LW_NO_UNROLL
      for (u64 n = 0; n < numbers; ++n) seed = Mixer(seed)(number_at(column, row * numbers + n));
    }
    return seed;
  }

  LW_DEVICE bool is_equal(u64 row, const WideKeys& others, u64 other_row) const {
    bool is_same = true;
    LW_NO_UNROLL
    for (u32 i = 0; i < raw_.column_count && is_same; ++i) {
      const lw_key_column &own = raw_.columns[i], &theirs = others.raw_.columns[i];
      const u64 numbers = numbers_in(own);
      if (numbers == 0) is_same = ByteStringsRef(own.cells)[row] == ByteStringsRef(theirs.cells)[other_row];
      LW_NO_UNROLL
      for (u64 n = 0; n < numbers; ++n)
        is_same &= number_at(own, row * numbers + n) == number_at(theirs, other_row * numbers + n);
    }
    return is_same;
  }

 private:
  // Or 0, for cells that are read as bytes: strings, and rows of integers.
  static LW_DEVICE u64 numbers_in(const lw_key_column& column) {
    return has_one_number(column) ? 1
           : column.is_float      ? column.cells.width >> lowest_bit(column.number_bytes)
                                  : 0;
  }

  lw_key_columns raw_;
};

}  // namespace lanework::inline LW_BACKEND::relational
