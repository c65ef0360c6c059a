// The `k` smallest ranks of each list of a source, in order. The data is read once: a sample gives a bound,
// one pass keeps what is within it, and the rest is work on those few. If a bound keeps too few or too many,
// radix select over that list finds one that can't, so no answer depends on the sample.
#pragma once

#include <lanework/select/detail/finish.hpp>
#include <lanework/select/detail/radix.hpp>
#include <lanework/select/detail/sample.hpp>

namespace lanework::inline LW_BACKEND::selection {

// Gives each list that missed a bound that keeps from `k` ranks to its capacity, and passes over the source
// again.
template <class Source, class Rank>
void mend_bounds(Queue queue, Source source, Candidates<Rank> candidates, u64 k) {
  const u64* missed = offsets_of(queue, source.lists,
                                 [=] LW_LAMBDA(u64 list) -> u64 { return has_missed(candidates, list, k); });
  const u64 count = queue.read(missed + source.lists);
  if (count == 0) return;
  u64* lists = queue.scratch<u64>(count);
  queue.for_each(count, [=] LW_LAMBDA(u64 i) { lists[i] = last_at_most(missed, source.lists, i); });
  const DeviceRadix<Source> radix(queue, source);
  for (u64 i = 0; i < count; ++i) {
    const u64 list = queue.read(lists + i);
    const Rank bound =
        radix
            .narrow_until(list, k,
                          [&](const Window<Rank>& window) { return window.up_to <= candidates.capacity; })
            .span.high;
    queue.for_each(1, [=] LW_LAMBDA(u64) { candidates.bounds[list] = bound; });
  }
  queue.zero(candidates.counts, source.lists);
  source.keep(queue, candidates);
}

template <class Rank, class Emit>
void finish_many(Queue queue, Candidates<Rank> candidates, u64 lists, Rank* spare, u64 k, u64 first,
                 Emit emit) {
  const auto sorted = sort_lists(queue, candidates, lists, longest_list(queue, candidates, lists), spare);
  queue.for_each(lists * k, [=] LW_LAMBDA(u64 i) { emit(first + i / k, i % k, sorted.of(i / k)[i % k]); });
}

// Calls `emit(list, place, rank)` on the device. Every list has at least `k` elements that count, and `k` is
// not 0. Lists take turns if their candidates would pass `budget` bytes. May wait.
template <class Source, class Emit>
void smallest(Queue queue, Source all, u64 k, u64 budget, Emit emit) {
  using Rank = typename Source::Rank;
  const bool is_few = k <= kBlockRanks;
  if (is_few && Source::kIsStored && all.length <= kShortList)
    return finish_few(queue, all, Candidates<Rank>{}, static_cast<u32>(k), 0, emit);

  const Plan plan = Plan::of(all.lists, all.length, k, all.candidate_cost(), Source::kIsStored);
  // One allocation, as each costs a microsecond: counts, bounds, minima, candidates, and the sort's spare.
  const u64 per_list = 3 + plan.groups + (is_few ? 1 : 2) * plan.capacity;
  const u64 turn = divide_up(all.lists, divide_up(all.lists, greater(budget / sizeof(Rank) / per_list, 1)));
  Rank* counts = queue.scratch<Rank>(turn * per_list);
  Rank *bounds = counts + 2 * turn, *minima = bounds + turn, *ranks = minima + turn * plan.groups;
  const Candidates<Rank> candidates{ranks, bounds, reinterpret_cast<u64*>(counts), nullptr, plan.capacity};

  for (u64 first = 0; first < all.lists; first += turn) {
    const Source source = all.part(first, lesser(turn, all.lists - first));
    bound_by_sample(queue, source, plan, minima, candidates);
    source.keep(queue, candidates);
    if (is_few) {
      finish_few(queue, source, candidates, static_cast<u32>(k), first, emit);
      if (block_can_recover(source) || queue.read(candidates.counts + source.lists) == 0) continue;
    }
    mend_bounds(queue, source, candidates, k);
    if (is_few) {
      finish_few(queue, source, candidates, static_cast<u32>(k), first, emit);
    } else {
      finish_many(queue, candidates, source.lists, ranks + turn * plan.capacity, k, first, emit);
    }
  }
}

// Calls `emit(list, rank)` on the device, with a rank that has the kth smallest key. Needs no room for `k`
// ranks.
template <class Source, class Emit>
void kth_key(Queue queue, Source source, u64 k, Emit emit) {
  using Rank = typename Source::Rank;
  if (source.length <= 1 << 16 || (source.lists >= 64 && source.length <= kMax<u32>)) {
    constexpr u32 kThreads = 512;
    using Room = RadixRoom<Rank, kThreads>;
    return for_each_block<Room, kThreads>(
        queue, source.lists, [=] LW_LAMBDA(Block<kThreads> block, Room & room, u64 list) {
          const auto found = narrow_in_block(
              block, room, Window<Rank>::of(source.length), k, source.length,
              [&](u64 i) { return source.at(list, i); },
              [](const Window<Rank>& window) { return window.has_one_key(); });
          block.each(1, [&](u32) { emit(list, found.span.low); });
        });
  }
  const DeviceRadix<Source> radix(queue, source);
  for (u64 list = 0; list < source.lists; ++list) {
    const Rank rank =
        radix.narrow_until(list, k, [](const Window<Rank>& window) { return window.has_one_key(); }).span.low;
    queue.for_each(1, [=] LW_LAMBDA(u64) { emit(list, rank); });
  }
}

// Every rank whose key is at most `key`, sorted. Waits.
template <class Source>
Candidates<typename Source::Rank> all_up_to(Queue queue, Source source, u64 key) {
  using Rank = typename Source::Rank;
  const u64 lists = source.lists, capacity = lesser(source.length, greater((1 << 22) / lists, 16));
  u64 size = lists * capacity;
  const Candidates<Rank> guessed{queue.scratch<Rank>(size), queue.scratch<Rank>(lists),
                                 queue.zeroed<u64>(lists), nullptr, capacity};
  queue.for_each(lists,
                 [=] LW_LAMBDA(u64 list) { guessed.bounds[list] = rank_of<Rank>(key, source.length); });
  source.keep(queue, guessed);

  Candidates<Rank> kept = guessed;
  const u64 longest = longest_list(queue, guessed, lists);
  if (longest > capacity) {
    kept.starts = offsets_of(queue, lists, [=] LW_LAMBDA(u64 list) { return guessed.counts[list]; });
    size = queue.read(kept.starts + lists);
    kept.ranks = queue.scratch<Rank>(size);
    queue.zero(kept.counts, lists);
    source.keep(queue, kept);
  }
  return sort_lists(queue, kept, lists, longest, longest > kBlockRanks ? queue.scratch<Rank>(size) : nullptr);
}

}  // namespace lanework::inline LW_BACKEND::selection
