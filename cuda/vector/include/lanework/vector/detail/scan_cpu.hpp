// The CPU's scan. Two registers hold a word of several rows, and meet that word of a few queries. One
// template is compiled for each instruction set, and the best that the processor has is chosen at run time.
#pragma once

#include <cstdlib>
#include <lanework/vector/detail/pairs.hpp>
#include <string_view>

namespace lanework::inline LW_BACKEND::vector {

// Registers are passed by reference, as their calling convention depends on the instruction set.
template <u32 Size>
struct Registers {
  using Words = typename RegisterOf<u64, Size>::type;
  using Halves = typename RegisterOf<u32, Size>::type;
  using Counts = typename RegisterOf<int, Size>::type;
  using Floats = typename RegisterOf<float, Size>::type;
  static constexpr u32 kWords = Size / 8, kRows = 2 * kWords;
  // As many as leave their sums in registers.
  static constexpr u32 kQueries = Size == 64 ? 8 : 4;

  // When two registers' sums become one, their rows alternate.
  static constexpr u32 row_in_lane(u32 lane) { return lane % 2 * kWords + lane / 2; }

  static void add_counts(Words& sums, const Words& bits) {
    for (u32 i = 0; i < kWords; ++i) sums[i] += count_bits(u64{bits[i]});
  }

  static bool any(const Counts& lanes) {
    u64 all = 0;
    for (u32 i = 0; i < kWords; ++i) all |= reinterpret_cast<Words>(lanes)[i];
    return all != 0;
  }

  static void take_roots(Floats& lanes) {
    for (u32 i = 0; i < kRows; ++i) lanes[i] = __builtin_sqrtf(lanes[i]);
  }
};

#ifdef __x86_64__
#define LW_AVX2 gnu::target("avx2,fma,popcnt")
#define LW_AVX512 gnu::target("avx2,fma,popcnt,avx512f,avx512dq,avx512bw,avx512vl")
#define LW_AVX512_COUNTS gnu::target("avx2,fma,popcnt,avx512f,avx512dq,avx512bw,avx512vl,avx512vpopcntdq")

// With no instruction that counts bits, each half of a byte looks up its count in these 16 bytes.
inline constexpr u64 kLowCounts = 0x0302020102010100, kHighCounts = 0x0403030203020201,
                     kNibbles = 0x0f0f0f0f0f0f0f0f;

struct Avx2 : Registers<32> {
  [[LW_AVX2]] static void add_counts(Words& sums, const Words& bits) {
    const __m256i counts = __m256i(Words{kLowCounts, kHighCounts, kLowCounts, kHighCounts});
    const __m256i in_bytes = _mm256_add_epi8(_mm256_shuffle_epi8(counts, __m256i(bits & kNibbles)),
                                             _mm256_shuffle_epi8(counts, __m256i(bits >> 4 & kNibbles)));
    sums += Words(_mm256_sad_epu8(in_bytes, _mm256_setzero_si256()));
  }
  [[LW_AVX2]] static bool any(const Counts& lanes) {
    return !_mm256_testz_si256(__m256i(lanes), __m256i(lanes));
  }
  [[LW_AVX2]] static void take_roots(Floats& lanes) { lanes = _mm256_sqrt_ps(lanes); }
};

struct Avx512 : Registers<64> {
  [[LW_AVX512]] static void add_counts(Words& sums, const Words& bits) {
    const __m512i counts = __m512i(Words{kLowCounts, kHighCounts, kLowCounts, kHighCounts, kLowCounts,
                                         kHighCounts, kLowCounts, kHighCounts});
    const __m512i in_bytes = _mm512_add_epi8(_mm512_shuffle_epi8(counts, __m512i(bits & kNibbles)),
                                             _mm512_shuffle_epi8(counts, __m512i(bits >> 4 & kNibbles)));
    sums += Words(_mm512_sad_epu8(in_bytes, _mm512_setzero_si512()));
  }
  [[LW_AVX512]] static bool any(const Counts& lanes) {
    return _mm512_test_epi32_mask(__m512i(lanes), __m512i(lanes)) != 0;
  }
  [[LW_AVX512]] static void take_roots(Floats& lanes) { lanes = _mm512_maskz_sqrt_ps(0xffff, lanes); }
};

struct Avx512WithCounts : Avx512 {
  [[LW_AVX512_COUNTS]] static void add_counts(Words& sums, const Words& bits) {
    sums += Words(_mm512_popcnt_epi64(__m512i(bits)));
  }
};
#endif

// The queries by tile, then by word, then by query. The last tile is padded.
struct CpuScan {
  AllPairs pairs;
  Candidates candidates;
  const u64* queries;
  const QueryTerms* terms;
};

// Rows that stay in cache while all the queries pass.
inline constexpr u32 kMostSlabRows = 1024;

template <Element E, class Set, u32 Queries>
class SlabScan {
 public:
  using Words = typename Set::Words;
  using Counts = typename Set::Counts;
  using Floats = typename Set::Floats;

  // The rows are whole groups.
  static void run(const CpuScan& scan, u64 first, u64 end) {
    const AllPairs& pairs = scan.pairs;
    Unit units[kMostSlabRows / Set::kRows];
    u32 count = 0;
    for (u64 row = first; row < end; row += Set::kRows) {
      if ((pairs.allowed.from(row) & low_bits(Set::kRows)) == 0) continue;
      prepare(pairs, row, units[count]);
      // The first tile meets the rows as they arrive from memory.
      screen(scan, units[count++], 0);
    }
    for (u64 list = Queries; list < pairs.lists; list += Queries) {
      for (u32 i = 0; i < count; ++i) screen(scan, units[i], list);
    }
  }

 private:
  // As many rows as two registers have words.
  struct Unit {
    Floats gain, bias;
    u64 first_row;
  };

  static void load(Words& to, const u64* from) { __builtin_memcpy(&to, from, sizeof to); }

  static void prepare(const AllPairs& pairs, u64 first_row, Unit& unit) {
    unit.first_row = first_row;
    if constexpr (E == Element::bit) {
      const u64 ones = kMax<u64>;
      Floats counts[1];
      multiply<1>(pairs.rows, first_row, &ones, 0, counts);
      if (pairs.metric == Metric::cosine) {
        counts[0] = counts[0] < 1 ? 1 : counts[0];
        Set::take_roots(counts[0]);
      }
      unit.bias = -counts[0];
    } else {
      const auto screen = FloatScreen::for_f32_sums(pairs.metric, pairs.rows.width);
      for (u32 lane = 0; lane < Set::kRows; ++lane) {
        const RowTerms terms = screen.row(pairs.rows.norm(first_row + Set::row_in_lane(lane)));
        unit.gain[lane] = terms.gain;
        unit.bias[lane] = terms.bias;
      }
    }
    const u64 excluded = ~pairs.allowed.from(first_row) & low_bits(Set::kRows);
    for (u32 lane = 0; excluded != 0 && lane < Set::kRows; ++lane) {
      if (excluded >> Set::row_in_lane(lane) & 1) unit.bias[lane] = RowTerms::never().bias;
    }
  }

  static void widen(const Words& word, [[maybe_unused]] u32 part, Floats& floats) {
    if constexpr (E == Element::f32) {
      floats = Floats(word);
    } else {
      const Words pair = word >> 32 * part;
      widen_half(typename Set::Halves((pair & 0xffff) | (pair & 0xffff0000) << 16), floats);
    }
  }

  // `queries` moves on by `step` for each of their words.
  template <u32 Count>
  static void multiply(const Matrix& matrix, u64 first_row, const u64* queries, u32 step,
                       Floats (&products)[Count]) {
    const u64 *rows = matrix.row(first_row), *end = rows + matrix.row_words * kGroupRows;
    std::conditional_t<E == Element::bit, Words, Floats> sums[Count][2] = {};
    for (; rows != end; rows += kGroupRows) {
      Words theirs[2];
      load(theirs[0], rows);
      load(theirs[1], rows + Set::kWords);
      LW_UNROLL
      for (u32 part = 0; part < kQueryWords<E>; ++part, queries += step) {
        LW_UNROLL
        for (u32 i = 0; i < 2 * Count; ++i) {
          const Words ours = Words{} + queries[i / 2];
          if constexpr (E == Element::bit) {
            Set::add_counts(sums[i / 2][i % 2], theirs[i % 2] & ours);
          } else {
            Floats widened;
            widen(theirs[i % 2], part, widened);
            sums[i / 2][i % 2] += widened * Floats(ours);
          }
        }
      }
    }
    LW_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      const Words first = Words(sums[i][0]), second = Words(sums[i][1]);
      if constexpr (E == Element::bit) {
        products[i] = __builtin_convertvector(Counts(first | second << 32), Floats);
      } else {
        products[i] =
            Floats((first & kMax<u32>) | second << 32) + Floats(first >> 32 | (second & ~u64{kMax<u32>}));
      }
    }
  }

  static void screen(const CpuScan& scan, const Unit& unit, u64 first_list) {
    Floats products[Queries];
    multiply(scan.pairs.rows, unit.first_row, scan.queries + first_list * scan.pairs.queries.row_words,
             Queries, products);
    Counts hits{};
    LW_UNROLL
    for (u32 i = 0; i < Queries; ++i) {
      // This is `is_suspect`, in each lane.
      const QueryTerms query = scan.terms[first_list + i];
      if constexpr (E != Element::bit) products[i] *= unit.gain;
      hits = products[i] * query.scale + unit.bias < query.least ? hits : hits | 1 << i;
    }
    if (!Set::any(hits)) return;
    for (u32 lane = 0; lane < Set::kRows; ++lane) {
      for (u32 left = static_cast<u32>(hits[lane]); left != 0; left &= left - 1)
        scan.pairs.offer<E>(scan.candidates, first_list + lowest_bit(left),
                            unit.first_row + Set::row_in_lane(lane));
    }
  }
};

// Code for one instruction set, and the queries in its tiles.
struct SlabKernel {
  void (*run)(const CpuScan&, u64 first, u64 end);
  u32 queries;
};

#define LW_DEFINE_SLAB_KERNEL(name, Set, ...)                                  \
  template <Element E, u32 Queries>                                            \
  [[__VA_ARGS__]] void run_##name(const CpuScan& scan, u64 first, u64 end) {   \
    SlabScan<E, Set, Queries>::run(scan, first, end);                          \
  }                                                                            \
  template <Element E>                                                         \
  SlabKernel name(u64 lists) {                                                 \
    if (2 * lists < Set::kQueries || lists == 1) return {run_##name<E, 1>, 1}; \
    return {run_##name<E, Set::kQueries>, Set::kQueries};                      \
  }
LW_DEFINE_SLAB_KERNEL(with_baseline, Registers<16>, gnu::flatten)
#ifdef __x86_64__
LW_DEFINE_SLAB_KERNEL(with_avx2, Avx2, gnu::flatten, LW_AVX2)
LW_DEFINE_SLAB_KERNEL(with_avx512, Avx512, gnu::flatten, LW_AVX512)
LW_DEFINE_SLAB_KERNEL(with_avx512_counts, Avx512WithCounts, gnu::flatten, LW_AVX512_COUNTS)
#endif
#undef LW_DEFINE_SLAB_KERNEL

template <Element E>
SlabKernel choose_kernel(u64 lists) {
#ifdef __x86_64__
  static const std::string_view most = std::getenv("LANEWORK_SIMD") ? std::getenv("LANEWORK_SIMD") : "";
  const bool has_avx2 = most != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && most != "avx2" && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if constexpr (E == Element::bit) {
    if (has_avx512 && __builtin_cpu_supports("avx512vpopcntdq")) return with_avx512_counts<E>(lists);
  }
  if (has_avx512) return with_avx512<E>(lists);
  if (has_avx2) return with_avx2<E>(lists);
#endif
  return with_baseline<E>(lists);
}

template <Element E>
void scan_cpu(Queue queue, const AllPairs& pairs, const Candidates& candidates) {
  const SlabKernel kernel = choose_kernel<E>(pairs.lists);
  const u64 lists = divide_up<u64>(pairs.lists, kernel.queries) * kernel.queries,
            words = pairs.queries.row_words;
  u64* queries = queue.scratch<u64>(lists * words);
  QueryTerms* terms = queue.scratch<QueryTerms>(lists);
  queue.for_each(lists, [&](u64 list) {
    const u64 place = list % kernel.queries;
    for (u32 word = 0; word < words; ++word)
      queries[(list - place) * words + word * kernel.queries + place] = pairs.query_word(list, word);
    terms[list] =
        pairs.query_terms(candidates, list, FloatScreen::for_f32_sums(pairs.metric, pairs.rows.width));
  });

  const CpuScan scan{pairs, candidates, queries, terms};
  const u64 slab_groups = lesser<u64>(divide_up(1u << 11, pairs.rows.row_words), kMostSlabRows / kGroupRows);
  const u64 slab_rows = slab_groups * kGroupRows, whole = pairs.length / kGroupRows * kGroupRows;
  queue.for_each(
      divide_up(whole, slab_rows),
      [&](u64 slab) { kernel.run(scan, slab * slab_rows, lesser((slab + 1) * slab_rows, whole)); },
      divide_up<u64>(1 << 18, slab_rows * words * lists));
  // A writer may be filling the rest of the last group, so it can't be loaded whole.
  queue.for_each(
      pairs.lists,
      [&](u64 list) {
        for (u64 row = whole; row < pairs.length; ++row) pairs.offer<E>(candidates, list, row);
      },
      divide_up<u64>(1 << 13, words));
}

}  // namespace lanework::inline LW_BACKEND::vector
