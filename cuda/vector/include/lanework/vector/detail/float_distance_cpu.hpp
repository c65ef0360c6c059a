// Exact distances of floats on the CPU. A process has one copy of the code, so that no caller's compiler
// options can round them differently.
#pragma once

#include <lanework/vector/detail/distance.hpp>
#include <lanework/vector/detail/simd.hpp>

namespace lanework::inline LW_BACKEND::vector {

inline constexpr u32 kPartialSums = 1;

struct FloatPair {
  Metric metric;
  const Octet* query;
  const Matrix& rows;
  const u8* row;
  FloatSums& sums;
};

template <class Set>
struct SumOfPair {
  using Doubles = RegisterOf<double, sizeof(typename Set::Words)>::type;
  using Floats = RegisterOf<float, sizeof(Doubles) / 2>::type;
  static constexpr u32 kLanes = sizeof(Doubles) / sizeof(double);

  static void run(const FloatPair& pair, u64, u64) {
    pair.metric == Metric::l2 ? sum<true>(pair) : sum<false>(pair);
  }

  template <bool IsL2, class T>
  static void add(const T& a, const T& b, T& products, T& query_squares, T& row_squares) {
    if constexpr (IsL2) {
      products += (a - b) * (a - b);
    } else {
      products += a * b, query_squares += a * a, row_squares += b * b;
    }
  }

  template <bool IsL2>
  static void sum(const FloatPair& pair) {
    const Matrix& rows = pair.rows;
    FloatSums sums{};
    if (rows.whole_octets != 0) {
      Doubles products{}, query_squares{}, row_squares{};
      for_each_whole_octet(rows, pair.row, [&](u32 octet, const Octet& numbers) {
        LW_UNROLL
        for (u32 first = 0; first < 8; first += kLanes) {
          Floats ours, theirs;
          __builtin_memcpy(&ours, pair.query[octet].at + first, sizeof ours);
          __builtin_memcpy(&theirs, numbers.at + first, sizeof theirs);
          add<IsL2>(__builtin_convertvector(ours, Doubles), __builtin_convertvector(theirs, Doubles),
                    products, query_squares, row_squares);
        }
      });
      for (u32 lane = 0; lane < kLanes; ++lane)
        sums.add({products[lane], query_squares[lane], row_squares[lane]});
    }
    for (u32 i = 8 * rows.whole_octets; i < rows.width; ++i)
      add<IsL2, double>(pair.query[i / 8].at[i % 8], number_at(rows, pair.row, i), sums.products,
                        sums.query_squares, sums.row_squares);
    pair.sums = sums;
  }
};

LW_OUT_OF_LINE double float_distance(Metric metric, const Octet* query, const Matrix& rows, u64 row) {
  static const Runner<FloatPair> runner = best_runner<Kind::floats, SumOfPair, FloatPair>();
  FloatSums sums;
  runner.run({metric, query, rows, rows.bytes(row), sums}, 0, 0);
  return sums.distance(metric);
}

}  // namespace lanework::inline LW_BACKEND::vector
