// The screen for bit vectors. A screen is a conservative filter: a cheap test that passes every pair within a
// query's bound, and few others. What passes is a *hit*, and has its exact distance computed. So the test's
// rounding errors cost time, but can't change an answer.
//
// For bits it is  count * scale + bias >= least,  where the count is of the bits in both, the bias is the
// row's, and the others are the query's.
#pragma once

#include <cfloat>
#include <lanework/vector/detail/distance.hpp>

namespace lanework::inline LW_BACKEND::vector {

struct alignas(8) BitTerms {
  float scale, least;

  static LW_DEVICE BitTerms never() { return {0, INFINITY}; }
  static LW_DEVICE BitTerms always() { return {0, -FLT_MAX}; }
};

// Tensor cores' counts are used as the subnormal floats that their bits are, which saves converting them.
// These make up for that. Their arithmetic must be of the kind that `--use_fast_math` can't flush to zero.
inline constexpr float kCountScale = 0x1p100f, kCountUnit = 0x1p-49f;

// With `a` bits in the query, `b` in the row and `c` in both, weights `x` and `y`, and a bound of `t` or a
// similarity of `s = 1 - t`:
//
//   Hamming     2c - b >= a - t
//   Tversky     c (t / s + x + y) - y b >= x a
//   cosine      c / (s sqrt(a)) - sqrt(b) >= 0
class BitScreen {
 public:
  explicit BitScreen(const Measure& measure)
      : metric_(measure.metric),
        query_weight_(static_cast<float>(measure.query_weight)),
        row_weight_(metric_ == Metric::tanimoto ? static_cast<float>(measure.row_weight) : 1) {}

  LW_DEVICE float row_weight() const { return row_weight_; }

  LW_DEVICE float bias(u32 in_row) const {
    const float count = static_cast<float>(in_row);
    if (metric_ != Metric::cosine) return -row_weight_ * count;
    float root = greater(count, 1);
#if LW_CUDA
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(root));
#else
    root = __builtin_sqrtf(root);
#endif
    return -root;
  }

  LW_DEVICE BitTerms query(u32 in_query, double bound) const {
    constexpr double kSlack = 1 + 0x1p-18;
    if (bound < 0) return BitTerms::never();
    if (metric_ == Metric::hamming)
      return {2, static_cast<float>(in_query - floor(lesser(bound, 0x1p20)) - 0.5)};
    const double similarity = 1 - bound;
    if (similarity < 0x1p-20) return BitTerms::always();
    if (in_query == 0) return BitTerms::never();
    if (metric_ == Metric::cosine)
      return {static_cast<float>(kSlack / (similarity * sqrt(static_cast<double>(in_query)))), 0};
    const double scale = greater(bound / similarity + query_weight_ + row_weight_, 0x1p-20);
    return {static_cast<float>(kSlack * scale), query_weight_ * static_cast<float>(in_query)};
  }

  // At most the distance, with no doubles, which most GPUs run at a 32nd or 64th of the rate. Counts are
  // exact as floats, and each ratio is at most 1, so it is off by less than 2^-20.
  LW_DEVICE float lower_bound(BitCounts counts) const {
    const float both = static_cast<float>(counts.in_both), in_query = static_cast<float>(counts.in_query),
                in_row = static_cast<float>(counts.in_row);
    if (metric_ == Metric::hamming) return in_query + in_row - 2 * both;
    if (counts.in_both == 0) return 1;
    const float whole = metric_ == Metric::cosine
                            ? sqrtf(in_query * in_row)
                            : both + query_weight_ * (in_query - both) + row_weight_ * (in_row - both);
    return greater(1 - both / whole - 0x1p-20f, 0);
  }

 private:
  Metric metric_;
  float query_weight_, row_weight_;
};

}  // namespace lanework::inline LW_BACKEND::vector
