// A cheap test that passes every pair within a query's bound, and few others. What passes is a suspect, and
// has its exact distance computed. So the test's rounding errors cost time, but can't change an answer.
//
// Every metric's test has one form, in the product of the two vectors, which for bits is the count of those
// in both:  product * gain * scale + bias >= least.  The gain and bias are the row's, and the others the
// query's.
#pragma once

#include <cfloat>
#include <lanework/vector/detail/distance.hpp>

namespace lanework::inline LW_BACKEND::vector {

struct RowTerms {
  float gain, bias;

  static LW_DEVICE RowTerms never() { return {0, -INFINITY}; }
  static LW_DEVICE RowTerms always() { return {0, INFINITY}; }
};

struct alignas(8) QueryTerms {
  float scale, least;

  static LW_DEVICE QueryTerms never() { return {0, INFINITY}; }
  static LW_DEVICE QueryTerms always() { return {0, -FLT_MAX}; }
};

// A NaN passes. It comes only from a product that overflowed, beside terms that are `always`.
LW_DEVICE bool is_suspect(float product_times_gain, float bias, QueryTerms query) {
  return !(product_times_gain * query.scale + bias < query.least);
}

// With `a` bits in the query, `b` in the row and `c` in both, and a bound of `t` or a similarity of `s = 1 -
// t`:
//
//   Hamming     2c - b >= a - t
//   Tanimoto    c (1 + s) / s - b >= a
//   cosine      c / (s sqrt(a)) - sqrt(b) >= 0
struct BitScreen {
  Metric metric;

  LW_DEVICE float bias(u32 in_row) const {
    const float count = static_cast<float>(in_row);
    if (metric != Metric::cosine) return -count;
    float root = greater(count, 1);
#if LW_CUDA
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(root));
#else
    root = __builtin_sqrtf(root);
#endif
    return -root;
  }

  LW_DEVICE QueryTerms query(u32 in_query, double bound) const {
    constexpr double kSlack = 1 + 0x1p-18;
    if (bound < 0) return QueryTerms::never();
    if (metric == Metric::hamming)
      return {2, static_cast<float>(in_query - floor(lesser(bound, 0x1p20)) - 0.5)};
    const double similarity = 1 - bound;
    if (similarity < 0x1p-20) return QueryTerms::always();
    if (in_query == 0) return QueryTerms::never();
    if (metric == Metric::tanimoto)
      return {static_cast<float>(kSlack * (1 + similarity) / similarity), in_query - 0.25f};
    return {static_cast<float>(kSlack / (similarity * sqrt(static_cast<double>(in_query)))), 0};
  }
};

// With norms `q` and `n`, a bound of `t`, and a computed product `p` that is within `e q n` of the true one:
//
//   l2          2p - (1 - e) n^2 >= (1 - e) q^2 - t        as 2qn <= q^2 + n^2
//   dot         p / q + e n >= -t / q
//   cosine      p / (q n) + e >= 1 - t
//
// `e` also covers the few roundings of the terms themselves.
struct FloatScreen {
  Metric metric;
  float error;

  // Each addition rounds by at most 2^-24 of `q n`.
  static LW_ANYWHERE FloatScreen for_f32_sums(Metric metric, u32 width) {
    return {metric, width * 0x1p-23f + 0x1p-19f};
  }

  // Each operand of length 1 rounds by 2^-11 as halves. Tensor cores cut their sums short instead of
  // rounding.
  static LW_ANYWHERE FloatScreen for_unit_halves(Metric metric, u32 width) {
    return {metric, 0x1p-10f + width * 0x1p-21f + 0x1p-18f};
  }

  // Other norms risk overflow or underflow in floats.
  static LW_DEVICE bool is_tame(float norm) { return norm == 0 || (norm >= 0x1p-40f && norm <= 0x1p40f); }
  static LW_DEVICE float inverse(float norm) { return norm != 0 && is_tame(norm) ? 1 / norm : 0; }

  LW_DEVICE RowTerms row(float norm) const {
    if (!is_tame(norm)) return RowTerms::always();
    if (metric == Metric::cosine) return {inverse(norm), error};
    return {1, metric == Metric::dot ? error * norm : (error - 1) * norm * norm};
  }

  LW_DEVICE QueryTerms query(float norm, double bound) const {
    if (!is_tame(norm) || (norm == 0 && metric != Metric::l2)) return QueryTerms::always();
    double least = metric == Metric::l2    ? (1.0 - error) * norm * norm - bound
                   : metric == Metric::dot ? -bound / norm
                                           : 1 - bound;
    least = lesser(greater(least, -0x1p120), 0x1p120);
    return {metric == Metric::l2 ? 2 : inverse(norm), static_cast<float>(least - fabs(least) * 0x1p-22)};
  }
};

}  // namespace lanework::inline LW_BACKEND::vector
