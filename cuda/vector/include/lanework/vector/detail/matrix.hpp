// How vectors lie in memory. Sixteen rows alternate word by word, so that one layout suits a GPU thread that
// walks a row, a tensor core's operand, and a CPU register with a row in each lane.
#pragma once

#include <lanework/vector/abi.h>

#include <cmath>
#include <lanework/core/atomic.hpp>
#include <lanework/core/byte_strings.hpp>
#include <lanework/tile/block.hpp>

#if LW_CUDA
#include <cuda_fp16.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#endif

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ComputeNorms;
struct PlaceVectors;
struct GatherVectors;

inline constexpr u32 kGroupRows = LW_VECTOR_GROUP_ROWS;

enum class Element : u32 { bit = LW_ELEMENT_BIT, f32 = LW_ELEMENT_F32, f16 = LW_ELEMENT_F16 };

// A query is bits or f32, so against f16 it has two words for each of a row's.
template <Element E>
inline constexpr u32 kQueryWords = E == Element::f16 ? 2 : 1;

struct Matrix : lw_vector_matrix {
  LW_ANYWHERE Element kind() const { return static_cast<Element>(element); }

  // The row's next word is `kGroupRows` further on.
  LW_DEVICE u64* row(u64 row) const {
    return at_address<u64>(words) + row / kGroupRows * kGroupRows * row_words + row % kGroupRows;
  }
  LW_DEVICE u64& word(u64 row, u32 word) const { return this->row(row)[word * kGroupRows]; }
  LW_DEVICE float& norm(u64 row) const { return at_address<float>(norms)[row]; }
};

struct FloatPair {
  float first, second;
};

#if !LW_CUDA
template <class T, u32 Size>
struct RegisterOf {
  typedef T type __attribute__((vector_size(Size)));
};

// A finite half in the low bits of each lane. It meets no subnormal float, as those are slow.
template <class Floats, class Words>
[[gnu::always_inline]] inline void widen_half(const Words& half, Floats& value) {
  const Floats if_normal = __builtin_bit_cast(Floats, ((half & 0x7fff) << 13) + (112 << 23));
  const Floats if_subnormal = if_normal + if_normal - 0x1p-14f;
  const Floats magnitude = if_subnormal < if_normal ? if_subnormal : if_normal;
  value = __builtin_bit_cast(Floats, __builtin_bit_cast(Words, magnitude) | (half & 0x8000) << 16);
}
#endif

// The elements of a row's word that meet one word of a query.
template <Element E>
LW_DEVICE FloatPair floats_of(u64 word, [[maybe_unused]] u32 part = 0) {
  if constexpr (E == Element::f32) {
    return bit_cast<FloatPair>(word);
  } else {
    const u32 halves = static_cast<u32>(word >> 32 * part);
#if LW_CUDA
    return bit_cast<FloatPair>(__half22float2(bit_cast<__half2>(halves)));
#else
    RegisterOf<float, 8>::type pair;
    widen_half(RegisterOf<u32, 8>::type{halves, halves >> 16}, pair);
    return bit_cast<FloatPair>(pair);
#endif
  }
}

// Some of the rows.
struct RowSet : lw_vector_row_set {
  // A bit for each of the rows from `row` to the next multiple of 32.
  LW_DEVICE u32 from(u64 wide_row) const {
    const u32 row = static_cast<u32>(wide_row);
    return ((row / 32 < count ? at_address<const u32>(words)[row / 32] : 0) ^ flip) >> row % 32;
  }
  LW_DEVICE bool has(u64 row) const { return from(row) & 1; }
};

template <Element E>
void set_norms(Queue queue, Matrix matrix, u64 first, u64 count) {
  // A few wide rows, such as a query, would keep a thread each for a long time.
  const u32 lanes = LW_CUDA && count < 4096 ? 32 : 1;
  const auto set_norm = [=] LW_LAMBDA(u64 i) {
    const u64 row = first + i / lanes;
    double squares = 0;
    for (u32 word = static_cast<u32>(i % lanes); word < matrix.row_words; word += lanes) {
      for (u32 part = 0; part < kQueryWords<E>; ++part) {
        const auto [a, b] = floats_of<E>(matrix.word(row, word), part);
        squares += double{a} * a + double{b} * b;
      }
    }
#if LW_CUDA
    if (lanes > 1) squares = reduce_in_warp(squares, [](double a, double b) { return a + b; });
#endif
    if (i % lanes == 0) matrix.norm(row) = static_cast<float>(sqrt(squares));
  };
  queue.for_each<ComputeNorms>(count * lanes, set_norm, divide_up(1u << 16, matrix.row_words));
}

inline void place_vectors(Queue queue, const lw_vector_matrix* raw, u64 first, u64 count, const u8* vectors) {
  const Matrix matrix{*raw};
  queue.for_each<PlaceVectors>(count * matrix.row_words, [=] LW_LAMBDA(u64 i) {
    const u64 row = i / matrix.row_words;
    const u32 word = static_cast<u32>(i % matrix.row_words),
              left = matrix.row_bytes - lesser(8 * word, matrix.row_bytes);
    const Bytes vector{vectors + row * matrix.row_bytes, matrix.row_bytes};
    u64 bits = left >= 8 ? vector.word_at<u64>(8 * word) : 0;
    for (u32 byte = 0; left < 8 && byte < left; ++byte) bits |= u64{vector.data[8 * word + byte]} << 8 * byte;
    matrix.word(first + row, word) = bits;
  });
  if (matrix.kind() == Element::f32) set_norms<Element::f32>(queue, matrix, first, count);
  if (matrix.kind() == Element::f16) set_norms<Element::f16>(queue, matrix, first, count);
}

inline void gather_vectors(Queue queue, const lw_vector_matrix* raw, const u32* rows, u64 count,
                           u8* vectors) {
  const Matrix matrix{*raw};
  queue.for_each<GatherVectors>(count * matrix.row_words, [=] LW_LAMBDA(u64 i) {
    const u32 word = static_cast<u32>(i % matrix.row_words);
    const u64 bits = matrix.word(rows[i / matrix.row_words], word);
    u8* to = vectors + i / matrix.row_words * matrix.row_bytes + 8 * word;
    for (u32 byte = 0; byte < lesser(matrix.row_bytes - 8 * word, 8); ++byte)
      to[byte] = static_cast<u8>(bits >> 8 * byte);
  });
}

}  // namespace lanework::inline LW_BACKEND::vector
