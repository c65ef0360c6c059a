// The buffers for the ranks that pass each list's bound, and a segmented merge sort of them.
#pragma once

#include <algorithm>
#include <lanework/core/algorithms.hpp>
#include <lanework/core/hardware.hpp>
#include <lanework/select/detail/buckets.hpp>
#include <lanework/tile/block.hpp>
#include <utility>

#if LW_CUDA
#include <cub/block/block_merge_sort.cuh>
#endif

namespace lanework::inline LW_BACKEND::selection {

// Kernels' names.
struct FindLongest;
struct SortRuns;
struct MergeRuns;

// The most ranks that a block sorts.
inline constexpr u32 kBlockRanks = 2048;

// A GPU's largest block has a multiprocessor to itself, and so has room for more of the narrow ranks.
inline constexpr u32 kLargeBlockThreads = 1024;
template <class Rank, u32 Threads = kLargeBlockThreads>
inline constexpr u32 kRanksInBlock =
    LW_CUDA && Threads == kLargeBlockThreads && sizeof(Rank) == 8 ? 2 * kBlockRanks : kBlockRanks;

// Whether the lists are so few that only large blocks would keep the device busy.
inline bool suit_large_blocks(u64 lists) { return lists <= hardware().scaled_by_multiprocessors(256); }

template <class Rank>
struct Candidates {
  Rank* ranks;
  Rank* bounds;
  // These go on counting past a list's room.
  u64* counts;
  // Where each list starts, or null if each has room for `capacity`.
  const u64* starts;
  u64 capacity;

  LW_DEVICE u64 start(u64 list) const { return starts ? starts[list] : list * capacity; }
  LW_DEVICE u64 room(u64 list) const { return start(list + 1) - start(list); }
  LW_DEVICE Rank* of(u64 list) const { return ranks + start(list); }

  LW_DEVICE void put(u64 list, u64 place, Rank rank) const {
    if (place < room(list)) of(list)[place] = rank;
  }

  LW_DEVICE void offer(u64 list, Rank rank) const {
    if (rank <= bounds[list]) put(list, take_ticket<Order::relaxed>(counts + list), rank);
  }
};

// Whether a list's bound kept too few ranks, or more than fit.
template <class Rank>
LW_DEVICE bool has_missed(const Candidates<Rank>& candidates, u64 list, u64 k) {
  return candidates.counts[list] < k || candidates.counts[list] > candidates.capacity;
}

#if LW_CUDA
// CUB's merges are quicker once each thread has several ranks. `ranks` has room for more than `Most`.
template <u32 Most, class Rank, u32 Threads>
LW_DEVICE void sort_many_in_block(Block<Threads> block, Rank* ranks, u32 count) {
  constexpr u32 kEach = Most / Threads;
  using Sort = cub::BlockMergeSort<Rank, Threads, kEach>;
  static_assert(sizeof(typename Sort::TempStorage) <= (Most + kMostInBucket) * sizeof(Rank));
  Rank held[kEach];
  LW_UNROLL
  for (u32 i = 0; i < kEach; ++i)
    held[i] = i * Threads + threadIdx.x < count ? ranks[i * Threads + threadIdx.x] : kAbsent<Rank>;
  block.sync();
  Sort(*reinterpret_cast<typename Sort::TempStorage*>(ranks)).Sort(held, [](Rank a, Rank b) {
    return a < b;
  });
  block.sync();
  LW_UNROLL
  for (u32 i = 0; i < kEach; ++i) ranks[threadIdx.x * kEach + i] = held[i];
  block.sync();
}
#endif

// Sorts up to `Most` in shared memory. On a GPU, runs merge in pairs: each rank finds its new place by a
// search of the other run.
template <u32 Most = kBlockRanks, class Rank, u32 Threads>
LW_DEVICE void sort_in_block([[maybe_unused]] Block<Threads> block, Rank* ranks, u32 count) {
#if LW_CUDA
  if constexpr (Most > kBlockRanks) {
    if (count > kBlockRanks) return sort_many_in_block<Most>(block, ranks, count);
  }
  constexpr u32 kMost = lesser(Most, kBlockRanks);
  if constexpr (Most > Threads) {
    if (count <= Threads) return sort_in_block<Threads>(block, ranks, count);
  }
  ItemRegisters<Rank, kMost, Threads> held;
  ItemRegisters<u32, kMost, Threads> places;
  LW_NO_UNROLL
  for (u32 width = 1; width < count; width *= 2) {
    block.template each_item<kMost>(count, [&](Item item) {
      const Rank rank = held[item] = ranks[item.index];
      const u32 other = (item.index & -width) ^ width;
      const u32 limit = lesser(other + width, count);
      // Only absent ranks can be equal. Of those, the first run's come first.
      const Rank before = rank - ((item.index & width) == 0 && rank == kAbsent<Rank>);
      u32 end = other;
      for (u32 step = width; step != 0; step /= 2)
        end += end + step <= limit && ranks[end + step - 1] <= before ? step : 0;
      places[item] = (item.index & ~width) + (end - other);
    });
    block.sync();
    block.template each_item<kMost>(count, [&](Item item) { ranks[places[item]] = held[item]; });
    block.sync();
  }
#else
  std::sort(ranks, ranks + count);
#endif
}

// Writes `count` of a merge's outputs, from the `first` on.
template <class Rank>
LW_DEVICE void merge_piece(const Rank* a, u64 a_count, const Rank* b, u64 b_count, u64 first, u64 count,
                           Rank* out) {
  u64 j = partition_point(first - lesser(first, a_count), lesser(b_count, first),
                          [&](u64 taken) { return b[taken] < a[first - taken - 1]; });
  for (u64 i = first - j, end = first + count; i + j < end;) {
    const Rank from_a = i < a_count ? a[i] : kAbsent<Rank>, from_b = j < b_count ? b[j] : kAbsent<Rank>;
    *out++ = lesser(from_a, from_b);
    i += from_a <= from_b;
    j += from_a > from_b;
  }
}

template <class Rank, u32 Threads>
struct SortStorage {
  alignas(16) Rank chosen[kRanksInBlock<Rank, Threads> + kMostInBucket];
  BucketStorage buckets;
  RadixStorage<Rank, Threads> radix;
};

// The most that any list counted. Waits.
template <class Rank>
u64 longest_list(Queue queue, Candidates<Rank> candidates, u64 lists) {
  u64* longest = queue.zeroed<u64>(1);
  queue.for_each<FindLongest>(lists, [=] LW_LAMBDA(u64 list) {
    atomic::fetch_max<Order::relaxed>(longest, candidates.counts[list]);
  });
  return queue.read(longest);
}

// Sorts lists of up to `longest` ranks and `total` in all, none past its room. The result is in their own
// memory or in `spare`, which is as large, and is needed only for lists longer than `kBlockRanks`.
template <class Rank>
Candidates<Rank> sort_lists(Queue queue, Candidates<Rank> lists, u64 list_count, u64 total, u64 longest,
                            Rank* spare) {
  constexpr u32 kThreads = 512, kPiece = LW_CUDA ? 8 : kBlockRanks, kPieces = kBlockRanks / kPiece;
  const u64* first_runs = offsets_of(
      queue, list_count, [=] LW_LAMBDA(u64 list) { return divide_up(lists.counts[list], kBlockRanks); });
  // At most: only the device knows the counts.
  const u64 runs = lesser(total / kBlockRanks + list_count, list_count * divide_up(longest, kBlockRanks));

  using Storage = SortStorage<Rank, kThreads>;
  for_each_block<Storage, kThreads, 1, SortRuns>(
      queue, runs, [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 run) {
        if (run >= first_runs[list_count]) return;
        const u64 list = last_at_most(first_runs, list_count, run),
                  first = (run - first_runs[list]) * kBlockRanks;
        const u32 count = static_cast<u32>(lesser<u64>(lists.counts[list] - first, kBlockRanks));
        Rank* ranks = lists.of(list) + first;
        const auto put = [&](u32 place, Rank rank) { ranks[place] = rank; };
        if (count > kThreads &&
            sort_by_buckets(block, shared.buckets, shared.radix, shared.chosen, ranks, count, count, put))
          return;
        block.each(count, [&](u32 i) { shared.chosen[i] = ranks[i]; });
        sort_in_block(block, shared.chosen, count);
        block.each(count, [&](u32 i) { put(i, shared.chosen[i]); });
      });

  for (u64 width = kBlockRanks; width < longest; width *= 2) {
    const auto merge = [=] LW_LAMBDA(u64 piece) {
      if (piece / kPieces >= first_runs[list_count]) return;
      const u64 list = last_at_most(first_runs, list_count, piece / kPieces), count = lists.counts[list];
      const u64 first = (piece - first_runs[list] * kPieces) * kPiece;
      if (first >= count) return;
      const u64 a = first & ~(2 * width - 1), b = lesser(a + width, count);
      merge_piece(lists.of(list) + a, b - a, lists.of(list) + b, lesser(count - b, width), first - a,
                  lesser<u64>(count - first, kPiece), spare + lists.start(list) + first);
    };
    queue.for_each<MergeRuns>(runs * kPieces, merge, 16);
    spare = std::exchange(lists.ranks, spare);
  }
  return lists;
}

}  // namespace lanework::inline LW_BACKEND::selection
