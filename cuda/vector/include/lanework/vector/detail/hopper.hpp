// The interface of hopper.cu, which multiplies staged tiles with `wgmma` and screens the products. It is a
// file of its own, as it needs the sm_90a target.
#pragma once

#include <lanework/core/queue.hpp>
#include <lanework/vector/detail/terms.hpp>

namespace lanework::inline LW_BACKEND::vector {

// Item `i` is the row tile `i / query_tiles` against the query tile `i % query_tiles`. Its hits come in 32
// units, each of a word for each lane of one warp.
struct TileProducts {
  static constexpr u32 kUnits = 32, kWordsPerItem = kUnits * (1 + 32);

  const Piece *queries, *rows;
  const QueryTerms* query_terms;
  const RowTerms* row_terms;
  u32* hits;
  u32 query_tiles, row_tiles, blocks;

  LW_ANYWHERE u32 items() const { return query_tiles * row_tiles; }
  // The lanes that have hits. Only their words are written.
  LW_DEVICE u32& lanes_of(u32 unit) const { return hits[unit]; }
  LW_DEVICE u32& word_of(u32 unit, u32 lane) const { return hits[items() * kUnits + u64{unit} * 32 + lane]; }

  // The pair that a bit stands for, which follows from where `wgmma` leaves its sums.
  LW_DEVICE u32 query_of(u32 unit, u32 lane, u32 bit) const {
    return unit / kUnits % query_tiles * kQueryTile + unit % kUnits / 4 * 16 + bit / 2 % 2 * 8 + lane / 4;
  }
  LW_DEVICE u32 row_of(u32 unit, u32 lane, u32 bit) const {
    return unit / kUnits / query_tiles * kRowTile + unit % 4 * 64 + bit / 4 * 8 + lane % 4 * 2 + bit % 2;
  }
};

// Whether this GPU is a Hopper, and the library was built with its instructions.
bool has_hopper_code();

void multiply_tiles(Queue queue, Kind kind, const TileProducts& job);

}  // namespace lanework::inline LW_BACKEND::vector
