// The scan of float vectors on any GPU's tensor cores. A warp accumulates the products of some rows with a
// *panel* of queries. With few queries it centres the rows and rounds them to halves as it loads them, at the
// speed of memory. With many, scan_staged.hpp has done that already.
#pragma once

#include <lanework/vector/detail/hit_queue.hpp>
#include <lanework/vector/detail/tensor.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ScanFloats;

// A lane has a quarter of two rows from each tile, as tensor.hpp describes. This is its `i`th.
LW_DEVICE u32 lane_row(u32 i) { return i / 2 * kTileRows + lane_in_warp() / 4 * 2 + i % 2; }

// Rows as the caller has them, with elements of `Size` bytes.
template <u32 Size>
class PlainRows {
 public:
  static constexpr u32 kTiles = 2;

  LW_DEVICE PlainRows(const AllPairs& pairs, const Prepared& prepared, u64 first, u64)
      : matrix_(pairs.rows), prepared_(prepared), scale_(prepared.frame.frame->scale) {
    LW_UNROLL
    for (u32 i = 0; i < 2 * kTiles; ++i) rows_[i] = pairs.float_row(first + lane_row(i));
  }

  // Gets the lane's two pieces of each row's block under way.
  LW_DEVICE void load(u32 block) {
    const u32 first = block * kBlockPieces + lane_in_warp() % 4;
    if ((block + 1) * kBlockPieces <= matrix_.whole_octets) {
      LW_UNROLL
      for (u32 i = 0; i < 4 * kTiles; ++i)
        loaded_[i % 2][i / 2] = load_whole<Size>(rows_[i / 2], first + i % 2 * 4);
    } else {
      LW_UNROLL
      for (u32 i = 0; i < 4 * kTiles; ++i)
        loaded_[i % 2][i / 2] = load_packed<Size>(matrix_, rows_[i / 2], first + i % 2 * 4);
    }
  }

  LW_DEVICE void operands(u32 piece, u32 half, Piece (&pieces)[2 * kTiles]) {
    const Octet centre = prepared_.frame.centre[piece];
    LW_UNROLL
    for (u32 i = 0; i < 2 * kTiles; ++i)
      pieces[i] = halves_of(sums_[i].add(unpack(matrix_.type(), loaded_[half][i]), centre, scale_));
  }

  LW_DEVICE RowTerms terms(u32 i) const {
    return prepared_.screen.row(sums_[i].template of_lanes<4>(),
                                static_cast<float>(prepared_.frame.frame->centre_length));
  }

 private:
  const Matrix& matrix_;
  const Prepared& prepared_;
  float scale_;
  const u8* rows_[2 * kTiles];
  Packed<Size> loaded_[2][2 * kTiles];
  RowSums sums_[2 * kTiles];
};

class StagedRows {
 public:
  static constexpr u32 kTiles = 4;

  LW_DEVICE StagedRows(const AllPairs& pairs, const Prepared& prepared, u64 first, u64 first_staged)
      : staging_(prepared.staging), first_(first - first_staged), blocks_(blocks_of(pairs.rows)) {}

  LW_DEVICE void load(u32) {}

  LW_DEVICE void operands(u32 piece, u32, Piece (&pieces)[2 * kTiles]) const {
    LW_UNROLL
    for (u32 i = 0; i < 2 * kTiles; ++i) {
      const Piece* first = staging_.rows + place_of_piece<kRowTile>(first_ + lane_row(i % 2), piece, blocks_);
      pieces[i] = atomic::load_chunk<Load::settled>(first + i / 2 * kTileRows * kBlockPieces);
    }
  }

  LW_DEVICE RowTerms terms(u32 i) const { return staging_.terms[first_ + lane_row(i)]; }

 private:
  const Staging& staging_;
  u64 first_;
  u32 blocks_;
};

// `first_query` is a multiple of the panel's queries, among all of the search's.
template <Instructions I, u32 QueryTiles, class Rows>
LW_DEVICE void multiply_panel(Products (&sums)[QueryTiles][Rows::kTiles], Rows& rows, const Piece* queries,
                              u64 first_query, u64 end_query, u32 blocks) {
  LW_NO_UNROLL
  for (u32 block = 0; block < blocks; ++block) {
    rows.load(block);
    LW_UNROLL
    for (u32 half = 0; half < 2; ++half) {
      const u32 piece = block * kBlockPieces + half * 4 + lane_in_warp() % 4;
      Piece theirs[2 * Rows::kTiles];
      rows.operands(piece, half, theirs);
      const u64 query = first_query + lane_in_warp() / 4;
      const Piece* first = queries + place_of_piece<kQueryTile>(query, piece, blocks);
      LW_UNROLL
      for (u32 tile = 0; tile < QueryTiles; ++tile) {
        const Piece ours = query + tile * kTileQueries < end_query
                               ? atomic::load_chunk<Load::settled>(first + tile * kTileQueries * kBlockPieces)
                               : Piece{};
        LW_UNROLL
        for (u32 n = 0; n < 2 * Rows::kTiles; ++n) {
          const u32 i = n % Rows::kTiles, word = n / Rows::kTiles;
          Tensor<Kind::floats, I>::multiply(
              sums[tile][i], {theirs[2 * i].at[word], theirs[2 * i + 1].at[word]}, ours.at[word], 0);
        }
      }
    }
  }
}

// The queries of a scan, padded at both ends to whole panels.
struct Panels {
  const QueryTerms* terms;
  u32 lead, count;

  static Panels of(Queue queue, const AllPairs& pairs, const Prepared& prepared, Candidates candidates,
                   u32 size) {
    const u32 lead = pairs.first_query % size,
              count = static_cast<u32>(divide_up<u64>(lead + pairs.lists, size));
    return {query_terms(queue, pairs, prepared, candidates, lead, u64{count} * size), lead, count};
  }
};

// Screens the positions from `first` to before `end`. Neighbouring warps share their rows.
template <Instructions I, u32 QueryTiles, class Rows>
void scan_floats(Queue queue, AllPairs pairs, Prepared prepared, Candidates candidates, Panels panels,
                 u64 first, u64 end) {
  constexpr u32 kRows = Rows::kTiles * kTileRows, kQueries = QueryTiles * kTileQueries;
  constexpr u32 kBlocksPerSm = QueryTiles == 1 ? 4 : Rows::kTiles == 2 ? 3 : 2;
  const u64 threads = divide_up<u64>(end - first, kRows) * panels.count * 32;
  queue.launch<128, kBlocksPerSm, ScanFloats>(threads, [=] LW_LAMBDA(u64 thread) {
    if (thread >= threads) return;
    const u64 first_row = first + thread / 32 / panels.count * kRows;
    const u32 panel = static_cast<u32>(thread / 32 % panels.count) * kQueries;
    Rows rows(pairs, prepared, first_row, first);
    Products sums[QueryTiles][Rows::kTiles] = {};
    multiply_panel<I>(sums, rows, static_cast<const Piece*>(prepared.queries.memory),
                      pairs.first_query - panels.lead + panel, pairs.first_query + pairs.lists,
                      blocks_of(pairs.rows));

    // A word of hits is for two of the lane's rows.
    const u32 first_query = panel + lane_in_warp() % 4 * 2;
    u32 hits[Rows::kTiles] = {};
    LW_UNROLL
    for (u32 i = 0; i < 2 * Rows::kTiles; ++i) {
      const RowTerms terms = rows.terms(i);
      LW_UNROLL
      for (u32 n = 0; n < 2 * QueryTiles; ++n) {
        const QueryTerms query = panels.terms[first_query + n / 2 * kTileQueries + n % 2];
        if (!(score(bit_cast<float>(sums[n / 2][i / 2].of[i % 2][n % 2]), terms, query) < 0))
          hits[i / 2] |= 1 << (2 * n + i % 2);
      }
    }
    HitQueue<Kind::floats, true> hit_queue(pairs, candidates, prepared.backlog);
    LW_UNROLL
    for (u32 tile = 0; tile < Rows::kTiles; ++tile) {
      hit_queue.add(hits[tile], [&](u32 bit) {
        return Hit{first_query + bit / 4 * kTileQueries + bit / 2 % 2 - panels.lead,
                   static_cast<u32>(first_row) + lane_row(2 * tile + bit % 2)};
      });
    }
    hit_queue.flush();
  });
}

// Memory sets the pace, so Turing's instructions serve every GPU.
template <u32 QueryTiles>
void scan_plain_floats(Queue queue, AllPairs pairs, const Prepared& prepared, Candidates candidates) {
  constexpr Instructions kAny = Instructions::turing;
  const u32 size = bytes_of(pairs.rows.type());
  const auto scan = size == 4   ? scan_floats<kAny, QueryTiles, PlainRows<4>>
                    : size == 2 ? scan_floats<kAny, QueryTiles, PlainRows<2>>
                                : scan_floats<kAny, QueryTiles, PlainRows<1>>;
  scan(queue, pairs, prepared, candidates,
       Panels::of(queue, pairs, prepared, candidates, QueryTiles * kTileQueries), 0, pairs.length);
}

}  // namespace lanework::inline LW_BACKEND::vector
