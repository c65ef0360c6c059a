// One query of bits on a GPU, at the speed of memory. A thread walks pairs of rows, 16 bytes at a time.
#pragma once

#include <lanework/vector/detail/hit_queue.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ScanForOneQuery;
struct PrepareOneQuery;

// A row's counts, so far.
struct RowCounts {
  u32 in_row = 0, in_both = 0;

  LW_DEVICE void add(u64 word, u64 query) {
    in_row += count_bits(word);
    in_both += count_bits(word & query);
  }

  LW_DEVICE bool passes(const BitScreen& screen, BitTerms query) const {
    return static_cast<float>(in_both) * query.scale + screen.bias(in_row) >= query.least;
  }
};

// A thread has `Pairs` pairs of rows, and loads `Words` words of each before it uses any.
template <u32 Pairs, u32 Words, u32 Threads>
LW_DEVICE void screen_pairs(const AllPairs& pairs, const Candidates& candidates, BitTerms terms,
                            u32 first_row) {
  // A single word is loaded only for rows that have no more.
  const u32 row_words = Words == 1 ? 1 : pairs.rows.row_words;
  const u64 *query = pairs.bit_query(0), *rows = pairs.rows.row(first_row);
  u32 allowed = 0;
  LW_UNROLL
  for (u32 i = 0; i < Pairs; ++i) allowed |= (pairs.allowed_from(first_row + 2 * Threads * i) & 3) << 2 * i;
  if (!__any_sync(~0u, allowed != 0)) return;

  RowCounts counts[2 * Pairs];
  LW_NO_UNROLL
  for (u32 first_word = 0; first_word < row_words; first_word += Words) {
    Chunk<u64> loaded[Words][Pairs] = {};
    LW_UNROLL
    for (u32 j = 0; j < Words; ++j) {
      LW_UNROLL
      for (u32 i = 0; i < Pairs; ++i) {
        const u64* at = rows + 2 * Threads * i * row_words + (first_word + j) * kGroupRows;
        if (first_word + j < row_words && (allowed >> 2 * i & 3) != 0)
          loaded[j][i] = atomic::load_chunk<Load::streamed>(reinterpret_cast<const Chunk<u64>*>(at));
      }
    }
    LW_UNROLL
    for (u32 j = 0; j < Words; ++j) {
      if (first_word + j >= row_words) break;
      const u64 ours = query[(first_word + j) * kGroupRows];
      LW_UNROLL
      for (u32 i = 0; i < 2 * Pairs; ++i) counts[i].add(loaded[j][i / 2].at[i % 2], ours);
    }
  }

  const auto row = [&](u32 i) { return first_row + i / 2 * 2 * Threads + i % 2; };
  u32 hits = 0;
  LW_UNROLL
  for (u32 i = 0; i < 2 * Pairs; ++i) hits |= u32{counts[i].passes(pairs.bit_screen, terms)} << i;
  HitQueue<Kind::bits> hit_queue(pairs, candidates);
  hit_queue.add(hits & allowed, [&](u32 i) { return Hit{0, row(i)}; });
  hit_queue.flush();
}

template <u32 Pairs, u32 Words>
void scan_single_as(Queue queue, AllPairs pairs, Candidates candidates, const BitTerms* terms) {
  constexpr u32 kThreads = 256, kBlockRows = 2 * Pairs * kThreads;
  queue.launch<kThreads, Pairs * Words <= 4 ? 6 : 4, ScanForOneQuery>(
      divide_up<u64>(pairs.length, kBlockRows) * kThreads, [=] LW_LAMBDA(u64) {
        screen_pairs<Pairs, Words, kThreads>(pairs, candidates, *terms,
                                             blockIdx.x * kBlockRows + 2 * threadIdx.x);
      });
}

inline void scan_single(Queue queue, AllPairs pairs, Candidates candidates) {
  BitTerms* terms = queue.scratch<BitTerms>(1);
  queue.for_each<PrepareOneQuery>(1, [=] LW_LAMBDA(u64) { *terms = pairs.bit_terms(candidates, 0); });
  if (pairs.rows.row_words == 1) return scan_single_as<4, 1>(queue, pairs, candidates, terms);
  if (pairs.rows.row_words == 2) return scan_single_as<2, 2>(queue, pairs, candidates, terms);
  scan_single_as<1, 4>(queue, pairs, candidates, terms);
}

}  // namespace lanework::inline LW_BACKEND::vector
