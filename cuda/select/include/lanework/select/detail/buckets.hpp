// The `k` smallest of a few thousand ranks, in order, by one counting sort. Buckets divide the ranks' span
// evenly. Each then has so few that a rank finds its place by comparing itself with them all.
#pragma once

#include <lanework/select/detail/radix.hpp>
#include <lanework/tile/detail/prefix_sums.hpp>

namespace lanework::inline LW_BACKEND::selection {

inline constexpr u32 kMostBucketed = 8192, kMostInBucket = 128;

struct BucketStorage {
  detail::PrefixSums<kDigits> sums;
  // The ranks in the buckets that start before `k`.
  u32 kept;
};

// Replaces each count by its bucket's start, in the upper half of the word.
template <u32 Threads>
LW_DEVICE void start_buckets(Block<Threads> block, BucketStorage& shared, u32* counts, u32 k) {
  shared.sums.each(block, counts, [&](u32 bucket, u32 start, u32 count) {
    // A crowded bucket makes the kept ranks seem too many.
    if (start < k && count > kMostInBucket) SharedMemory::fetch_add(&shared.kept, 2 * kMostBucketed);
    if (start < k && start + count >= k) SharedMemory::fetch_add(&shared.kept, start + count);
    counts[bucket] = start << 16;
  });
}

// Calls `emit(place, rank)`, unless a bucket is crowded, as ties or an outlier can make one. Returns whether
// it did. There are from `k` to `kMostBucketed` ranks, and `kept` has room for `k + kMostInBucket`.
template <class Rank, u32 Threads, class Emit>
LW_DEVICE bool sort_by_buckets(Block<Threads> block, BucketStorage& shared,
                               RadixStorage<Rank, Threads>& radix, Rank* kept, const Rank* ranks, u32 count,
                               u32 k, Emit emit) {
  const auto at = [&](u64 i) { return ranks[i]; };
  Interval<Rank> span = Interval<Rank>::empty();
  visit<Rank>(block, 0, count, at, [&](Rank rank) { span = span.joined({rank, rank}); });
  span = join_shares(block, radix, span);
  const u32 shift = greater(bits_needed(span.high - span.low), kDigitBits) - kDigitBits;
  const auto bucket_of = [&](Rank rank) {
    return radix.counts + static_cast<u32>((rank - span.low) >> shift);
  };

  block.each(kDigits / 4, [&](u32 i) {
    if (i == 0) shared.kept = 0;
    LW_UNROLL
    for (u32 quarter = 0; quarter < 4; ++quarter) radix.counts[quarter * kDigits / 4 + i] = 0;
  });
  visit<Rank>(block, 0, count, at, [&](Rank rank) { SharedMemory::fetch_add(bucket_of(rank), 1); });
  block.sync();
  start_buckets(block, shared, radix.counts, k);
  if (shared.kept > kMostBucketed) return false;

  // The lower half of a bucket's word counts its ranks again.
  visit<Rank>(block, 0, count, at, [&](Rank rank) {
    const u32 word = SharedMemory::fetch_add(bucket_of(rank), 1);
    if (word >> 16 < k) kept[(word >> 16) + (word & 0xffff)] = rank;
  });
  block.sync();
  block.each(shared.kept, [&](u32 i) {
    const Rank rank = kept[i];
    const u32 word = *bucket_of(rank), start = word >> 16;
    u32 place = start;
    for (u32 other = start; other < start + (word & 0xffff); ++other) place += kept[other] < rank;
    if (place < k) emit(place, rank);
  });
  return true;
}

}  // namespace lanework::inline LW_BACKEND::selection
