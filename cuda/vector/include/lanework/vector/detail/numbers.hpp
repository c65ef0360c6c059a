// Loads a vector's numbers as floats, which hold every element type exactly. They go eight at a time: an
// *octet* here is eight numbers, not a byte.
#pragma once

#include <lanework/vector/detail/matrix.hpp>

#if LW_CUDA
#include <cuda_fp16.h>
#endif

namespace lanework::inline LW_BACKEND::vector {

struct alignas(16) Octet {
  float at[8];
};

// An octet as it is stored.
template <u32 Size>
struct Packed {
  u32 words[2 * Size];
};

#if !LW_CUDA
template <class T, u32 Size>
struct RegisterOf {
  typedef T type __attribute__((vector_size(Size)));
};
#endif

// Starts to bring a line of memory into the cache that all cores share.
LW_DEVICE void prefetch_line(const u8* address) {
#if LW_CUDA
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#else
  __builtin_prefetch(address);
#endif
}

// For one of the matrix's `whole_octets`.
template <u32 Size>
LW_DEVICE Packed<Size> load_whole(const u8* row, u32 octet) {
  Packed<Size> packed;
  const u8* from = row + octet * sizeof packed;
#if LW_CUDA
  using Piece = Choose<Size == 1, uint2, uint4>;
  LW_UNROLL
  for (u32 i = 0; i < sizeof packed / sizeof(Piece); ++i) {
    const Piece piece = __ldg(reinterpret_cast<const Piece*>(from) + i);
    memcpy(packed.words + 4 * i, &piece, sizeof piece);
  }
#else
  __builtin_memcpy(&packed, from, sizeof packed);
#endif
  return packed;
}

#if LW_CUDA
// Likewise, for a caller that goes on through the row. Halves come a line at a time, so L2 fetches the next
// too.
template <u32 Size>
LW_DEVICE Packed<Size> load_in_sequence(const u8* row, u32 octet) {
#if __CUDA_ARCH__ >= 800
  if constexpr (Size == 2) {
    Packed<Size> packed;
    asm volatile("ld.global.nc.L2::256B.v4.b32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(packed.words[0]), "=r"(packed.words[1]), "=r"(packed.words[2]), "=r"(packed.words[3])
                 : "l"(row + octet * sizeof packed));
    return packed;
  } else
#endif
    return load_whole<Size>(row, octet);
}
#endif

// For any octet. Numbers past the width are zeroes.
template <u32 Size>
LW_DEVICE Packed<Size> load_packed(const Matrix& matrix, const u8* row, u32 octet) {
  if (octet < matrix.whole_octets) return load_whole<Size>(row, octet);
  using Stored = Choose<Size == 4, u32, Choose<Size == 2, unsigned short, u8>>;
  Packed<Size> packed{};
  LW_UNROLL
  for (u32 i = 0; i < 8; ++i) {
    if (8 * octet + i < matrix.width)
      packed.words[i * Size / 4] |= u32{reinterpret_cast<const Stored*>(row)[8 * octet + i]}
                                    << i * Size % 4 * 8;
  }
  return packed;
}

LW_DEVICE Octet unpack(Element, const Packed<4>& packed) { return bit_cast<Octet>(packed); }

#if LW_CUDA
LW_DEVICE Octet unpack(Element element, const Packed<2>& packed) {
  Octet octet;
  if (element == Element::f16) {
    LW_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      const float2 pair = __half22float2(bit_cast<__half2>(packed.words[i]));
      octet.at[2 * i] = pair.x, octet.at[2 * i + 1] = pair.y;
    }
  } else {
    LW_UNROLL
    for (u32 i = 0; i < 8; ++i)
      octet.at[i] = bit_cast<float>(i % 2 ? packed.words[i / 2] & 0xffff0000 : packed.words[i / 2] << 16);
  }
  return octet;
}

// A byte becomes the last bits of the float 2^23, which is quicker than a conversion.
LW_DEVICE Octet unpack(Element element, const Packed<1>& packed) {
  const u32 signs = element == Element::i8 ? 0x80808080 : 0;
  const float origin = element == Element::i8 ? 0x1p23f + 128 : 0x1p23f;
  Octet octet;
  LW_UNROLL
  for (u32 i = 0; i < 8; ++i)
    octet.at[i] =
        bit_cast<float>(__byte_perm(packed.words[i / 4] ^ signs, 0x4b000000, 0x7440 + i % 4)) - origin;
  return octet;
}
#else
// Eight lanes. They are passed by reference, as their calling convention depends on the instruction set.
using EightFloats = RegisterOf<float, 32>::type;
using EightWords = RegisterOf<u32, 32>::type;

// It meets no subnormal float, as those are slow.
inline Octet unpack(Element element, const Packed<2>& packed) {
  const EightWords half =
      __builtin_convertvector(bit_cast<RegisterOf<unsigned short, 16>::type>(packed), EightWords);
  if (element == Element::bf16) return __builtin_bit_cast(Octet, half << 16);
  const EightWords shifted = (half & 0x7fff) << 13;
  const EightFloats if_normal = EightFloats(shifted + (112 << 23)),
                    if_subnormal = if_normal + if_normal - 0x1p-14f;
  const EightWords finite = EightWords(if_subnormal < if_normal ? if_subnormal : if_normal);
  return __builtin_bit_cast(Octet, (if_normal >= 0x1p16f ? shifted | 0x7f800000 : finite) | (half & 0x8000)
                                                                                                << 16);
}

inline Octet unpack(Element element, const Packed<1>& packed) {
  using Ints = RegisterOf<int, 32>::type;
  const int sign = element == Element::i8 ? 0x80 : 0;
  const Ints bytes = __builtin_convertvector(bit_cast<RegisterOf<u8, 8>::type>(packed), Ints);
  return __builtin_bit_cast(Octet, __builtin_convertvector((bytes ^ sign) - sign, EightFloats));
}
#endif

template <u32 Size>
LW_DEVICE Octet load_octet(const Matrix& matrix, const u8* row, u32 octet) {
  return unpack(matrix.type(), load_packed<Size>(matrix, row, octet));
}

LW_DEVICE Octet load_octet(const Matrix& matrix, const u8* row, u32 octet) {
  const u32 size = bytes_of(matrix.type());
  if (size == 4) return load_octet<4>(matrix, row, octet);
  return size == 2 ? load_octet<2>(matrix, row, octet) : load_octet<1>(matrix, row, octet);
}

// The number with these bits.
LW_DEVICE float number_of(Element element, u32 bits) {
  if (bytes_of(element) == 4) return bit_cast<float>(bits);
  return (bytes_of(element) == 2 ? unpack(element, Packed<2>{{bits}}) : unpack(element, Packed<1>{{bits}}))
      .at[0];
}

LW_DEVICE u32 bits_at(const Matrix& matrix, const u8* row, u32 dimension) {
  const u32 size = bytes_of(matrix.type());
  if (size == 4) return reinterpret_cast<const u32*>(row)[dimension];
  return size == 2 ? reinterpret_cast<const unsigned short*>(row)[dimension] : row[dimension];
}

LW_DEVICE float number_at(const Matrix& matrix, const u8* row, u32 dimension) {
  return number_of(matrix.type(), bits_at(matrix, row, dimension));
}

LW_DEVICE bool is_finite(float number) { return (bit_cast<u32>(number) & 0x7fffffff) < 0x7f800000; }

}  // namespace lanework::inline LW_BACKEND::vector
