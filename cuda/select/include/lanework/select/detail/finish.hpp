// From a list's candidates to its `k` smallest, in order, for a `k` that a block can sort.
//
// A counting sort does most lists. For the others, a block for each of a few lists would leave most of a GPU
// idle. So evenly spaced candidates cut a list's ranks into spans, one for each of its blocks. A block counts
// the ranks below its span, and sorts those within. Blocks need nothing from each other.
#pragma once

#include <lanework/select/detail/candidates.hpp>

namespace lanework::inline LW_BACKEND::selection {

// Kernels' names.
struct FinishLists;
struct FinishUnsorted;

template <class Rank, u32 Threads>
struct FinishStorage : SortStorage<Rank, Threads> {
  // This goes on counting past the end of `chosen`.
  u32 chosen_count;
  u32 below_span;
};

// Leaves the `k` smallest of `count` ranks at the start of `shared.chosen`. That many are within `bound`.
template <class Rank, u32 Threads, class At>
LW_DEVICE void select_in_block(Block<Threads> block, FinishStorage<Rank, Threads>& shared, u32 k, u64 count,
                               Rank bound, const At& at) {
  constexpr u32 kRoom = kRanksInBlock<Rank, Threads>;
  const u32 most = lesser(k + k / 4 + 64, kRoom);
  // This changes nothing. Without it, CUDA 12's optimiser never finishes with a loaded 128-bit bound.
  bound = lesser(bound, kOpen<Rank>);
  const Rank high = narrow_in_block(block, shared.radix, Window<Rank>::of(count, bound), k, count, at,
                                    [&](const Window<Rank>& window) { return window.up_to <= most; })
                        .span.high;
  block.each(1, [&](u32) { shared.chosen_count = 0; });
  visit<Rank>(block, 0, count, at, [&](Rank rank) {
    if (rank <= high) shared.chosen[SharedMemory::fetch_add(&shared.chosen_count, 1)] = rank;
  });
  block.sync();
  sort_in_block<kRoom>(block, shared.chosen, shared.chosen_count);
}

// Some of a list's ranks that are neighbours in its order.
struct Portion {
  u32 first_place, count;
};

// Gathers as much of a span into `shared.chosen` as fits. There are at least as many ranks as spans.
template <class Rank, u32 Threads>
LW_DEVICE Portion gather_span(Block<Threads> block, FinishStorage<Rank, Threads>& shared, const Rank* ranks,
                              u32 count, u32 span, u32 spans) {
  const auto end_of = [&](u32 other) {
    return other + 1 < spans ? ranks[other * count / spans] : kOpen<Rank>;
  };
  Interval<Rank> own{0, end_of(span)};
  block.each(spans, [&](u32 other) {
    if (other == 0) shared.chosen_count = shared.below_span = 0;
    if (const Rank end = end_of(other); end < own.high) own.low = greater<Rank>(own.low, end + 1);
  });
  own = block.reduce(own, shared.radix.partials, [](Interval<Rank> a, Interval<Rank> b) {
    return Interval<Rank>{greater(a.low, b.low), a.high};
  });

  u32 below = 0;
  const auto at = [&](u64 i) { return ranks[i]; };
  visit<Rank>(block, 0, count, at, [&](Rank rank) {
    below += rank < own.low;
    if (rank < own.low || rank > own.high) return;
    if (const u32 place = SharedMemory::fetch_add(&shared.chosen_count, 1);
        place < kRanksInBlock<Rank, Threads>)
      shared.chosen[place] = rank;
  });
  SharedMemory::fetch_add(&shared.below_span, below);
  block.sync();
  const Portion portion{shared.below_span, shared.chosen_count};
  block.sync();  // before `shared` is used again
  return portion;
}

// Whether a list's block can afford to select from the source itself. That saves a launch.
template <class Source>
bool block_can_recover(const Source& source) {
  return Source::kIsStored && source.length <= 1 << 21;
}

// A block selects from a stored source itself if its list missed, or there are no candidates at all.
template <u32 Threads, class Source, class Rank, class Emit>
void finish_in_blocks(Queue queue, Source source, Candidates<Rank> candidates, u32 blocks_per_list, u32 k,
                      u64 first, Emit emit) {
  using Storage = FinishStorage<Rank, Threads>;
  const auto finish = [=] LW_LAMBDA(Block<Threads> block, Storage & shared, u64 i) {
    const u64 list = i / blocks_per_list;
    const u32 span = i % blocks_per_list;
    const auto emit_sorted = [&](u32 first_place, u32 count, const Rank* sorted) {
      block.each(count, [&](u32 n) { emit(first + list, first_place + n, sorted[n]); });
    };
    if (Source::kIsStored && (!candidates.ranks || has_missed(candidates, list, k))) {
      if (span != 0) return;
      select_in_block(block, shared, k, source.length, kOpen<Rank>,
                      [&](u64 n) { return source.at(list, n); });
      return emit_sorted(0, k, shared.chosen);
    }

    const Rank* ranks = candidates.of(list);
    const u32 count = static_cast<u32>(candidates.counts[list]), spans = lesser(blocks_per_list, count);
    if (span >= spans) return;
#if !LW_CUDA
    // One core is quicker through a few ranks than through all the buckets.
    if (count <= 1024) {
      std::partial_sort_copy(ranks, ranks + count, shared.chosen, shared.chosen + k);
      return emit_sorted(0, k, shared.chosen);
    }
#endif
    // Each of the list's blocks must learn whether this works.
    const auto emit_once = [&](u32 place, Rank rank) {
      if (span == 0) emit(first + list, place, rank);
    };
    if (candidates.counts[list] <= kMostBucketed &&
        sort_by_buckets(block, shared.buckets, shared.radix, shared.chosen, ranks, count, k, emit_once))
      return;
    u32 first_place = 0;
    if (spans > 1) {
      const Portion portion = gather_span(block, shared, ranks, count, span, spans);
      first_place = portion.first_place;
      if (first_place >= k) return;
      if (portion.count <= kRanksInBlock<Rank, Threads>) {
        sort_in_block<kRanksInBlock<Rank, Threads>>(block, shared.chosen, portion.count);
        return emit_sorted(first_place, lesser(portion.count, k - first_place), shared.chosen);
      }
    }
    // This span has the kth rank, as it is the only one or is longer than `k`.
    select_in_block(block, shared, k, candidates.counts[list], candidates.bounds[list],
                    [&](u64 n) { return ranks[n]; });
    emit_sorted(first_place, k - first_place, shared.chosen + first_place);
  };
  for_each_block<Storage, Threads, 1024 / Threads, FinishLists>(queue, source.lists * blocks_per_list,
                                                                finish);
}

// For any `k`, in no set order. The source is stored, and there are fewer than 2^32 ranks to a list.
template <class Source, class Rank, class Emit>
void finish_unsorted(Queue queue, Source source, Candidates<Rank> candidates, u64 k, u64 first, Emit emit) {
  constexpr u32 kThreads = 1024;
  using Storage = FinishStorage<Rank, kThreads>;
  for_each_block<Storage, kThreads, 1, FinishUnsorted>(
      queue, source.lists, [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 list) {
        const bool is_missed = has_missed(candidates, list, k);
        const u64 count = is_missed ? source.length : candidates.counts[list];
        const auto at = [&](u64 n) { return is_missed ? source.at(list, n) : candidates.of(list)[n]; };
        const Rank high = narrow_in_block(block, shared.radix, Window<Rank>::of(count), k, count, at,
                                          [&](const Window<Rank>& window) { return window.up_to == k; })
                              .span.high;
        block.each(1, [&](u32) { shared.chosen_count = 0; });
        visit<Rank>(block, 0, count, at, [&](Rank rank) {
          if (rank <= high) emit(first + list, SharedMemory::fetch_add(&shared.chosen_count, 1), rank);
        });
      });
}

template <class Source, class Rank, class Emit>
void finish_few(Queue queue, Source source, Candidates<Rank> candidates, u32 k, u64 first, Emit emit) {
#if LW_CUDA
  if (suit_large_blocks(source.lists) || k > kBlockRanks) {
    // About one block for each multiprocessor. Spans that seldom fit would only waste a pass.
    const u32 share = static_cast<u32>(hardware().scaled_by_multiprocessors(128) / source.lists);
    const bool is_shared = candidates.ranks && candidates.capacity <= share * kBlockRanks;
    return finish_in_blocks<kLargeBlockThreads>(queue, source, candidates, is_shared ? share : 1, k, first,
                                                emit);
  }
#endif
  finish_in_blocks<256>(queue, source, candidates, 1, k, first, emit);
}

}  // namespace lanework::inline LW_BACKEND::selection
