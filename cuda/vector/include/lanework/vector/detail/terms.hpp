// The sizes of tiles, and the terms that a screen adds to a product. float_screen.hpp derives them.
#pragma once

#include <cmath>
#include <lanework/core/atomic.hpp>

namespace lanework::inline LW_BACKEND::vector {

// Scans treat all numbers as floats.
enum class Kind { bits, floats };

inline constexpr u32 kQueryTile = LW_CUDA ? 128 : 32, kRowTile = 256, kBlockPieces = 8;

// A piece is an octet of halves, or two words of bits.
using Piece = Chunk<u64>;

struct alignas(16) RowTerms {
  float error, bias, length, unused = 0;

  static LW_DEVICE RowTerms never() { return {-INFINITY, 0, 0}; }
  static LW_DEVICE RowTerms always() { return {INFINITY, 0, 0}; }
};

struct alignas(16) QueryTerms {
  float gain, offset, reach, unused = 0;

  static LW_DEVICE QueryTerms never() { return {0, -INFINITY, 0}; }
  static LW_DEVICE QueryTerms always() { return {0, INFINITY, 0}; }
};

// Below 0 unless the pair is a hit.
LW_DEVICE float score(float product, const RowTerms& row, const QueryTerms& query) {
  return product + row.error + query.gain * row.bias + query.reach * row.length + query.offset;
}

}  // namespace lanework::inline LW_BACKEND::vector
