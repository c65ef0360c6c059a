// The CPU's instruction sets. A scan is one template that is compiled for each, and the best that the
// processor has is chosen at run time.
#pragma once

#include <cstdlib>
#include <lanework/vector/detail/numbers.hpp>
#include <string_view>

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Code between these takes the instruction set of the runner that it is inlined into. GCC's `flatten` does
// that alone, but Clang's inlines only a function's own calls.
#ifdef __clang__
#define LW_BEGIN_SIMD _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define LW_END_SIMD _Pragma("clang attribute pop")
#else
#define LW_BEGIN_SIMD
#define LW_END_SIMD
#endif

namespace lanework::inline LW_BACKEND::vector {

// Registers are passed by reference, as their calling convention depends on the instruction set.
template <u32 Size>
struct Registers {
  using Words = typename RegisterOf<u64, Size>::type;
  using Counts = typename RegisterOf<int, Size>::type;
  using Floats = typename RegisterOf<float, Size>::type;
  using Doubles = typename RegisterOf<double, Size>::type;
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

  static void widen_halves(EightFloats& numbers, const Packed<2>& halves) {
    numbers = __builtin_bit_cast(EightFloats, unpack(Element::f16, halves));
  }

  // As many as a register has words.
  static void widen_floats(Doubles& to, const float* from) {
    for (u32 i = 0; i < kWords; ++i) to[i] = from[i];
  }
};

#ifndef __x86_64__
inline constexpr bool kHasPairProducts = false;

using Baseline = Registers<16>;
#else
#define LW_AVX2_FEATURES "avx2,fma,f16c,popcnt"
#define LW_AVX512_FEATURES LW_AVX2_FEATURES ",avx512f,avx512dq,avx512bw,avx512vl"
#define LW_AVX2 gnu::target(LW_AVX2_FEATURES)
#define LW_AVX512 gnu::target(LW_AVX512_FEATURES)
#define LW_AVX512_COUNTS gnu::target(LW_AVX512_FEATURES ",avx512vpopcntdq")

inline constexpr bool kHasPairProducts = true;

struct Baseline : Registers<16> {
  // Each lane of `pairs`, and `pair`, holds two 16-bit integers. The lane gains their dot product.
  static void add_pair_products(Counts& sums, const Counts& pairs, u32 pair) {
    const __m128i products = _mm_madd_epi16(__m128i(pairs), _mm_set1_epi32(static_cast<int>(pair)));
    sums = Counts(_mm_add_epi32(__m128i(sums), products));
  }
};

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
  [[LW_AVX2]] static void add_pair_products(Counts& sums, const Counts& pairs, u32 pair) {
    const __m256i products = _mm256_madd_epi16(__m256i(pairs), _mm256_set1_epi32(static_cast<int>(pair)));
    sums = Counts(_mm256_add_epi32(__m256i(sums), products));
  }
  [[LW_AVX2]] static void widen_halves(EightFloats& numbers, const Packed<2>& halves) {
    numbers = _mm256_cvtph_ps(bit_cast<__m128i>(halves));
  }
  [[LW_AVX2]] static void widen_floats(Doubles& to, const float* from) {
    to = _mm256_cvtps_pd(_mm_loadu_ps(from));
  }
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
  [[LW_AVX512]] static void add_pair_products(Counts& sums, const Counts& pairs, u32 pair) {
    const __m512i products = _mm512_madd_epi16(__m512i(pairs), _mm512_set1_epi32(static_cast<int>(pair)));
    sums = Counts(_mm512_add_epi32(__m512i(sums), products));
  }
  [[LW_AVX512]] static void widen_halves(EightFloats& numbers, const Packed<2>& halves) {
    Avx2::widen_halves(numbers, halves);
  }
  [[LW_AVX512]] static void widen_floats(Doubles& to, const float* from) {
    to = _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(from));
  }
};

struct Avx512WithCounts : Avx512 {
  [[LW_AVX512_COUNTS]] static void add_counts(Words& sums, const Words& bits) {
    sums += Words(_mm512_popcnt_epi64(__m512i(bits)));
  }
};
#endif

LW_BEGIN_SIMD

// Calls `use(octet, its numbers)` along a row, from a loop of its own for each element. They come as one
// register, since an `Octet` would pass through memory in halves.
template <class Set, class Use>
void for_each_whole_octet(const Matrix& rows, const u8* row, Use use) {
  const auto walk = [&]<u32 Size>(Element element) {
    for (u32 octet = 0, end = rows.whole_octets; octet < end; ++octet) {
      prefetch_line(row + 8 * Size * octet + 2048);
      EightFloats numbers;
      if constexpr (Size == 4) {
        __builtin_memcpy(&numbers, row + octet * sizeof numbers, sizeof numbers);
      } else if (element == Element::f16) {
        Set::widen_halves(numbers, load_whole<2>(row, octet));
      } else {
        numbers = __builtin_bit_cast(EightFloats, unpack(element, load_whole<Size>(row, octet)));
      }
      use(octet, numbers);
    }
  };
  if (rows.type() == Element::f32) return walk.template operator()<4>(Element::f32);
  if (rows.type() == Element::f16) return walk.template operator()<2>(Element::f16);
  if (rows.type() == Element::bf16) return walk.template operator()<2>(Element::bf16);
  walk.template operator()<1>(rows.type());
}

LW_END_SIMD

// Each calls `Scan<Set>::run`, compiled for that set.
#define LW_DEFINE_RUNNER(name, Set, ...)                          \
  template <template <class> class Scan, class Job>               \
  [[__VA_ARGS__]] void name(const Job& job, u64 first, u64 end) { \
    Scan<Set>::run(job, first, end);                              \
  }
LW_DEFINE_RUNNER(run_with_baseline, Baseline, gnu::flatten)
#ifdef __x86_64__
LW_DEFINE_RUNNER(run_with_avx2, Avx2, gnu::flatten, LW_AVX2)
LW_DEFINE_RUNNER(run_with_avx512, Avx512, gnu::flatten, LW_AVX512)
LW_DEFINE_RUNNER(run_with_avx512_counts, Avx512WithCounts, gnu::flatten, LW_AVX512_COUNTS)
#endif
#undef LW_DEFINE_RUNNER

template <class Job>
struct Runner {
  void (*run)(const Job&, u64 first, u64 end);
  // Its set's `kQueries`.
  u32 queries;
};

template <Kind K, template <class> class Scan, class Job>
Runner<Job> best_runner() {
#ifdef __x86_64__
  static const std::string_view most = std::getenv("LANEWORK_SIMD") ? std::getenv("LANEWORK_SIMD") : "";
  // Every processor with AVX2 has F16C, which not every compiler can ask about.
  const bool has_avx2 = most != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && most != "avx2" && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if constexpr (K == Kind::bits) {
    if (has_avx512 && __builtin_cpu_supports("avx512vpopcntdq"))
      return {run_with_avx512_counts<Scan, Job>, Avx512::kQueries};
  }
  if (has_avx512) return {run_with_avx512<Scan, Job>, Avx512::kQueries};
  if (has_avx2) return {run_with_avx2<Scan, Job>, Avx2::kQueries};
#endif
  return {run_with_baseline<Scan, Job>, Baseline::kQueries};
}

}  // namespace lanework::inline LW_BACKEND::vector
