// How vectors lie in memory. Numbers lie row by row, as callers have them. The index interleaves sixteen rows
// of bits word by word, so that one layout suits a GPU thread that walks a row, a tensor core's operand, and
// a CPU register with a row in each lane.
#pragma once

#include <lanework/vector/abi.h>

#include <lanework/core/atomic.hpp>
#include <lanework/core/byte_strings.hpp>
#include <lanework/tile/block.hpp>
#include <lanework/vector/detail/terms.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct CopyRows;

inline constexpr u32 kGroupRows = LW_VECTOR_GROUP_ROWS;

enum class Element : u32 {
  bit = LW_ELEMENT_BIT,
  f32 = LW_ELEMENT_F32,
  f16 = LW_ELEMENT_F16,
  bf16 = LW_ELEMENT_BF16,
  i8 = LW_ELEMENT_I8,
  u8 = LW_ELEMENT_U8,
};

LW_ANYWHERE u32 bytes_of(Element element) {
  return element == Element::f32 ? 4 : element == Element::f16 || element == Element::bf16 ? 2 : 1;
}

struct Matrix : lw_vector_matrix {
  u32 row_words;
  // An octet is eight numbers. So many of a row's can be loaded whole.
  u32 whole_octets;

  Matrix(const lw_vector_matrix& raw) : lw_vector_matrix(raw), row_words(divide_up(row_bytes, 8)) {
    const bool is_aligned = (address | stride) % lesser(8 * bytes_of(type()), 16) == 0;
    whole_octets = is_aligned || !LW_CUDA ? width / 8 : 0;
  }

  // For so many codes of this one's width, in scratch memory that may hold anything.
  Matrix interleaved(Queue queue, u64 rows) const {
    const u64* words = queue.scratch<u64>(divide_up<u64>(rows, kGroupRows) * kGroupRows * row_words);
    return lw_vector_matrix{
        reinterpret_cast<u64>(words), row_words * sizeof(u64), row_bytes, element, width, true};
  }

  LW_ANYWHERE Element type() const { return static_cast<Element>(element); }
  LW_ANYWHERE bool has_bits() const { return type() == Element::bit; }
  LW_ANYWHERE u32 octets() const { return divide_up(width, 8); }

  // If it isn't interleaved.
  LW_DEVICE u8* bytes(u64 row) const { return at_address<u8>(address + row * stride); }

  // If it is. The row's next word is `kGroupRows` further on.
  LW_DEVICE u64* row(u64 row) const {
    return at_address<u64>(address) + row / kGroupRows * kGroupRows * row_words + row % kGroupRows;
  }
  LW_DEVICE u64& word(u64 row, u32 word) const { return this->row(row)[word * kGroupRows]; }

  // These take either layout. A row's last word is padded with zeroes.
  LW_DEVICE u64 load(u64 row, u32 word) const {
    if (is_interleaved) return this->word(row, word);
    const u32 left = row_bytes - 8 * word;
    if (left >= 8) return Bytes{bytes(row), row_bytes}.word_at<u64>(8 * word);
    u64 bits = 0;
    for (u32 byte = 0; byte < left; ++byte) bits |= u64{bytes(row)[8 * word + byte]} << 8 * byte;
    return bits;
  }
  LW_DEVICE void store(u64 row, u32 word, u64 bits) const {
    if (is_interleaved) return void(this->word(row, word) = bits);
    u8* to = bytes(row) + 8 * word;
    if ((address | stride) % 8 == 0) return void(*reinterpret_cast<u64*>(to) = bits);
    for (u32 byte = 0; byte < lesser(row_bytes - 8 * word, 8); ++byte)
      to[byte] = static_cast<u8>(bits >> 8 * byte);
  }
};

inline void copy_rows(Queue queue, const lw_vector_matrix* source, const u32* picks, u64 count,
                      const lw_vector_matrix* target, u64 first) {
  const Matrix from(*source), to(*target);
  queue.for_each<CopyRows>(count * from.row_words, [=] LW_LAMBDA(u64 i) {
    const u64 row = i / from.row_words;
    const u32 word = static_cast<u32>(i % from.row_words);
    to.store(first + row, word, from.load(picks ? picks[row] : row, word));
  });
}

}  // namespace lanework::inline LW_BACKEND::vector
