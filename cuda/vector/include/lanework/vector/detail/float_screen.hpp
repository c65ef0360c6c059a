// The screen for floats, which passes every pair within a query's bound. See bit_screen.hpp for what a screen
// is.
//
// In the search's frame, with centre `M`, a row is `M + x`. A query is `M + r`: under l2 it is scaled as the
// rows are, and otherwise to a length `L`, which is the centre's if there is one. A scan multiplies `x` by `r
// / R`, where `R` is at least the length of `r`, and gets `P`. For a bound of `t` in the frame's units:
//
//   l2          R P - |x|^2 / 2 + (t - |r|^2) / 2 >= 0
//   dot         R P + M.x + (M.M + M.r + t) >= 0
//   cosine      R P - L G + M.r + t L N >= 0
//
// `N` is the length of the row, and `G` is `N` less the row's part along the centre. Divided by `R`, each is
//
//   P + error + gain * bias + offset + reach * length >= 0
//
// where the error, bias and length are the row's, and the others the query's. No term is much larger than `x`
// or `r` make it, so neither are the roundings, and every term is rounded toward passing. The error covers
// those of `P`. A row or a query that floats can't hold in this frame always passes, and so does a NaN.
#pragma once

#include <lanework/vector/detail/frame.hpp>

namespace lanework::inline LW_BACKEND::vector {

// What a scan sums along a row, in floats, beside its products.
struct RowSums {
  float squares = 0, along_centre = 0;
  u32 bits = 0;

  // Gives the octet's part of `x`.
  LW_DEVICE Octet add(const Octet& numbers, const Octet& centre, float scale) {
    Octet centred;
    LW_UNROLL
    for (u32 i = 0; i < 8; ++i) {
      centred.at[i] = fmaf(numbers.at[i], scale, -centre.at[i]);
      squares = fmaf(centred.at[i], centred.at[i], squares);
      along_centre = fmaf(centred.at[i], centre.at[i], along_centre);
      bits |= bit_cast<u32>(numbers.at[i]);
    }
    return centred;
  }

#if LW_CUDA
  // Those of a row that this many neighbouring lanes share. All 32 make the call.
  template <u32 Lanes>
  LW_DEVICE RowSums of_lanes() const {
    RowSums sums = *this;
    LW_UNROLL
    for (u32 step = 1; step < Lanes; step *= 2) {
      sums.squares += __shfl_xor_sync(~0u, sums.squares, step);
      sums.along_centre += __shfl_xor_sync(~0u, sums.along_centre, step);
      sums.bits |= __shfl_xor_sync(~0u, sums.bits, step);
    }
    return sums;
  }
#endif
};

LW_DEVICE double query_length(double centre_length) {
  return centre_length > 0 ? centre_length : kTypicalLength;
}

class FloatScreen {
 public:
  // On a GPU, each operand rounds by 2^-11 as halves, and tensor cores cut their sums short instead of
  // rounding. On the CPU, each addition rounds by 2^-24. At least four lanes share each of a row's sums.
  FloatScreen(Metric metric, u32 width)
      : metric_(metric),
        product_error_(LW_CUDA ? 0x1p-10f + width * 0x1p-21f + 0x1p-18f : width * 0x1p-23f + 0x1p-19f),
        sum_error_((width / 4 + 24) * 0x1p-23f),
        underflow_(0x1p-14f * std::sqrt(static_cast<float>(width))) {}

  LW_DEVICE RowTerms row(const RowSums& sums, float centre) const {
    const float n = sums.squares, s = sums.along_centre, g = sum_error_;
    if (!(n < 0x1p30f)) return RowTerms::always();
    // Subnormal halves round as if the row were a little longer.
    const float most = sqrtf(n) * (1 + g) + underflow_, error = product_error_ * most;
    if (metric_ == Metric::l2) return {error, n * (g - 1) / 2, 0};
    if (metric_ == Metric::dot) return {error, s + 2 * g * most * centre, 0};

    const float query = centre > 0 ? centre : static_cast<float>(kTypicalLength);
    // A zero row is at 1 from everything, as a long one at a right angle would be.
    if (sums.bits << 1 == 0) return {error, -0x1p20f * query * query, (0x1p20f + 0x1p10f) * query};
    const float along = centre > 0 ? s / centre : 0, furthest = centre + most;
    const float length = sqrtf(greater(centre * centre + 2 * s + n, 0) + 3 * g * furthest * furthest);
    // In this form, `G` is no difference of two nearly equal lengths.
    const float across = greater(n - along * along - 4 * g * most * most, 0);
    return {error, (g - 1) * query * across / (length + centre + along + 2 * g * furthest), length};
  }

 private:
  Metric metric_;
  float product_error_, sum_error_, underflow_;
};

// A query's terms, for any bound. A gain of 0 stands for a query that always passes.
struct QueryShape {
  double gain, offset, offset_by_bound, reach_by_bound;
  // Of the sums that the offset came from.
  double magnitude;

  // 2^-34 covers all rounding in doubles, with that of the exact distance itself.
  LW_DEVICE QueryTerms within(double bound) const {
    if (gain == 0 || !(bound < INFINITY)) return QueryTerms::always();
    const double moved = offset_by_bound * bound, sum = offset + moved;
    return {static_cast<float>(gain),
            static_cast<float>(sum + 0x1p-20 * fabs(sum) + 0x1p-34 * (fabs(moved) + magnitude)),
            static_cast<float>(reach_by_bound * (bound + 0x1p-34) * (1 + 0x1p-20))};
  }
};

}  // namespace lanework::inline LW_BACKEND::vector
