// One step on the tensor cores: the products of 16 rows with 8 queries, over 256 bits or 16 halves. All 32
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

// Named after the first architecture that they suit. Turing has only smaller shapes than Ampere, and no 1-bit
// AND. For Blackwell, ptxas turns the 1-bit instruction into a call of about 100 others.
enum class Instructions { turing, ampere, blackwell };

// Without a 1-bit instruction, a step takes eight rounds of 8-bit ones. Round `r` keeps bit `r` of each of a
// row's bytes, which is worth 2^r, and moves the query's to where it is worth 2^(7 - r). So each bit in both
// adds 128, and 65,536 bits can't overflow.
template <Kind K, Instructions I>
struct Tensor {
  static constexpr bool kIsBytes = K == Kind::bits && I != Instructions::ampere;
  static constexpr u32 kRounds = kIsBytes ? 8 : 1;

  static LW_DEVICE void multiply(Products& sums, Chunk<u64> rows, u64 query, [[maybe_unused]] u32 round) {
    auto a = bit_cast<Chunk<u32>>(rows);
    u32 b[2] = {static_cast<u32>(query), static_cast<u32>(query >> 32)};
    if constexpr (kIsBytes) {
      LW_UNROLL
      for (u32& word : a.at) word &= 0x01010101u << round;
      // The rotation's count is taken modulo 32.
      LW_UNROLL
      for (u32& word : b) word = __funnelshift_l(word, word, 7 - 2 * round) & 0x80808080u >> round;
    }
    if constexpr (I == Instructions::turing) {
      add_half(sums, a.at[0], a.at[2], b[0]);
      add_half(sums, a.at[1], a.at[3], b[1]);
    } else {
      add_whole(sums, a, b);
    }
  }

  // After the last round of the last step.
  template <u32 Count>
  static LW_DEVICE void finish([[maybe_unused]] Products (&sums)[Count]) {
    if constexpr (kIsBytes) {
      LW_UNROLL
      for (u32 i = 0; i < 4 * Count; ++i) sums[i / 4].of[i / 2 % 2][i % 2] /= 128;
    }
  }

 private:
  static LW_DEVICE void add_half(Products& sums, u32 first_row, u32 second_row, u32 query) {
    if constexpr (kIsBytes) {
      LW_UNROLL
      for (u32 i = 0; i < 2; ++i) {
        asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+r"(sums.of[i][0]), "+r"(sums.of[i][1])
                     : "r"(i == 0 ? first_row : second_row), "r"(query));
      }
    } else {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+r"(sums.of[0][0]), "+r"(sums.of[0][1]), "+r"(sums.of[1][0]), "+r"(sums.of[1][1])
          : "r"(first_row), "r"(second_row), "r"(query));
    }
  }

#if __CUDA_ARCH__ >= 800
  static LW_DEVICE void add_whole(Products& sums, Chunk<u32> a, const u32 (&b)[2]) {
#define LW_MULTIPLY(instruction)                                                                        \
  asm volatile("mma.sync.aligned." instruction " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+r"(sums.of[0][0]), "+r"(sums.of[0][1]), "+r"(sums.of[1][0]), "+r"(sums.of[1][1])     \
               : "r"(a.at[0]), "r"(a.at[2]), "r"(a.at[1]), "r"(a.at[3]), "r"(b[0]), "r"(b[1]))
    if constexpr (kIsBytes) {
      LW_MULTIPLY("m16n8k32.row.col.s32.u8.u8.s32");
    } else if constexpr (K == Kind::bits) {
      LW_MULTIPLY("m16n8k256.row.col.s32.b1.b1.s32.and.popc");
    } else {
      LW_MULTIPLY("m16n8k16.row.col.f32.f16.f16.f32");
    }
#undef LW_MULTIPLY
  }
#else
  // Never chosen in code for Turing.
  static LW_DEVICE void add_whole(Products&, Chunk<u32>, const u32 (&)[2]) { __trap(); }
#endif
};

}  // namespace lanework::inline LW_BACKEND::vector
