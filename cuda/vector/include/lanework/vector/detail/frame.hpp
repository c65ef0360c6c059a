// Chooses the *frame*, a centre and a scale, in which a search screens floats. A product's error grows with
// the lengths of its vectors, so rows that lie in a narrow cone, or far from the origin, are taken relative
// to their centre. The scale keeps them within the range of halves (fp16). Both are medians of a few rows,
// which outliers don't move. A poor frame costs time, and changes no answer.
#pragma once

#include <lanework/vector/detail/distance.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ChooseFrame;

// About how far a scaled row is from the centre.
inline constexpr double kTypicalLength = 8;

struct Frame {
  double centre_length;
  // A power of two.
  float scale;
};

// In device memory. The centre is scaled already, and padded with zeroes to a multiple of 64.
struct FrameRef {
  const Frame* frame;
  const Octet* centre;
};

inline constexpr u32 kFrameRows = 16, kFrameParts = LW_CUDA ? 32 : 1;

// The median of those that `count`, or 0.
template <class T, class Counts>
LW_DEVICE T median_of(const T (&values)[kFrameRows], Counts counts) {
  u32 total = 0;
  LW_UNROLL
  for (const T value : values) total += counts(value);
  T median = -INFINITY;
  LW_UNROLL
  for (const T value : values) {
    u32 below = 0;
    LW_UNROLL
    for (const T other : values) below += counts(other) && other < value;
    if (counts(value) && 2 * below < total) median = greater(median, value);
  }
  return total == 0 ? 0 : median;
}

struct FrameStorage {
  struct Squares {
    double from_centre, from_origin, of_centre;
  } parts[kFrameRows][kFrameParts];
  // Of each row, in a unit that floats can hold.
  float from_centre[kFrameRows], from_origin[kFrameRows];
  float centre_scale;
};

// `row_of(i)` is the row that the frame's `i`th is.
template <class RowOf>
FrameRef choose_frame(Queue queue, Matrix rows, Metric metric, RowOf row_of) {
  constexpr u32 kThreads = 512;
  const u32 padded = divide_up(rows.width, 64) * 64;
  Octet* memory = queue.scratch<Octet>(padded / 8 + 1);
  Frame* frame = reinterpret_cast<Frame*>(memory + padded / 8);
  float* centre = memory->at;
  const auto choose = [=] LW_LAMBDA(Block<kThreads> block, FrameStorage & shared, u64) {
    block.each(padded, [&](u32 dimension) {
      u32 bits[kFrameRows];
      LW_UNROLL
      for (u32 i = 0; i < kFrameRows; ++i)
        bits[i] = bits_at(rows, rows.bytes(row_of(i)), lesser(dimension, rows.width - 1));
      float numbers[kFrameRows];
      LW_UNROLL
      for (u32 i = 0; i < kFrameRows; ++i) numbers[i] = number_of(rows.type(), bits[i]);
      const float median = median_of(numbers, [](float) { return true; });
      centre[dimension] = dimension < rows.width && is_finite(median) ? median : 0;
    });
    block.each(kFrameRows * kFrameParts, [&](u32 i) {
      FrameStorage::Squares sums{};
      const u8* row = rows.bytes(row_of(i / kFrameParts));
      for (u32 octet = i % kFrameParts; octet < rows.octets(); octet += kFrameParts) {
        const Octet numbers = load_octet(rows, row, octet), middle = memory[octet];
        LW_UNROLL
        for (u32 n = 0; n < 8; ++n) {
          const double own = numbers.at[n], other = middle.at[n];
          sums.from_centre += (own - other) * (own - other), sums.from_origin += own * own,
              sums.of_centre += other * other;
        }
      }
      shared.parts[i / kFrameParts][i % kFrameParts] = sums;
    });
    constexpr double kUnit = 0x1p10;
    block.each(kFrameRows, [&](u32 i) {
      FrameStorage::Squares& sums = shared.parts[i][0];
      for (u32 part = 1; part < kFrameParts; ++part) {
        const FrameStorage::Squares more = shared.parts[i][part];
        sums = {sums.from_centre + more.from_centre, sums.from_origin + more.from_origin,
                sums.of_centre + more.of_centre};
      }
      shared.from_centre[i] = static_cast<float>(sqrt(sums.from_centre) / kUnit);
      shared.from_origin[i] = static_cast<float>(sqrt(sums.from_origin) / kUnit);
    });
    block.each(1, [&](u32) {
      const auto typical = [](const float (&lengths)[kFrameRows]) {
        return kUnit * median_of(lengths, [](float length) { return length > 0 && is_finite(length); });
      };
      const double spread = typical(shared.from_centre), offset = sqrt(shared.parts[0][0].of_centre);
      // Angles are measured at the origin, so a centre helps them only in a cone.
      const bool is_centred = metric == Metric::l2 || offset > spread;
      const double length =
          is_centred ? greater(spread, offset * (spread == 0 ? 1 : 0x1p-30)) : typical(shared.from_origin);
      const int exponent = length == 0 ? 0 : ilogb(kTypicalLength / length);
      const float scale = ldexpf(1, lesser(greater(exponent, -120), 80));
      shared.centre_scale = is_centred ? scale : 0;
      *frame = {offset * shared.centre_scale, scale};
    });
    block.each(rows.width, [&](u32 dimension) { centre[dimension] *= shared.centre_scale; });
  };
  for_each_block<FrameStorage, kThreads, 1, ChooseFrame>(queue, 1, choose);
  return {frame, memory};
}

}  // namespace lanework::inline LW_BACKEND::vector
