// Exact distances of floats on a GPU. They are summed in a fixed order, which one thread or several can
// follow: a row's octets go round-robin into eight partial sums, which are then added in turn.
#pragma once

#include <lanework/vector/detail/distance.hpp>

namespace lanework::inline LW_BACKEND::vector {

inline constexpr u32 kPartialSums = 8;

// A product of two floats is exact, so fusing it with a sum changes nothing. That of two differences isn't.
template <u32 Size, bool IsL2>
LW_DEVICE FloatSums partial_sum_as(const Octet* query, const Matrix& rows, const u8* row, u32 part) {
  constexpr u32 kAccumulators = 2;
  double products[kAccumulators] = {}, query_squares[kAccumulators] = {}, row_squares[kAccumulators] = {};
  const auto add = [&](const Octet ours, const Octet& theirs) {
    LW_UNROLL
    for (u32 i = 0; i < 8; ++i) {
      const double a = ours.at[i], b = theirs.at[i];
      if constexpr (IsL2) {
        products[i % kAccumulators] += unfused_product(a - b, a - b);
      } else {
        products[i % kAccumulators] += a * b, query_squares[i % kAccumulators] += a * a,
            row_squares[i % kAccumulators] += b * b;
      }
    }
  };
  const Element element = rows.type();
  const u32 whole_octets = rows.whole_octets;
  u32 octet = part;
  // Without these prefetches, the loop's cache misses would come one after another.
  for (u32 byte = 128 * part; byte < rows.row_bytes; byte += 128 * kPartialSums) prefetch_line(row + byte);
  LW_NO_UNROLL
  for (; octet + kPartialSums < whole_octets; octet += 2 * kPartialSums) {
    const Packed<Size> theirs[2] = {load_whole<Size>(row, octet),
                                    load_whole<Size>(row, octet + kPartialSums)};
    const u8* floats = reinterpret_cast<const u8*>(query);
    const Packed<4> ours[2] = {load_whole<4>(floats, octet), load_whole<4>(floats, octet + kPartialSums)};
    LW_UNROLL
    for (u32 i = 0; i < 2; ++i) add(bit_cast<Octet>(ours[i]), unpack(element, theirs[i]));
  }
  LW_NO_UNROLL
  for (; octet < rows.octets(); octet += kPartialSums) add(query[octet], load_octet<Size>(rows, row, octet));
  FloatSums sums{};
  LW_UNROLL
  for (u32 i = 0; i < kAccumulators; ++i) sums.add({products[i], query_squares[i], row_squares[i]});
  return sums;
}

// The query is padded with zeroes.
LW_OUT_OF_LINE FloatSums partial_sum(Metric metric, const Octet* query, const Matrix& rows, u64 row,
                                     u32 part) {
  const u8* bytes = rows.bytes(row);
  const u32 size = bytes_of(rows.type());
  if (metric == Metric::l2) {
    if (size == 4) return partial_sum_as<4, true>(query, rows, bytes, part);
    return size == 2 ? partial_sum_as<2, true>(query, rows, bytes, part)
                     : partial_sum_as<1, true>(query, rows, bytes, part);
  }
  if (size == 4) return partial_sum_as<4, false>(query, rows, bytes, part);
  return size == 2 ? partial_sum_as<2, false>(query, rows, bytes, part)
                   : partial_sum_as<1, false>(query, rows, bytes, part);
}

LW_OUT_OF_LINE double float_distance(Metric metric, const Octet* query, const Matrix& rows, u64 row) {
  FloatSums sums{};
  LW_NO_UNROLL
  for (u32 part = 0; part < lesser(rows.octets(), kPartialSums); ++part)
    sums.add(partial_sum(metric, query, rows, row, part));
  return sums.distance(metric);
}

// The same, from a *team* of `kPartialSums` neighbouring lanes. All 32 make the call, and those with a null
// query only help.
LW_DEVICE double float_distance_in_team(Metric metric, const Octet* query, const Matrix& rows, u64 row) {
  const FloatSums own =
      query ? partial_sum(metric, query, rows, row, lane_in_warp() % kPartialSums) : FloatSums{};
  FloatSums sums{};
  LW_UNROLL
  for (u32 part = 0; part < kPartialSums; ++part) {
    const auto from = [&](double sum) { return __shfl_sync(~0u, sum, part, kPartialSums); };
    sums.add({from(own.products), from(own.query_squares), from(own.row_squares)});
  }
  return sums.distance(metric);
}

}  // namespace lanework::inline LW_BACKEND::vector
