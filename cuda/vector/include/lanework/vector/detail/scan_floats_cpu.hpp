// Floats on the CPU. With few queries, each product is summed along its row as that arrives from memory. With
// many, a slab of rows is centred first, and then each number meets two registers of queries, as in a matrix
// product.
#pragma once

#include <lanework/vector/detail/pairs.hpp>
#include <lanework/vector/detail/products_cpu.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The words of a slab, which stays in L2, and the most rows that a step multiplies at once.
inline constexpr u32 kSlabWords = 48 << 10, kMostStepRows = 12, kMostFloatSlabRows = 32 * kMostStepRows;

LW_BEGIN_SIMD

struct FloatJob {
  AllPairs pairs;
  Prepared prepared;
  Candidates candidates;
  // From `lead` before the first list on.
  const QueryTerms* terms;
  u64 lead;

  const float* queries(u64 first) const {
    return static_cast<const float*>(prepared.queries.memory) +
           (pairs.first_query - lead + first) * blocks_of(pairs.rows) * 64;
  }

  static float total(const EightFloats& lanes) {
    using Four = RegisterOf<float, 16>::type;
    const Four half =
        Four{lanes[0], lanes[1], lanes[2], lanes[3]} + Four{lanes[4], lanes[5], lanes[6], lanes[7]};
    return (half[0] + half[2]) + (half[1] + half[3]);
  }

  // Calls `use(octet, its part of x)` along a row. This is `RowSums::add`, in each lane.
  template <class Set, class Use>
  RowSums centre(u64 position, Use use) const {
    const u8* row = pairs.float_row(position);
    const Frame frame = *prepared.frame.frame;
    EightFloats squares{}, along{};
    EightWords bits{};
    const auto add = [&](u32 octet, const EightFloats& numbers) {
      EightFloats middle;
      __builtin_memcpy(&middle, prepared.frame.centre + octet, sizeof middle);
      const EightFloats centred = numbers * frame.scale - middle;
      squares += centred * centred, along += centred * middle, bits |= EightWords(numbers);
      use(octet, centred);
    };
    const Matrix& rows = pairs.rows;
    for_each_whole_octet<Set>(rows, row, add);
    if (rows.width % 8 != 0)
      add(rows.whole_octets, __builtin_bit_cast(EightFloats, load_octet(rows, row, rows.whole_octets)));
    RowSums sums{total(squares), 0, 0};
    if (pairs.measure.metric != Metric::l2) {
      sums.along_centre = total(along);
      for (u32 lane = 0; lane < 8; ++lane) sums.bits |= bits[lane];
    }
    return sums;
  }

  RowTerms row_terms(const RowSums& sums) const {
    return prepared.screen.row(sums, static_cast<float>(prepared.frame.frame->centre_length));
  }
};

template <class Set>
struct FloatScanAlongRows {
  static void run(const FloatJob& job, u64 first, u64 end) {
    for (u64 position = first; position < end; ++position) {
      u64 list = 0;
      for (; list + 3 <= job.pairs.lists; list += 3) screen<3>(job, list, position);
      for (; list < job.pairs.lists; ++list) screen<1>(job, list, position);
    }
  }

  template <u32 Count>
  static void screen(const FloatJob& job, u64 first_list, u64 position) {
    const float* queries = job.queries(first_list);
    const u64 stride = blocks_of(job.pairs.rows) * 64;
    EightFloats sums[Count] = {};
    const RowSums of_row = job.centre<Set>(position, [&](u32 octet, const EightFloats& theirs) {
      LW_UNROLL
      for (u32 i = 0; i < Count; ++i) {
        EightFloats ours;
        __builtin_memcpy(&ours, queries + i * stride + 8 * octet, sizeof ours);
        sums[i] += ours * theirs;
      }
    });
    const RowTerms terms = job.row_terms(of_row);
    LW_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      if (!(score(FloatJob::total(sums[i]), terms, job.terms[first_list + i]) < 0))
        job.pairs.offer<Kind::floats>(job.candidates, first_list + i, position);
    }
  }
};

template <class Set, class Products>
struct ScanInTiles {
  using Sums = typename Products::template Sums<Set>;
  using Floats = typename Set::Floats;
  using Counts = typename Set::Counts;
  static constexpr u32 kLanes = sizeof(Floats) / sizeof(float);
  // As many as leave their sums in registers.
  static constexpr u32 kStepRows = kLanes == 16 ? kMostStepRows : kMostStepRows / 2;

  // The terms of two registers of queries.
  struct Queries {
    Floats gain[2], offset[2], reach[2];
    const float* words;
    u64 first_list;
  };

  struct Row {
    RowTerms terms;
    float unit;
  };

  // A step's rows alternate octet by octet, so that one pointer walks them all.
  static void run(const FloatJob& job, u64 first, u64 end) {
    const u32 width = job.pairs.rows.width, octets = divide_up(Products::words_of(width), 8),
              count = divide_up(static_cast<u32>(end - first), kStepRows) * kStepRows;
    EightWords slab[kSlabWords / 8];
    Row rows[kMostFloatSlabRows];
    EightFloats centred[2 * kSlabWords / 8 / kMostStepRows + 1];
    centred[job.pairs.rows.octets()] = EightFloats{};
    for (u32 i = 0; i < count; ++i) {
      const RowSums sums = job.centre<Set>(
          first + i, [&](u32 octet, const EightFloats& numbers) { centred[octet] = numbers; });
      EightWords* to = slab + i / kStepRows * kStepRows * octets + i % kStepRows;
      const Rounding rounding = Products::store_row(centred, width, sums.squares, to, kStepRows);
      rows[i] = {job.row_terms(sums), rounding.unit};
      rows[i].terms.error += rounding.error;
    }
    for (u64 query = 0; query < job.lead + job.pairs.lists; query += 2 * kLanes) {
      Queries queries;
      for (u32 i = 0; i < 2 * kLanes; ++i) {
        const QueryTerms own = job.terms[query + i];
        queries.gain[i / kLanes][i % kLanes] = own.gain;
        queries.offset[i / kLanes][i % kLanes] = own.offset;
        queries.reach[i / kLanes][i % kLanes] = own.reach;
      }
      queries.words = job.queries(query / kQueryTile * kQueryTile) + query % kQueryTile;
      queries.first_list = query - job.lead;
      const bool fills_both = query + kLanes < job.lead + job.pairs.lists;
      for (u32 i = 0; i < count; i += kStepRows) {
        fills_both ? screen<2>(job, queries, slab + i * octets, rows + i, first + i)
                   : screen<1>(job, queries, slab + i * octets, rows + i, first + i);
      }
    }
  }

  template <u32 Registers>
  static void screen(const FloatJob& job, const Queries& queries, const EightWords* theirs, const Row* rows,
                     u64 first) {
    Sums sums[kStepRows][2] = {};
    const float* words = queries.words;
    for (u64 left = Products::words_of(job.pairs.rows.width); left != 0;
         left -= lesser<u64>(left, 8), theirs += kStepRows) {
      for (u64 place = 0; place < lesser<u64>(left, 8); ++place, words += kQueryTile) {
        Sums ours[2];
        __builtin_memcpy(&ours[0], words, sizeof(Sums));
        __builtin_memcpy(&ours[1], words + kLanes, sizeof(Sums));
        LW_UNROLL
        for (u64 i = 0; i < kStepRows; ++i) {
          const u32 word = reinterpret_cast<const u32*>(theirs + i)[place];
          Products::template add<Set>(sums[i][0], ours[0], word);
          if constexpr (Registers == 2) Products::template add<Set>(sums[i][1], ours[1], word);
        }
      }
    }
    // A bit for each of a lane's pairs, with the first pair's highest.
    constexpr u32 kPairs = kStepRows * Registers;
    Counts misses{};
    LW_UNROLL
    for (u32 i = 0; i < kStepRows; ++i) {
      LW_UNROLL
      for (u32 half = 0; half < Registers; ++half) {
        const RowTerms& terms = rows[i].terms;
        Floats products;
        Products::template finish<Set>(products, sums[i][half], rows[i].unit);
        // This is `score`, in each lane.
        const Floats scores = products + terms.error + queries.gain[half] * terms.bias +
                              queries.reach[half] * terms.length + queries.offset[half];
        misses = misses + misses - (scores < 0);
      }
    }
    const Counts hits = misses ^ ((1 << kPairs) - 1);
    if (!Set::any(hits)) return;
    for (u32 lane = 0; lane < kLanes; ++lane) {
      for (u32 left = static_cast<u32>(hits[lane]); left != 0; left &= left - 1) {
        const u32 pair = kPairs - 1 - lowest_bit(left);
        job.pairs.offer<Kind::floats>(job.candidates, queries.first_list + pair % Registers * kLanes + lane,
                                      first + pair / Registers);
      }
    }
  }
};

LW_END_SIMD

template <class Set>
using FloatScanInTiles = ScanInTiles<Set, FloatProducts>;
template <class Set>
using ShortScanInTiles = ScanInTiles<Set, Choose<kHasPairProducts, ShortProducts, FloatProducts>>;

inline u64 slab_rows_of(const Matrix& rows) {
  const u32 words = ShortProducts::suit(rows.width) ? ShortProducts::words_of(rows.width) : 8 * rows.octets();
  return lesser(kSlabWords / words / kMostStepRows * kMostStepRows, kMostFloatSlabRows);
}

inline Runner<FloatJob> choose_runner(const Matrix& rows, bool is_tiled) {
  if (!is_tiled) return best_runner<Kind::floats, FloatScanAlongRows, FloatJob>();
  return ShortProducts::suit(rows.width) ? best_runner<Kind::floats, ShortScanInTiles, FloatJob>()
                                         : best_runner<Kind::floats, FloatScanInTiles, FloatJob>();
}

inline void scan_floats(Queue queue, const AllPairs& pairs, const Prepared& prepared,
                        const Candidates& candidates) {
  const bool is_tiled = prepared.queries.is_tiled;
  const u64 tile = is_tiled ? kQueryTile : 1, lead = pairs.first_query % tile;
  const u64 count = divide_up(lead + pairs.lists, tile) * tile,
            slab_rows = greater(slab_rows_of(pairs.rows), 1);
  const FloatJob job{pairs, prepared, candidates,
                     query_terms(queue, pairs, prepared, candidates, lead, count), lead};
  const Runner<FloatJob> runner = choose_runner(pairs.rows, is_tiled);
  queue.for_each(
      divide_up(pairs.length, slab_rows),
      [&](u64 slab) { runner.run(job, slab * slab_rows, lesser((slab + 1) * slab_rows, pairs.length)); },
      divide_up<u64>(1 << 17, slab_rows * pairs.rows.octets() * count));
}

}  // namespace lanework::inline LW_BACKEND::vector
