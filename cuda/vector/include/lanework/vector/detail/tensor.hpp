// One tensor-core instruction: the products of 16 rows with 8 queries, over 256 bits or 16 halves. All 32
// lanes make the call.
//
// A lane holds a quarter of two rows and of one query, each as one word. Which elements those are doesn't
// matter to a product, so long as rows and queries agree. With `g = lane / 4` and `t = lane % 4`, it gives
// quarter `t` of the rows `2g` and `2g + 1` and of the query `g`. It gets those rows' products with the
// queries `2t` and `2t + 1`.
#pragma once

#include <lanework/core/peers.hpp>
#include <lanework/vector/detail/matrix.hpp>

namespace lanework::inline LW_BACKEND::vector {

inline constexpr u32 kTileRows = 16, kTileQueries = 8;

// The bits of floats. For bit vectors they are counts, which as floats are the counts times 2^-149.
struct Products {
  u32 of[2][2];  // by row, then by query
};

template <bool IsBits>
LW_DEVICE void multiply(Products& sums, Chunk<u64> rows, u64 query) {
#if __CUDA_ARCH__ >= 800
  const auto a = bit_cast<Chunk<u32>>(rows);
#define LW_MULTIPLY(instruction)                                                                        \
  asm volatile("mma.sync.aligned." instruction " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+r"(sums.of[0][0]), "+r"(sums.of[0][1]), "+r"(sums.of[1][0]), "+r"(sums.of[1][1])     \
               : "r"(a.at[0]), "r"(a.at[2]), "r"(a.at[1]), "r"(a.at[3]), "r"(static_cast<u32>(query)),  \
                 "r"(static_cast<u32>(query >> 32)))
  if constexpr (IsBits) {
    LW_MULTIPLY("m16n8k256.row.col.s32.b1.b1.s32.and.popc");
  } else {
    LW_MULTIPLY("m16n8k16.row.col.f32.f16.f16.f32");
  }
#undef LW_MULTIPLY
#else
  // Turing has neither instruction.
  LW_NO_UNROLL
  for (u32 quarter = 0; quarter < 4; ++quarter) {
    LW_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      const u64 theirs = __shfl_sync(~0u, rows.at[i / 2], lane_in_warp() / 4 * 4 + quarter);
      const u64 ours = __shfl_sync(~0u, query, (lane_in_warp() % 4 * 2 + i % 2) * 4 + quarter);
      u32& sum = sums.of[i / 2][i % 2];
      if constexpr (IsBits) {
        sum += count_bits(ours & theirs);
      } else {
        for (u32 part = 0; part < 2; ++part) {
          const FloatPair a = floats_of<Element::f16>(ours, part), b = floats_of<Element::f16>(theirs, part);
          sum = bit_cast<u32>(a.first * b.first + a.second * b.second + bit_cast<float>(sum));
        }
      }
    }
  }
#endif
}

// Four floats times `factor`, as a word of halves.
LW_DEVICE u64 halves_of(FloatPair low, FloatPair high, float factor) {
  return bit_cast<u32>(__floats2half2_rn(low.first * factor, low.second * factor)) |
         u64{bit_cast<u32>(__floats2half2_rn(high.first * factor, high.second * factor))} << 32;
}

}  // namespace lanework::inline LW_BACKEND::vector
