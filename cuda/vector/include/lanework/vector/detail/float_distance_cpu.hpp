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

LW_BEGIN_SIMD

template <class Set>
struct SumOfPair {
  using Doubles = typename Set::Doubles;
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
      // Each register of an octet has its own sums, so that they don't wait for each other.
      Doubles products[8 / kLanes] = {}, query_squares[8 / kLanes] = {}, row_squares[8 / kLanes] = {};
      for_each_whole_octet<Set>(rows, pair.row, [&](u32 octet, const EightFloats& numbers) {
        LW_UNROLL
        for (u32 first = 0; first < 8; first += kLanes) {
          Doubles ours, theirs;
          Set::widen_floats(ours, pair.query[octet].at + first);
          Set::widen_floats(theirs, reinterpret_cast<const float*>(&numbers) + first);
          add<IsL2>(ours, theirs, products[first / kLanes], query_squares[first / kLanes],
                    row_squares[first / kLanes]);
        }
      });
      LW_UNROLL
      for (u32 i = 1; i < 8 / kLanes; ++i)
        products[0] += products[i], query_squares[0] += query_squares[i], row_squares[0] += row_squares[i];
      for (u32 lane = 0; lane < kLanes; ++lane)
        sums.add({products[0][lane], query_squares[0][lane], row_squares[0][lane]});
    }
    for (u32 i = 8 * rows.whole_octets; i < rows.width; ++i)
      add<IsL2, double>(pair.query[i / 8].at[i % 8], number_at(rows, pair.row, i), sums.products,
                        sums.query_squares, sums.row_squares);
    pair.sums = sums;
  }
};

LW_END_SIMD

LW_OUT_OF_LINE double float_distance(Metric metric, const Octet* query, const Matrix& rows, u64 row) {
  static const Runner<FloatPair> runner = best_runner<Kind::floats, SumOfPair, FloatPair>();
  FloatSums sums;
  runner.run({metric, query, rows, rows.bytes(row), sums}, 0, 0);
  return sums.distance(metric);
}

}  // namespace lanework::inline LW_BACKEND::vector
