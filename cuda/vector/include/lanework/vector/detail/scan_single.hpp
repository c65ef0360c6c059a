// One query on a GPU, at the speed of memory. A thread walks pairs of rows, 16 bytes at a time.
#pragma once

#include <lanework/vector/detail/suspects.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ScanForOneQuery;
struct PrepareOneQuery;

// A row's product with the query, so far.
template <Element E>
struct Tally {
  float sum = 0;

  LW_DEVICE void add(u64 word, const u64 (&query)[kQueryWords<E>]) {
    LW_UNROLL
    for (u32 part = 0; part < kQueryWords<E>; ++part) {
      const FloatPair ours = floats_of<Element::f32>(query[part]), theirs = floats_of<E>(word, part);
      sum = fmaf(ours.second, theirs.second, fmaf(ours.first, theirs.first, sum));
    }
  }

  LW_DEVICE bool passes(const AllPairs& pairs, u64 row, QueryTerms query) const {
    const RowTerms terms =
        FloatScreen::for_f32_sums(pairs.metric, pairs.rows.width).row(pairs.rows.norm(row));
    return is_suspect(sum * terms.gain, terms.bias, query);
  }
};

template <>
struct Tally<Element::bit> {
  u32 in_row = 0, in_both = 0;

  LW_DEVICE void add(u64 word, const u64 (&query)[1]) {
    in_row += count_bits(word);
    in_both += count_bits(word & query[0]);
  }

  LW_DEVICE bool passes(const AllPairs& pairs, u64, QueryTerms query) const {
    return is_suspect(static_cast<float>(in_both), BitScreen{pairs.metric}.bias(in_row), query);
  }
};

// A thread has `Pairs` pairs of rows, and loads `Words` words of each before it uses any.
template <Element E, u32 Pairs, u32 Words, u32 Threads>
LW_DEVICE void screen_pairs(const AllPairs& pairs, const Candidates& candidates, QueryTerms terms,
                            u32 first_row) {
  // A single word is loaded only for rows that have no more.
  const u32 row_words = Words == 1 ? 1 : pairs.rows.row_words;
  const u64 *query = pairs.query(0), *rows = pairs.rows.row(first_row);
  u32 allowed = 0;
  LW_UNROLL
  for (u32 i = 0; i < Pairs; ++i) allowed |= (pairs.allowed_from(first_row + 2 * Threads * i) & 3) << 2 * i;
  if (!__any_sync(~0u, allowed != 0)) return;

  Tally<E> tallies[2 * Pairs];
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
      u64 ours[kQueryWords<E>];
      LW_UNROLL
      for (u32 part = 0; part < kQueryWords<E>; ++part)
        ours[part] = query[((first_word + j) * kQueryWords<E> + part) * kGroupRows];
      LW_UNROLL
      for (u32 i = 0; i < 2 * Pairs; ++i) tallies[i].add(loaded[j][i / 2].at[i % 2], ours);
    }
  }

  const auto row = [&](u32 i) { return first_row + i / 2 * 2 * Threads + i % 2; };
  u32 hits = 0;
  LW_UNROLL
  for (u32 i = 0; i < 2 * Pairs; ++i) {
    // Bits have no norm to load, so testing them all is quicker than choosing.
    if (E == Element::bit || (allowed >> i & 1)) hits |= u32{tallies[i].passes(pairs, row(i), terms)} << i;
  }
  Suspects<E, true> suspects(pairs, candidates);
  suspects.add(hits & allowed, [&](u32 i) { return Suspect{0, row(i)}; });
  suspects.check_all();
}

template <Element E, u32 Pairs, u32 Words>
void scan_single_as(Queue queue, AllPairs pairs, Candidates candidates, const QueryTerms* terms) {
  constexpr u32 kThreads = 256, kBlockRows = 2 * Pairs * kThreads;
  queue.launch<kThreads, Pairs * Words <= 4 ? 6 : 4, ScanForOneQuery>(
      divide_up<u64>(pairs.length, kBlockRows) * kThreads, [=] LW_LAMBDA(u64) {
        screen_pairs<E, Pairs, Words, kThreads>(pairs, candidates, *terms,
                                                blockIdx.x * kBlockRows + 2 * threadIdx.x);
      });
}

template <Element E>
void scan_single(Queue queue, AllPairs pairs, Candidates candidates) {
  QueryTerms* terms = queue.scratch<QueryTerms>(1);
  queue.for_each<PrepareOneQuery>(1, [=] LW_LAMBDA(u64) {
    *terms = pairs.query_terms(candidates, 0, FloatScreen::for_f32_sums(pairs.metric, pairs.rows.width));
  });
  if constexpr (E == Element::bit) {
    if (pairs.rows.row_words == 1) return scan_single_as<E, 4, 1>(queue, pairs, candidates, terms);
    if (pairs.rows.row_words == 2) return scan_single_as<E, 2, 2>(queue, pairs, candidates, terms);
  }
  scan_single_as<E, 1, E == Element::bit ? 4 : 8>(queue, pairs, candidates, terms);
}

}  // namespace lanework::inline LW_BACKEND::vector
