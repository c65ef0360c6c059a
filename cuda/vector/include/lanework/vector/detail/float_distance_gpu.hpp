// Exact distances of floats on a GPU. They are summed in a fixed order, which one thread or several can
// follow: a row's octets are dealt into strands, whose sums are then added in turn.
#pragma once

#include <lanework/vector/detail/distance.hpp>

namespace lanework::inline LW_BACKEND::vector {

inline constexpr u32 kStrands = 8;

// A product of two floats is exact, so fusing it with a sum changes nothing. That of two differences isn't.
template <u32 Size, bool IsL2>
LW_DEVICE FloatSums sum_strand_as(const Octet* query, const Matrix& rows, const u8* row, u32 strand) {
  constexpr u32 kWays = 2;
  double products[kWays] = {}, query_squares[kWays] = {}, row_squares[kWays] = {};
  const auto add = [&](const Octet ours, const Octet& theirs) {
    LW_UNROLL
    for (u32 i = 0; i < 8; ++i) {
      const double a = ours.at[i], b = theirs.at[i];
      if constexpr (IsL2) {
        products[i % kWays] += unfused_product(a - b, a - b);
      } else {
        products[i % kWays] += a * b, query_squares[i % kWays] += a * a, row_squares[i % kWays] += b * b;
      }
    }
  };
  const Element element = rows.type();
  const u32 whole_octets = rows.whole_octets;
  u32 octet = strand;
  // A strand is a chain of trips to memory, unless these are all under way at once.
  for (u32 byte = 128 * strand; byte < rows.row_bytes; byte += 128 * kStrands) prefetch_line(row + byte);
  LW_NO_UNROLL
  for (; octet + kStrands < whole_octets; octet += 2 * kStrands) {
    const Packed<Size> theirs[2] = {load_whole<Size>(row, octet), load_whole<Size>(row, octet + kStrands)};
    const u8* floats = reinterpret_cast<const u8*>(query);
    const Packed<4> ours[2] = {load_whole<4>(floats, octet), load_whole<4>(floats, octet + kStrands)};
    LW_UNROLL
    for (u32 i = 0; i < 2; ++i) add(bit_cast<Octet>(ours[i]), unpack(element, theirs[i]));
  }
  LW_NO_UNROLL
  for (; octet < rows.octets(); octet += kStrands) add(query[octet], load_octet<Size>(rows, row, octet));
  FloatSums sums{};
  LW_UNROLL
  for (u32 i = 0; i < kWays; ++i) sums.add({products[i], query_squares[i], row_squares[i]});
  return sums;
}

// The query is padded with zeroes.
LW_OUT_OF_LINE FloatSums sum_strand(Metric metric, const Octet* query, const Matrix& rows, u64 row,
                                    u32 strand) {
  const u8* bytes = rows.bytes(row);
  const u32 size = bytes_of(rows.type());
  if (metric == Metric::l2) {
    if (size == 4) return sum_strand_as<4, true>(query, rows, bytes, strand);
    return size == 2 ? sum_strand_as<2, true>(query, rows, bytes, strand)
                     : sum_strand_as<1, true>(query, rows, bytes, strand);
  }
  if (size == 4) return sum_strand_as<4, false>(query, rows, bytes, strand);
  return size == 2 ? sum_strand_as<2, false>(query, rows, bytes, strand)
                   : sum_strand_as<1, false>(query, rows, bytes, strand);
}

LW_OUT_OF_LINE double float_distance(Metric metric, const Octet* query, const Matrix& rows, u64 row) {
  FloatSums sums{};
  LW_NO_UNROLL
  for (u32 strand = 0; strand < lesser(rows.octets(), kStrands); ++strand)
    sums.add(sum_strand(metric, query, rows, row, strand));
  return sums.distance(metric);
}

// The same, from `kStrands` neighbouring lanes. All 32 make the call, and those with a null query only help.
LW_DEVICE double float_distance_in_strands(Metric metric, const Octet* query, const Matrix& rows, u64 row) {
  const FloatSums own = query ? sum_strand(metric, query, rows, row, lane_in_warp() % kStrands) : FloatSums{};
  FloatSums sums{};
  LW_UNROLL
  for (u32 strand = 0; strand < kStrands; ++strand) {
    const auto from = [&](double sum) { return __shfl_sync(~0u, sum, strand, kStrands); };
    sums.add({from(own.products), from(own.query_squares), from(own.row_squares)});
  }
  return sums.distance(metric);
}

}  // namespace lanework::inline LW_BACKEND::vector
