// Several queries of bits on a GPU, with tensor cores as the screen.
//
// A warp keeps some narrow rows in its registers, while the queries stream past from L1. Wide rows don't fit,
// so a warp keeps their products with 64 queries instead, and neighbouring warps share the rows.
#pragma once

#include <lanework/vector/detail/hit_queue.hpp>
#include <lanework/vector/detail/tensor.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct TileQueries;
struct ScanNarrowRows;
struct ScanWideRows;

inline constexpr u32 kBatchThreads = 128;

// The queries as operands: by panel, then by step, then by tile, then by lane. A step is one instruction's
// share of the width, and a panel is the tiles that a warp multiplies at once.
struct Operands {
  const u64* words;
  const BitTerms* terms;
  u32 steps;

  // For the first tile of a panel.
  LW_DEVICE const u64* of(u32 tile) const { return words + u64{tile} * steps * 32 + lane_in_warp(); }
  LW_DEVICE const Chunk<BitTerms>* terms_of(u32 tile) const {
    return reinterpret_cast<const Chunk<BitTerms>*>(terms + tile * kTileQueries) + lane_in_warp() % 4;
  }
};

template <u32 PanelTiles>
Operands prepare_operands(Queue queue, AllPairs pairs, Candidates candidates, u32 tiles, u32 steps) {
  u64* words = queue.scratch<u64>(u64{tiles} * (steps * 32 + kTileQueries));
  BitTerms* terms = reinterpret_cast<BitTerms*>(words + u64{tiles} * steps * 32);
  queue.for_each<TileQueries>(u64{tiles} * steps * 32, [=] LW_LAMBDA(u64 i) {
    constexpr u32 kPanelQueries = PanelTiles * kTileQueries;
    const u64 list = i / 4 / kPanelQueries / steps * kPanelQueries + i / 4 % kPanelQueries;
    const u32 word = static_cast<u32>(i / 4 / kPanelQueries % steps * 4 + i % 4);
    words[i] = pairs.query_word(list, word);
    if (word != 0) return;
    const auto [scale, least] = pairs.bit_terms(candidates, list);
    terms[list] = {scale * kCountScale, least * kCountUnit};
  });
  return {words, terms, steps};
}

// A lane's share of a warp's rows: two from each of `Tiles` tiles.
template <u32 Tiles>
class WarpRows {
 public:
  static constexpr u32 kRows = Tiles * kTileRows;

  LW_DEVICE WarpRows(const AllPairs& pairs, u64 first_row)
      : pairs_(pairs),
        row_(static_cast<u32>(first_row) + lane_in_warp() / 4 * 2),
        words_(pairs.rows.row(row_)) {
    LW_UNROLL
    for (u32 tile = 0; tile < Tiles; tile += 2) {
      const u32 bits = pairs.allowed_from(row_ + tile * kTileRows);
      allowed_ |= ((bits & 3) | (bits >> kTileRows & 3) << 2) << 2 * tile;
    }
  }

  LW_DEVICE bool are_all_excluded() const { return !__any_sync(~0u, allowed_ != 0); }

  template <Load L>
  LW_DEVICE Chunk<u64> operand(u32 tile, u32 step) const {
    // The instruction wants these words' halves in another order. Without an operation here, the compiler
    // moves them again before every use.
    const Chunk<u64> words = load<L>(tile, step * 4 + lane_in_warp() % 4);
    return {is_allowed(2 * tile) ? words.at[0] : 0, is_allowed(2 * tile + 1) ? words.at[1] : 0};
  }

  // `counts` are the rows' products with all ones.
  LW_DEVICE void set_counts(const Products (&counts)[Tiles]) {
    LW_UNROLL
    for (u32 i = 0; i < 2 * Tiles; ++i)
      biases_[i] =
          is_allowed(i) ? pairs_.bit_screen.bias(counts[i / 2].of[i % 2][0]) * kCountUnit : -INFINITY;
  }

  // `terms` are this lane's, for the tile.
  LW_DEVICE void screen(const Products (&sums)[Tiles], const Chunk<BitTerms>* terms, u32 query_tile,
                        auto& hit_queue) const {
    const auto queries = bit_cast<Chunk<BitTerms>>(__ldg(reinterpret_cast<const uint4*>(terms)));
    float scores[2][2 * Tiles], best[2];
    LW_UNROLL
    for (u32 n = 0; n < 4 * Tiles; ++n) {
      const u32 i = n / 2, query = n % 2;
      const float product = bit_cast<float>(sums[i / 2].of[i % 2][query]);
      scores[query][i] = __fmaf_ieee_rn(product, queries.at[query].scale, biases_[i]);
      best[query] = i == 0 ? scores[query][i] : fmaxf(best[query], scores[query][i]);
    }
    if (!__any_sync(~0u, best[0] >= queries.at[0].least || best[1] >= queries.at[1].least)) return;
    u32 hits = 0;
    LW_UNROLL
    for (u32 n = 0; n < 4 * Tiles; ++n) hits |= scores[n % 2][n / 2] >= queries.at[n % 2].least ? 1 << n : 0;
    hit_queue.add(hits, [&](u32 n) {
      return Hit{query_tile * kTileQueries + lane_in_warp() % 4 * 2 + n % 2, row(n / 2)};
    });
  }

 private:
  LW_DEVICE u32 row(u32 i) const { return row_ + i / 2 * kTileRows + i % 2; }
  LW_DEVICE bool is_allowed(u32 i) const { return allowed_ >> i & 1; }

  template <Load L>
  LW_DEVICE Chunk<u64> load(u32 tile, u32 word) const {
    const u32 row_words = pairs_.rows.row_words;
    if (word >= row_words || (allowed_ >> 2 * tile & 3) == 0) return {};
    return atomic::load_chunk<L>(
        reinterpret_cast<const Chunk<u64>*>(words_ + (tile * row_words + word) * kGroupRows));
  }

  const AllPairs& pairs_;
  u32 row_;
  const u64* words_;
  u32 allowed_ = 0;
  float biases_[2 * Tiles];
};

// Adds the products of the rows that a warp holds with a word of the queries for each step.
template <class Tensor, u32 Tiles, u32 Steps, class WordOf>
LW_DEVICE void multiply_held(Products (&sums)[Tiles], const Chunk<u64> (&held)[Steps][Tiles],
                             WordOf word_of) {
  LW_NO_UNROLL
  for (u32 round = 0; round < Tensor::kRounds; ++round) {
    LW_UNROLL
    for (u32 i = 0; i < Steps * Tiles; ++i)
      Tensor::multiply(sums[i % Tiles], held[i / Tiles][i % Tiles], word_of(i / Tiles), round);
  }
  Tensor::finish(sums);
}

template <Instructions I, u32 Tiles, u32 Steps>
LW_DEVICE void screen_narrow(WarpRows<Tiles> rows, const Operands& operands, u32 first_tile, u32 end_tile,
                             HitQueue<Kind::bits>& hit_queue) {
  if (rows.are_all_excluded()) return;
  Chunk<u64> held[Steps][Tiles];
  LW_UNROLL
  for (u32 i = 0; i < Steps * Tiles; ++i)
    held[i % Steps][i / Steps] = rows.template operand<Load::streamed>(i / Steps, i % Steps);
  Products counts[Tiles] = {};
  multiply_held<Tensor<Kind::bits, I>>(counts, held, [](u32) { return kMax<u64>; });
  rows.set_counts(counts);
  const u64* queries = operands.of(first_tile);
  const Chunk<BitTerms>* terms = operands.terms_of(first_tile);
  LW_NO_UNROLL
  for (u32 tile = first_tile; tile < end_tile; ++tile, queries += Steps * 32, terms += kTileQueries / 2) {
    u64 ours[Steps];
    LW_UNROLL
    for (u32 step = 0; step < Steps; ++step) ours[step] = __ldg(queries + step * 32);
    Products sums[Tiles] = {};
    multiply_held<Tensor<Kind::bits, I>>(sums, held, [&](u32 step) { return ours[step]; });
    rows.screen(sums, terms, tile, hit_queue);
  }
}

template <Instructions I, u32 Tiles, u32 Steps, u32 BlocksPerSm>
void scan_narrow(Queue queue, AllPairs pairs, Candidates candidates) {
  using Rows = WarpRows<Tiles>;
  // The queries of one pass fit in L1.
  constexpr u32 kTileBytes = Steps * 32 * sizeof(u64) + kTileQueries * sizeof(BitTerms);
  const u32 most_tiles = static_cast<u32>(hardware().scaled_by_l1((160 << 10) / kTileBytes));
  const u32 tiles = static_cast<u32>(divide_up<u64>(pairs.lists, kTileQueries));
  const u32 per_pass = divide_up(tiles, divide_up(tiles, most_tiles));
  const Operands operands = prepare_operands<1>(queue, pairs, candidates, tiles, Steps);
  // More turns for each warp leave fewer lanes idle in its last check.
  const u64 shares = divide_up<u64>(pairs.length, Rows::kRows),
            turns = lesser<u64>(divide_up(shares, hardware().scaled_by_multiprocessors(1 << 15)), 16);
  for (u32 first = 0; first < tiles; first += per_pass) {
    const u32 end = lesser(first + per_pass, tiles);
    queue.launch<kBatchThreads, BlocksPerSm, ScanNarrowRows>(
        divide_up(shares, turns) * 32, [=] LW_LAMBDA(u64 thread) {
          HitQueue<Kind::bits> hit_queue(pairs, candidates);
          for (u64 share = thread / 32 * turns, last = lesser(share + turns, shares); share < last; ++share)
            screen_narrow<I, Tiles, Steps>(Rows(pairs, share * Rows::kRows), operands, first, end, hit_queue);
          hit_queue.flush();
        });
  }
}

template <Instructions I, u32 Tiles, u32 QueryTiles>
LW_DEVICE void screen_wide(WarpRows<Tiles> rows, const Operands& operands, u32 first_tile,
                           HitQueue<Kind::bits>& hit_queue) {
  if (rows.are_all_excluded()) return;
  Products sums[QueryTiles][Tiles] = {}, counts[Tiles] = {};
  const u64* queries = operands.of(first_tile);
#pragma unroll 2
  for (u32 step = 0; step < operands.steps; ++step, queries += QueryTiles * 32) {
    Chunk<u64> theirs[Tiles];
    LW_UNROLL
    for (u32 i = 0; i < Tiles; ++i) theirs[i] = rows.template operand<Load::settled>(i, step);
    LW_NO_UNROLL
    for (u32 round = 0; round < Tensor<Kind::bits, I>::kRounds; ++round) {
      LW_UNROLL
      for (u32 tile = 0; tile < QueryTiles; ++tile) {
        const u64 ours = __ldg(queries + tile * 32);
        LW_UNROLL
        for (u32 i = 0; i < Tiles; ++i)
          Tensor<Kind::bits, I>::multiply(sums[tile][i], theirs[i], ours, round);
      }
      LW_UNROLL
      for (u32 i = 0; i < Tiles; ++i) Tensor<Kind::bits, I>::multiply(counts[i], theirs[i], kMax<u64>, round);
    }
  }
  Tensor<Kind::bits, I>::finish(counts);
  rows.set_counts(counts);
  LW_UNROLL
  for (u32 tile = 0; tile < QueryTiles; ++tile) {
    Tensor<Kind::bits, I>::finish(sums[tile]);
    rows.screen(sums[tile], operands.terms_of(first_tile + tile), first_tile + tile, hit_queue);
  }
}

template <Instructions I>
void scan_wide(Queue queue, AllPairs pairs, Candidates candidates, u32 steps) {
  constexpr u32 kTiles = 2, kQueryTiles = 8;
  using Rows = WarpRows<kTiles>;
  const u32 panels = static_cast<u32>(divide_up<u64>(pairs.lists, kQueryTiles * kTileQueries));
  const Operands operands =
      prepare_operands<kQueryTiles>(queue, pairs, candidates, panels * kQueryTiles, steps);
  queue.launch<kBatchThreads, 3, ScanWideRows>(
      divide_up<u64>(pairs.length, Rows::kRows) * panels * 32, [=] LW_LAMBDA(u64 thread) {
        const u64 first_row = thread / 32 / panels * Rows::kRows;
        if (first_row >= pairs.length) return;
        HitQueue<Kind::bits> hit_queue(pairs, candidates);
        screen_wide<I, kTiles, kQueryTiles>(Rows(pairs, first_row), operands,
                                            thread / 32 % panels * kQueryTiles, hit_queue);
        hit_queue.flush();
      });
}

template <Instructions I>
void scan_batch(Queue queue, AllPairs pairs, Candidates candidates) {
  const u32 steps = divide_up(pairs.rows.width, 256);
  if (steps == 1) return scan_narrow<I, 4, 1, 6>(queue, pairs, candidates);
  if (steps == 2) return scan_narrow<I, 4, 2, 5>(queue, pairs, candidates);
  if (steps <= 4) return scan_narrow<I, 4, 4, 4>(queue, pairs, candidates);
  if (steps <= 8) return scan_narrow<I, 2, 8, 3>(queue, pairs, candidates);
  scan_wide<I>(queue, pairs, candidates, steps);
}

}  // namespace lanework::inline LW_BACKEND::vector
