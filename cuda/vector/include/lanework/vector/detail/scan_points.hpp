// Rows of up to 16 numbers on a GPU. So few dimensions put neighbours very close together, closer than
// products of halves can tell. So a thread holds some rows as floats, and takes their differences from each
// query in turn, which is accurate wherever the points lie. Every test is  sum <= limit,  for a bound of `t`:
//
//   l2          the sum of (q - x)^2                    t
//   cosine      the same, with both of length 1         2t
//   dot         -q.x, with q of length 1, less e |x|    t / |q|
//
// Twenty roundings of floats are below 2^-18, and 2^-100 covers underflow. A NaN passes.
#pragma once

#include <lanework/vector/detail/hit_queue.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct PreparePoints;
struct ScanPoints;

inline constexpr u32 kMostPointWidth = 16;

template <u32 Width>
struct Point {
  float at[Width];

  static LW_DEVICE Point of(const Matrix& matrix, const u8* row) {
    Point point;
    LW_UNROLL
    for (u32 i = 0; i < Width; ++i) point.at[i] = i < matrix.width ? number_at(matrix, row, i) : 0;
    return point;
  }

  LW_DEVICE double length() const {
    double squares = 0;
    LW_UNROLL
    for (const double number : at) squares += number * number;
    return sqrt(squares);
  }

  LW_DEVICE void scale(double factor) {
    LW_UNROLL
    for (float& number : at) number = static_cast<float>(number * factor);
  }
};

template <u32 Width>
struct alignas(16) PointQuery {
  Point<Width> point;
  float limit;

  static LW_DEVICE PointQuery of(const AllPairs& pairs, u64 list, double bound) {
    auto point = Point<Width>::of(pairs.queries, pairs.queries.bytes(pairs.first_query + list));
    const double length = point.length();
    if (pairs.measure.metric == Metric::dot) point.scale(-1 / length), bound /= length;
    if (pairs.measure.metric == Metric::cosine) {
      point.scale(1 / length);
      // Each vector of length 1 is off by 2^-24, and the exact cosine by less than 2^-48.
      const double chord = sqrt(2 * (bound < 0 ? 0 : bound) + 0x1p-46) + 0x1p-22;
      bound = chord * chord;
    }
    const double limit = bound + 0x1p-18 * fabs(bound) + 0x1p-100;
    // A sum that overflowed is truly above this.
    return {point, limit < 0x1p126 ? static_cast<float>(limit) : INFINITY};
  }
};

template <u32 Width, bool IsDot>
void scan_points_as(Queue queue, AllPairs pairs, Candidates candidates) {
  constexpr u32 kThreads = 128, kHeld = Width <= 4 ? 8 : 4;
  PointQuery<Width>* queries = queue.scratch<PointQuery<Width>>(pairs.lists);
  queue.for_each<PreparePoints>(pairs.lists, [=] LW_LAMBDA(u64 list) {
    queries[list] = PointQuery<Width>::of(pairs, list, distance_of(candidates.bounds[list]));
  });
  // Few rows fill the device only if several blocks share out their queries.
  const u64 slabs = divide_up<u64>(pairs.length, kThreads * kHeld);
  const u64 share = greater<u64>(
      divide_up(pairs.lists, divide_up(hardware().scaled_by_multiprocessors(1 << 13), slabs)), 32);
  queue.launch<kThreads, Width <= 8 ? 4 : 3, ScanPoints>(
      slabs * divide_up(pairs.lists, share) * kThreads, [=] LW_LAMBDA(u64 thread) {
        const u64 block = thread / kThreads, first_list = block / slabs * share;
        const u32 first = static_cast<u32>(block % slabs) * kThreads * kHeld + threadIdx.x;
        Point<Width> points[kHeld];
        float starts[kHeld] = {};
        LW_UNROLL
        for (u32 i = 0; i < kHeld; ++i)
          points[i] = Point<Width>::of(pairs.rows, pairs.float_row(first + i * kThreads));
        LW_UNROLL
        for (u32 i = 0; i < kHeld; ++i) {
          if (IsDot)
            starts[i] =
                points[i].length() < 0x1p120 ? static_cast<float>(-0x1p-18 * points[i].length()) : NAN;
          if (!IsDot && pairs.measure.metric == Metric::cosine) points[i].scale(1 / points[i].length());
        }

        HitQueue<Kind::floats> hit_queue(pairs, candidates);
        const u32 end = static_cast<u32>(lesser(first_list + share, pairs.lists));
        PointQuery<Width> next = queries[first_list];
        LW_NO_UNROLL
        for (u32 list = static_cast<u32>(first_list); list < end; ++list) {
          const PointQuery<Width> query = next;
          next = queries[lesser(list + 1, end - 1)];
          float sums[kHeld];
          bool has_hit = false;
          LW_UNROLL
          for (u32 i = 0; i < kHeld; ++i) {
            sums[i] = starts[i];
            LW_UNROLL
            for (u32 n = 0; n < Width; ++n) {
              const float ours = query.point.at[n], theirs = points[i].at[n];
              sums[i] = IsDot ? fmaf(ours, theirs, sums[i]) : fmaf(ours - theirs, ours - theirs, sums[i]);
            }
            has_hit |= !(sums[i] > query.limit);
          }
          if (!__any_sync(~0u, has_hit)) continue;
          u32 hits = 0;
          LW_UNROLL
          for (u32 i = 0; i < kHeld; ++i) hits |= u32{!(sums[i] > query.limit)} << i;
          hit_queue.add(hits, [&](u32 i) { return Hit{list, first + i * kThreads}; });
        }
        hit_queue.flush();
      });
}

inline void scan_points(Queue queue, const AllPairs& pairs, Candidates candidates) {
  const u32 width = pairs.rows.width;
  const auto scan = pairs.measure.metric == Metric::dot
                        ? (width <= 4 ? scan_points_as<4, true> : scan_points_as<16, true>)
                    : width <= 3 ? scan_points_as<3, false>
                    : width <= 8 ? scan_points_as<8, false>
                                 : scan_points_as<16, false>;
  scan(queue, pairs, candidates);
}

}  // namespace lanework::inline LW_BACKEND::vector
