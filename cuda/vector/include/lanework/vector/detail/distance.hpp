// The distances that a search reports and sorts by. Each is a double that depends only on the two vectors,
// and not on the kernel that asks for it.
#pragma once

#include <lanework/vector/detail/matrix.hpp>

namespace lanework::inline LW_BACKEND::vector {

enum class Metric : u32 {
  hamming = LW_METRIC_HAMMING,
  tanimoto = LW_METRIC_TANIMOTO,
  cosine = LW_METRIC_COSINE,
  l2 = LW_METRIC_L2,
  dot = LW_METRIC_DOT,
};

// Each ratio is one rounded division of whole numbers, so equal ratios tie, and 3 in 10 is the literal 0.3.
LW_DEVICE double bit_distance(Metric metric, u32 in_query, u32 in_row, u32 in_both) {
  const u32 in_either = in_query + in_row - in_both;
  if (metric == Metric::hamming) return in_either - in_both;
  if (in_both == 0) return 1;
  if (metric == Metric::tanimoto) return static_cast<double>(in_either - in_both) / in_either;
  const double both = in_both, product = static_cast<double>(in_query) * in_row, root = sqrt(product);
  return root == static_cast<u32>(root) ? (root - both) / root : 1 - sqrt(both * both / product);
}

// A product that is rounded by itself. That of two floats is exact, and needs no such care.
LW_DEVICE double squared(double value) {
#if LW_CUDA
  return __dmul_rn(value, value);
#else
  return value * value;
#endif
}

// Calls `add(lane, query element, row element)`. The even and the odd elements have a lane each.
template <Element E, class Add>
LW_DEVICE void for_each_element(const u64* query, const u64* row, u32 row_words, Add add) {
#if LW_CUDA
#pragma unroll 4
#endif
  for (u32 word = 0; word < row_words; ++word) {
    LW_UNROLL
    for (u32 part = 0; part < kQueryWords<E>; ++part) {
      const FloatPair ours = floats_of<Element::f32>(query[(word * kQueryWords<E> + part) * kGroupRows]);
      const FloatPair theirs = floats_of<E>(row[word * kGroupRows], part);
      add(0, ours.first, theirs.first);
      add(1, ours.second, theirs.second);
    }
  }
}

// There is one copy of this, so that no caller's compiler options can round it differently.
template <Element E>
LW_OUT_OF_LINE double distance(Metric metric, const u64* query, const u64* row, u32 row_words) {
  if constexpr (E == Element::bit) {
    u32 in_query = 0, in_row = 0, in_both = 0;
    for (u32 at = 0; at < row_words * kGroupRows; at += kGroupRows) {
      in_query += count_bits(query[at]);
      in_row += count_bits(row[at]);
      in_both += count_bits(query[at] & row[at]);
    }
    return bit_distance(metric, in_query, in_row, in_both);
  } else {
    double sum[2] = {}, query_squares[2] = {}, row_squares[2] = {};
    if (metric == Metric::l2) {
      for_each_element<E>(query, row, row_words,
                          [&](u32 lane, double a, double b) { sum[lane] += squared(a - b); });
      return sum[0] + sum[1];
    }
    for_each_element<E>(query, row, row_words, [&](u32 lane, double a, double b) {
      sum[lane] += a * b;
      query_squares[lane] += a * a;
      row_squares[lane] += b * b;
    });
    // Unlike negation, this gives no -0, which would sort before 0.
    if (metric == Metric::dot) return 0.0 - (sum[0] + sum[1]);
    const double squares = (query_squares[0] + query_squares[1]) * (row_squares[0] + row_squares[1]);
    return squares == 0 ? 1 : lesser(greater(1 - (sum[0] + sum[1]) / sqrt(squares), 0), 2);
  }
}

}  // namespace lanework::inline LW_BACKEND::vector
