// Some of the rows, as a bitmap or as a list.
#pragma once

#include <lanework/vector/abi.h>

#include <lanework/core/algorithms.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ListRows;

struct RowSet : lw_vector_row_set {
  static RowSet all() { return {{0, 0, kMax<u32>}}; }
  bool has_all() const { return count == 0 && flip != 0; }

  // The rows from a multiple of 32 on, numbered from 0.
  RowSet after(u64 skipped) const {
    const u32 passed = static_cast<u32>(lesser<u64>(skipped / 32, count));
    return {{words + passed * sizeof(u32), count - passed, flip}};
  }

  // A bit for each of the rows from `row` to the next multiple of 32.
  LW_DEVICE u32 from(u64 wide_row) const {
    const u32 row = static_cast<u32>(wide_row);
    return ((row / 32 < count ? at_address<const u32>(words)[row / 32] : 0) ^ flip) >> row % 32;
  }
  LW_DEVICE bool has(u64 row) const { return from(row) & 1; }
};

struct RowList {
  const u32* rows;
  u64 count;
};

// The set's rows from `first`, a multiple of 32, to before `end`, in scratch memory. Waits.
inline RowList list_rows(Queue queue, RowSet set, u64 first, u64 end) {
  constexpr u32 kShare = 128;
  const auto bits_at = [=] LW_LAMBDA(u64 row) -> u32 {
    return row < end
               ? set.from(row) & static_cast<u32>(low_bits(static_cast<u32>(lesser<u64>(end - row, 32))))
               : 0;
  };
  const u64 shares = divide_up<u64>(end - first, kShare);
  const u64* before = offsets_of(queue, shares, [=] LW_LAMBDA(u64 share) -> u64 {
    u32 count = 0;
    for (u32 row = 0; row < kShare; row += 32) count += count_bits(bits_at(first + share * kShare + row));
    return count;
  });
  const u64 count = queue.read(before + shares);
  u32* rows = queue.scratch<u32>(count);
  // A GPU's neighbouring threads write neighbouring rows.
  constexpr u32 kLanes = LW_CUDA ? 32 : 1;
  const auto list = [=] LW_LAMBDA(u64 thread) {
    const u64 share = thread / kLanes;
    for (u64 row = first + share * kShare, to = before[share]; to < before[share + 1]; row += 32) {
      const u32 bits = bits_at(row);
      for (u32 bit = thread % kLanes; bit < 32; bit += kLanes) {
        if (bits >> bit & 1) rows[to + count_bits(bits & low_bits(bit))] = static_cast<u32>(row + bit);
      }
      to += count_bits(bits);
    }
  };
  queue.for_each<ListRows>(shares * kLanes, list, 1 << 10);
  return {rows, count};
}

}  // namespace lanework::inline LW_BACKEND::vector
