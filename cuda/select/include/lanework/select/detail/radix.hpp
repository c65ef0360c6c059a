// Radix select: each pass over a list narrows a window that holds its kth smallest rank. A pass also finds
// the window's least and greatest ranks, so the digits that they all share cost one pass in all.
#pragma once

#include <lanework/select/detail/rank.hpp>
#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::selection {

inline constexpr u32 kDigitBits = 11, kDigits = 1 << kDigitBits;

// Both ends are included.
template <class Rank>
struct Interval {
  Rank low, high;

  static LW_ANYWHERE Interval empty() { return {kAbsent<Rank>, 0}; }
  LW_DEVICE Interval joined(Interval other) const {
    return {lesser(low, other.low), greater(high, other.high)};
  }
};

// The interval that is known to hold the kth rank.
template <class Rank>
struct Window {
  Interval<Rank> span;
  u64 below;  // the ranks before the span
  u64 up_to;  // at least those and the span's own

  static LW_ANYWHERE Window of(u64 count, Rank bound = kOpen<Rank>) { return {{0, bound}, 0, count}; }
  LW_ANYWHERE bool has_one_key() const { return key_of(span.low) == key_of(span.high); }

  // Digits are aligned, so that one never straddles two keys without need.
  LW_DEVICE u32 shift() const {
    const u32 least = greater(bits_needed(span.high - span.low), kDigitBits) - kDigitBits;
    return least + ((span.high >> least) - (span.low >> least) >= kDigits);
  }
};

template <class Rank, u32 Threads>
struct RadixStorage {
  static constexpr u32 kRun = 32, kRuns = kDigits / kRun;
  Interval<Rank> partials[Threads / 32];
  Window<Rank> next;
  u64 sums[kRuns];
  u32 counts[kDigits];
};

// Calls `f(at(i))` for each `i` from `begin` to before `end`, with several loads in flight. Doesn't sync.
template <class Rank, u32 Threads, class At, class F>
LW_DEVICE void visit(Block<Threads> block, u64 begin, u64 end, const At& at, F f) {
  block.template each_loaded<4>(begin, end, at, [&](u64, Rank rank) { f(rank); });
}

template <class Rank, u32 Threads>
LW_DEVICE Interval<Rank> join_shares(Block<Threads> block, RadixStorage<Rank, Threads>& shared,
                                     Interval<Rank> share) {
  return block.reduce(share, shared.partials, [](Interval<Rank> a, Interval<Rank> b) { return a.joined(b); });
}

// Counts the window's ranks by digit, for fewer than 2^32 elements, and returns their span.
template <class Rank, u32 Threads, class At>
LW_DEVICE Interval<Rank> count_digits(Block<Threads> block, RadixStorage<Rank, Threads>& shared,
                                      Window<Rank> window, u64 begin, u64 end, const At& at) {
  block.each(kDigits, [&](u32 digit) { shared.counts[digit] = 0; });
  const u32 shift = window.shift(), first = static_cast<u32>(window.span.low >> shift);
  Interval<Rank> seen = Interval<Rank>::empty();
  visit<Rank>(block, begin, end, at, [&](Rank rank) {
    if (rank < window.span.low || rank > window.span.high) return;
    SharedMemory::fetch_add(shared.counts + (static_cast<u32>(rank >> shift) - first), 1);
    seen = seen.joined({rank, rank});
  });
  return join_shares(block, shared, seen);
}

// The part of the window that has the kth rank's digit.
template <class Rank, u32 Threads, class Count>
LW_DEVICE Window<Rank> narrow(Block<Threads> block, RadixStorage<Rank, Threads>& shared, Window<Rank> window,
                              u64 k, const Count* counts, Interval<Rank> seen) {
  constexpr u32 kRun = RadixStorage<Rank, Threads>::kRun, kRuns = RadixStorage<Rank, Threads>::kRuns;
  block.each(kRuns, [&](u32 run) {
    Count sum = 0;
    // Each starts at a bank of its own.
    for (u32 i = 0; i < kRun; ++i) sum += counts[run * kRun + (run + i) % kRun];
    shared.sums[run] = sum;
  });
  block.each(kRuns, [&](u32 run) {
    u64 below = window.below;
    for (u32 i = 0; i < kRuns; ++i) below += i < run ? shared.sums[i] : 0;
    if (below >= k || below + shared.sums[run] < k) return;
    u32 digit = run * kRun;
    u64 up_to = below;
    for (u32 i = 0; i < kRun; ++i) {
      up_to += counts[run * kRun + i];
      if (up_to < k) below = up_to, ++digit;
    }
    const u32 shift = window.shift();
    const Rank low = ((window.span.low >> shift) + digit) << shift, high = low | ((Rank{1} << shift) - 1);
    shared.next = {{greater(low, seen.low), lesser(high, seen.high)}, below, below + counts[digit]};
  });
  return shared.next;
}

// Narrows until `is_enough(window)`, in one block. At least `k` of the `count` ranks are in the first window.
template <class Rank, u32 Threads, class At, class IsEnough>
LW_DEVICE Window<Rank> narrow_in_block(Block<Threads> block, RadixStorage<Rank, Threads>& shared,
                                       Window<Rank> window, u64 k, u64 count, const At& at,
                                       IsEnough is_enough) {
  while (!is_enough(window))
    window =
        narrow(block, shared, window, k, shared.counts, count_digits(block, shared, window, 0, count, at));
  return window;
}

}  // namespace lanework::inline LW_BACKEND::selection
