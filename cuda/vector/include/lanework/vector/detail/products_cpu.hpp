// The two ways in which the CPU multiplies tiles of queries and rows. In both, a vector is a series of 32-bit
// words, and one word of a row meets that word of a register of queries.
#pragma once

#include <lanework/vector/detail/operands.hpp>
#include <lanework/vector/detail/simd.hpp>

namespace lanework::inline LW_BACKEND::vector {

// How a row's sums stand for its products: the factor between them, and what its rounding adds to the error.
struct Rounding {
  float unit, error;
};

LW_BEGIN_SIMD

// A word is a float.
struct FloatProducts {
  template <class Set>
  using Sums = typename Set::Floats;

  static u32 words_of(u32 width) { return width; }

  static Rounding store_row(const EightFloats* numbers, u32 width, float, EightWords* to, u32 stride) {
    for (u32 octet = 0; 8 * octet < width; ++octet) to[octet * stride] = EightWords(numbers[octet]);
    return {1, 0};
  }

  template <class Set>
  static void add(Sums<Set>& sums, const Sums<Set>& queries, u32 word) {
    sums += queries * bit_cast<float>(word);
  }

  template <class Set>
  static void finish(typename Set::Floats& products, const Sums<Set>& sums, float) {
    products = sums;
  }
};

// A word is two 16-bit integers, for numbers that are 8 apart. x86 multiplies those at twice the rate.
//
// Each vector is scaled to a length of at most `kLength`, so no number or sum overflows. Rounding then moves
// it by about half the root of its width, and a product by that much of each vector's length.
struct ShortProducts {
  template <class Set>
  using Sums = typename Set::Counts;

  static constexpr float kLength = 32'000;

  // Narrow rows are bound by the rest of the screen, and gain more from its being tight.
  static bool suit(u32 width) { return kHasPairProducts && width > 16; }

  static u32 words_of(u32 width) { return divide_up(width, 16) * 8; }

  // The numbers are padded with zeroes, and their `squares` add up to about this. If that isn't finite, the
  // row passes whatever its words are.
  static Rounding store_row(const EightFloats* numbers, u32 width, float squares, EightWords* to,
                            u32 stride) {
    // The addition covers squares that underflow.
    const float length = sqrtf(squares) + 0x1p-30f;
    for (u32 i = 0; 16 * i < width; ++i)
      pack(to[i * stride], numbers[2 * i], numbers[2 * i + 1], kLength / length);
    return {length / (kLength * kLength), length * sqrtf(static_cast<float>(width)) * (1.02f / kLength)};
  }

  // In place. A query's length is at most 1.
  static void convert_queries(Queue queue, QueryOperands operands, const Matrix& queries, u64 count) {
    // The octets that hold one number of each of a tile's queries, and those that hold eight.
    constexpr u32 kAcross = kQueryTile / 8, kRun = 8 * kAcross;
    queue.for_each(divide_up<u64>(count, kQueryTile), [&](u64 tile) {
      Octet* numbers = static_cast<Octet*>(operands.memory) + tile * blocks_of(queries) * 64 * kAcross;
      for (u32 i = 0; i < words_of(queries.width) * kAcross; ++i) {
        // Two runs of floats become one of words.
        const u32 low = i / kRun * 2 * kRun + i % kRun;
        EightWords words;
        pack(words, __builtin_bit_cast(EightFloats, numbers[low]),
             __builtin_bit_cast(EightFloats, numbers[low + kRun]), kLength);
        __builtin_memcpy(numbers + i, &words, sizeof words);
      }
    });
  }

  template <class Set>
  static void add(Sums<Set>& sums, const Sums<Set>& queries, u32 word) {
    Set::add_pair_products(sums, queries, word);
  }

  template <class Set>
  static void finish(typename Set::Floats& products, const Sums<Set>& sums, float unit) {
    products = __builtin_convertvector(sums, typename Set::Floats) * unit;
  }

 private:
  static void pack(EightWords& words, const EightFloats& low, const EightFloats& high, float scale) {
    // The addition rounds a number, and leaves it in the float's last bits.
    constexpr float kOrigin = 0x1.8p23f;
    words = (EightWords(low * scale + kOrigin) & 0xffff) | EightWords(high * scale + kOrigin) << 16;
  }
};

LW_END_SIMD

}  // namespace lanework::inline LW_BACKEND::vector
