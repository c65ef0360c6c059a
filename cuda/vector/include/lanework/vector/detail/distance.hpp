// The distances that a search reports and sorts by. Each is a double that depends only on the two vectors,
// and not on the kernel that asks for it.
#pragma once

#include <lanework/vector/detail/numbers.hpp>

namespace lanework::inline LW_BACKEND::vector {

enum class Metric : u32 {
  hamming = LW_METRIC_HAMMING,
  tanimoto = LW_METRIC_TANIMOTO,
  cosine = LW_METRIC_COSINE,
  l2 = LW_METRIC_L2,
  dot = LW_METRIC_DOT,
};

struct Measure {
  double query_weight, row_weight;
  Metric metric;

  Measure(const lw_vector_measure& raw)
      : query_weight(raw.query_weight), row_weight(raw.row_weight), metric(static_cast<Metric>(raw.metric)) {}
};

// A product that no compiler fuses with a sum.
LW_DEVICE double unfused_product(double a, double b) {
#if LW_CUDA
  return __dmul_rn(a, b);
#elif defined(__FP_FAST_FMA)
  const volatile double product = a * b;
  return product;
#else
  return a * b;
#endif
}

struct BitCounts {
  u32 in_query, in_row, in_both;

  static LW_DEVICE BitCounts of(const u64* query, const u64* row, u32 row_words) {
    BitCounts counts{};
    for (u32 at = 0; at < row_words * kGroupRows; at += kGroupRows) {
      counts.in_query += count_bits(query[at]);
      counts.in_row += count_bits(row[at]);
      counts.in_both += count_bits(query[at] & row[at]);
    }
    return counts;
  }

  LW_DEVICE u32 in_either() const { return in_query + in_row - in_both; }
};

// With Tanimoto's or Dice's weights, each ratio is one rounded division of exact numbers. So equal ratios
// tie, and 3 in 10 is the literal 0.3.
LW_DEVICE double bit_distance(const Measure& measure, BitCounts counts) {
  const Metric metric = measure.metric;
  const auto [in_query, in_row, in_both] = counts;
  const u32 in_either = counts.in_either();
  if (metric == Metric::hamming) return in_either - in_both;
  if (in_both == 0) return 1;
  // Masses of copies would otherwise each cost a division.
  if (in_both == in_either) return 0;
  if (metric == Metric::tanimoto) {
    const double apart = unfused_product(measure.query_weight, in_query - in_both) +
                         unfused_product(measure.row_weight, in_row - in_both);
    return apart / (apart + in_both);
  }
  const double both = in_both, product = static_cast<double>(in_query) * in_row, root = sqrt(product);
  return root == static_cast<u32>(root) ? (root - both) / root : 1 - sqrt(both * both / product);
}

// On the CPU there is one copy of this, so that no caller's compiler options can round it
// differently.
LW_OUT_OF_LINE double bit_distance(const Measure& measure, const u64* query, const u64* row, u32 row_words) {
  return bit_distance(measure, BitCounts::of(query, row, row_words));
}

struct FloatSums {
  // Under l2 these are the squared differences, and the others stay 0.
  double products, query_squares, row_squares;

  LW_DEVICE void add(const FloatSums& more) {
    products += more.products;
    query_squares += more.query_squares;
    row_squares += more.row_squares;
  }

  LW_DEVICE double distance(Metric metric) const {
    // A NaN with no sign ranks last.
    if (products != products || (metric == Metric::cosine && !(query_squares + row_squares < INFINITY)))
      return bit_cast<double>(u64{0x7ff8} << 48);
    if (metric == Metric::l2) return products;
    // Unlike negation, this gives no -0, which would sort before 0.
    if (metric == Metric::dot) return 0.0 - products;
    const double squares = query_squares * row_squares;
    return squares == 0 ? 1 : lesser(greater(1 - products / sqrt(squares), 0), 2);
  }
};

}  // namespace lanework::inline LW_BACKEND::vector
