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
template <u32 Size, u32 Tiles>
class PlainRows {
 public:
  static constexpr u32 kTiles = Tiles;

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
        loaded_[i % 2][i / 2] = load_in_sequence<Size>(rows_[i / 2], first + i % 2 * 4);
    } else {
      LW_UNROLL
      for (u32 i = 0; i < 4 * kTiles; ++i)
        loaded_[i % 2][i / 2] = load_packed<Size>(matrix_, rows_[i / 2], first + i % 2 * 4);
    }
  }

  LW_DEVICE void operands(const Octet& centre, u32 half, Piece (&pieces)[2 * kTiles]) {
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

  LW_DEVICE void load(u32 block) { block_ = block; }

  LW_DEVICE void operands(const Octet&, u32 half, Piece (&pieces)[2 * kTiles]) const {
    const u32 piece = block_ * kBlockPieces + half * 4 + lane_in_warp() % 4;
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
  u32 blocks_, block_ = 0;
};

inline constexpr u32 kScanThreads = 128;

// A panel's queries and the centre, for one block of the width, in shared memory. They arrive together with
// the rows. Loading each where it is used would make a scan a third slower, or with a whole panel twice as
// slow.
template <u32 QueryTiles>
struct PanelBlock {
  static constexpr u32 kPieces = QueryTiles * kTileQueries * kBlockPieces;

  // The eight lanes that load together have two queries, and so get all the banks.
  LW_DEVICE Piece& of(u32 query, u32 piece) {
    return queries[query * kBlockPieces + (piece ^ query % 2 * 4)];
  }

  // All the threads share the work. Queries from `end_query` on are zeroes.
  LW_DEVICE void load(const Prepared& prepared, u64 first_query, u64 end_query, u32 block, u32 blocks) {
    constexpr u32 kTurns = divide_up(kPieces, kScanThreads), kCentrePieces = sizeof centre / sizeof(Piece);
    const u32 query = threadIdx.x / kBlockPieces, piece = threadIdx.x % kBlockPieces;
    const Piece* first =
        static_cast<const Piece*>(prepared.queries.memory) +
        place_of_piece<kQueryTile>(first_query + query, block * kBlockPieces + piece, blocks);
    Piece held[kTurns], of_centre{};
    LW_UNROLL
    for (u32 turn = 0; turn < kTurns; ++turn) {
      const u32 own = query + turn * (kScanThreads / kBlockPieces);
      held[turn] = own * kBlockPieces < kPieces && first_query + own < end_query ? first[turn * kScanThreads]
                                                                                 : Piece{};
    }
    if (threadIdx.x < kCentrePieces)
      of_centre = reinterpret_cast<const Piece*>(prepared.frame.centre + block * kBlockPieces)[threadIdx.x];
    LW_UNROLL
    for (u32 turn = 0; turn < kTurns; ++turn) {
      const u32 own = query + turn * (kScanThreads / kBlockPieces);
      if (own * kBlockPieces < kPieces) of(own, piece) = held[turn];
    }
    if (threadIdx.x < kCentrePieces) reinterpret_cast<Piece*>(centre)[threadIdx.x] = of_centre;
  }

  Piece queries[kPieces];
  Octet centre[kBlockPieces];
};

// `first_query` is a multiple of the panel's queries, among all of the search's. All the threads make the
// call.
template <Instructions I, u32 QueryTiles, class Rows>
LW_DEVICE void multiply_panel(Products (&sums)[QueryTiles][Rows::kTiles], Rows& rows,
                              const Prepared& prepared, u64 first_query, u64 end_query, u32 blocks) {
  // With two, one barrier for each block is enough.
  __shared__ PanelBlock<QueryTiles> in_turn[2];
  LW_NO_UNROLL
  for (u32 block = 0; block < blocks; ++block) {
    PanelBlock<QueryTiles>& panel = in_turn[block % 2];
    rows.load(block);
    panel.load(prepared, first_query, end_query, block, blocks);
    __syncthreads();
    LW_UNROLL
    for (u32 half = 0; half < 2; ++half) {
      const u32 piece = half * 4 + lane_in_warp() % 4;
      Piece theirs[2 * Rows::kTiles];
      rows.operands(panel.centre[piece], half, theirs);
      LW_UNROLL
      for (u32 tile = 0; tile < QueryTiles; ++tile) {
        const Piece ours = panel.of(tile * kTileQueries + lane_in_warp() / 4, piece);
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

// Screens the positions from `first` to before `end`. Neighbouring thread blocks share their rows.
template <Instructions I, u32 QueryTiles, class Rows>
void scan_floats(Queue queue, AllPairs pairs, Prepared prepared, Candidates candidates, Panels panels,
                 u64 first, u64 end) {
  constexpr u32 kRows = Rows::kTiles * kTileRows, kQueries = QueryTiles * kTileQueries;
  constexpr u32 kBlocksPerSm = QueryTiles == 1 || Rows::kTiles == 1 ? 4 : Rows::kTiles == 2 ? 3 : 2;
  constexpr u32 kWarps = kScanThreads / 32;
  const u64 threads = divide_up<u64>(end - first, kWarps * kRows) * panels.count * kScanThreads;
  queue.launch<kScanThreads, kBlocksPerSm, ScanFloats>(threads, [=] LW_LAMBDA(u64 thread) {
    const u64 first_row = first + (thread / kScanThreads / panels.count * kWarps + threadIdx.x / 32) * kRows;
    const u32 panel = static_cast<u32>(thread / kScanThreads % panels.count) * kQueries;
    Rows rows(pairs, prepared, first_row, first);
    Products sums[QueryTiles][Rows::kTiles] = {};
    multiply_panel<I>(sums, rows, prepared, pairs.first_query - panels.lead + panel,
                      pairs.first_query + pairs.lists, blocks_of(pairs.rows));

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

template <Instructions I, u32 QueryTiles>
void scan_plain_floats(Queue queue, AllPairs pairs, const Prepared& prepared, Candidates candidates) {
  // The registers can't hold two tiles of floats beside a whole panel's sums.
  using Floats = PlainRows<4, QueryTiles == 1 ? 2 : 1>;
  const u32 size = bytes_of(pairs.rows.type());
  const auto scan = size == 4   ? scan_floats<I, QueryTiles, Floats>
                    : size == 2 ? scan_floats<I, QueryTiles, PlainRows<2, 2>>
                                : scan_floats<I, QueryTiles, PlainRows<1, 2>>;
  scan(queue, pairs, prepared, candidates,
       Panels::of(queue, pairs, prepared, candidates, QueryTiles * kTileQueries), 0, pairs.length);
}

inline void scan_plain(Queue queue, const AllPairs& pairs, const Prepared& prepared, Candidates candidates,
                       Instructions instructions) {
  // With one tile of queries, memory sets the pace, so Turing's instructions serve every GPU.
  const auto scan = pairs.lists <= kTileQueries            ? scan_plain_floats<Instructions::turing, 1>
                    : instructions == Instructions::turing ? scan_plain_floats<Instructions::turing, 8>
                                                           : scan_plain_floats<Instructions::ampere, 8>;
  scan(queue, pairs, prepared, candidates);
}

}  // namespace lanework::inline LW_BACKEND::vector
