// The scan of bit vectors on the CPU. Two SIMD registers hold the same word of several rows, and are ANDed
// with that word of a few queries, and their bits counted.
#pragma once

#include <lanework/vector/detail/pairs.hpp>
#include <lanework/vector/detail/simd.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The queries by tile, then by word, then by query. The last tile is padded.
struct BitJob {
  AllPairs pairs;
  Candidates candidates;
  const u64* queries;
  const BitTerms* terms;
};

// Rows that stay in cache while all the queries pass.
inline constexpr u32 kMostSlabRows = 1024;

LW_BEGIN_SIMD

template <class Set, u32 Queries>
class BitScan {
 public:
  using Words = typename Set::Words;
  using Counts = typename Set::Counts;
  using Floats = typename Set::Floats;

  // The rows are whole groups.
  static void run(const BitJob& job, u64 first, u64 end) {
    const AllPairs& pairs = job.pairs;
    Unit units[kMostSlabRows / Set::kRows];
    u32 count = 0;
    for (u64 row = first; row < end; row += Set::kRows) {
      if ((pairs.allowed.from(row) & low_bits(Set::kRows)) == 0) continue;
      prepare(pairs, row, units[count]);
      // The first tile meets the rows as they arrive from memory.
      screen(job, units[count++], 0);
    }
    for (u64 list = Queries; list < pairs.lists; list += Queries) {
      for (u32 i = 0; i < count; ++i) screen(job, units[i], list);
    }
  }

 private:
  // As many rows as two registers have words.
  struct Unit {
    Floats bias;
    u64 first_row;
  };

  static void load(Words& to, const u64* from) { __builtin_memcpy(&to, from, sizeof to); }

  // This is `BitScreen::bias`, in each lane.
  static void prepare(const AllPairs& pairs, u64 first_row, Unit& unit) {
    const u64 ones = kMax<u64>;
    Floats counts[1];
    multiply<1>(pairs.rows, first_row, &ones, 0, counts);
    if (pairs.measure.metric == Metric::cosine) {
      counts[0] = counts[0] < 1 ? 1 : counts[0];
      Set::take_roots(counts[0]);
    }
    unit = {counts[0] * -pairs.bit_screen.row_weight(), first_row};
    const u64 excluded = ~pairs.allowed.from(first_row) & low_bits(Set::kRows);
    for (u32 lane = 0; excluded != 0 && lane < Set::kRows; ++lane) {
      if (excluded >> Set::row_in_lane(lane) & 1) unit.bias[lane] = -INFINITY;
    }
  }

  // `queries` moves on by `step` for each of their words.
  template <u32 Count>
  static void multiply(const Matrix& matrix, u64 first_row, const u64* queries, u32 step,
                       Floats (&products)[Count]) {
    const u64 *rows = matrix.row(first_row), *end = rows + matrix.row_words * kGroupRows;
    Words sums[Count][2] = {};
    for (; rows != end; rows += kGroupRows, queries += step) {
      Words theirs[2];
      load(theirs[0], rows);
      load(theirs[1], rows + Set::kWords);
      LW_UNROLL
      for (u32 i = 0; i < 2 * Count; ++i) Set::add_counts(sums[i / 2][i % 2], theirs[i % 2] & queries[i / 2]);
    }
    LW_UNROLL
    for (u32 i = 0; i < Count; ++i)
      products[i] = __builtin_convertvector(Counts(sums[i][0] | sums[i][1] << 32), Floats);
  }

  static void screen(const BitJob& job, const Unit& unit, u64 first_list) {
    Floats products[Queries];
    multiply(job.pairs.rows, unit.first_row, job.queries + first_list * job.pairs.queries.row_words, Queries,
             products);
    Counts hits{};
    LW_UNROLL
    for (u32 i = 0; i < Queries; ++i) {
      const BitTerms query = job.terms[first_list + i];
      hits = products[i] * query.scale + unit.bias < query.least ? hits : hits | 1 << i;
    }
    if (!Set::any(hits)) return;
    for (u32 lane = 0; lane < Set::kRows; ++lane) {
      for (u32 left = static_cast<u32>(hits[lane]); left != 0; left &= left - 1)
        job.pairs.offer<Kind::bits>(job.candidates, first_list + lowest_bit(left),
                                    unit.first_row + Set::row_in_lane(lane));
    }
  }
};

LW_END_SIMD

template <class Set>
using BitScanOfOne = BitScan<Set, 1>;
template <class Set>
using BitScanOfTiles = BitScan<Set, Set::kQueries>;

inline void scan_bits(Queue queue, const AllPairs& pairs, const Candidates& candidates) {
  Runner<BitJob> runner = best_runner<Kind::bits, BitScanOfTiles, BitJob>();
  if (2 * pairs.lists < runner.queries) runner = {best_runner<Kind::bits, BitScanOfOne, BitJob>().run, 1};
  const u64 lists = divide_up<u64>(pairs.lists, runner.queries) * runner.queries,
            words = pairs.queries.row_words;
  u64* queries = queue.scratch<u64>(lists * words);
  BitTerms* terms = queue.scratch<BitTerms>(lists);
  queue.for_each(lists, [&](u64 list) {
    const u64 place = list % runner.queries;
    for (u32 word = 0; word < words; ++word)
      queries[(list - place) * words + word * runner.queries + place] = pairs.query_word(list, word);
    terms[list] = pairs.bit_terms(candidates, list);
  });

  const BitJob job{pairs, candidates, queries, terms};
  const u64 slab_groups = lesser<u64>(divide_up(1u << 11, pairs.rows.row_words), kMostSlabRows / kGroupRows);
  const u64 slab_rows = slab_groups * kGroupRows, whole = pairs.length / kGroupRows * kGroupRows;
  queue.for_each(
      divide_up(whole, slab_rows),
      [&](u64 slab) { runner.run(job, slab * slab_rows, lesser((slab + 1) * slab_rows, whole)); },
      divide_up<u64>(1 << 18, slab_rows * words * lists));
  // A writer may be filling the rest of the last group, so it can't be loaded whole.
  queue.for_each(
      pairs.lists,
      [&](u64 list) {
        for (u64 row = whole; row < pairs.length; ++row) pairs.offer<Kind::bits>(candidates, list, row);
      },
      divide_up<u64>(1 << 13, words));
}

}  // namespace lanework::inline LW_BACKEND::vector
