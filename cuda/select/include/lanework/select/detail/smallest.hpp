// Batched top-k: the `k` smallest ranks of each list of a source, in order. <lanework/select/detail/rank.hpp>
// defines ranks and sources.
//
// As in Floyd and Rivest, "Expected Time Bounds for Selection" (1975), a sample gives a bound, one pass keeps
// the *candidates* within it, and the rest is work on those few. If a bound keeps too few or too many, the
// list has *missed*, and radix select over all of it finds an exact bound. So no answer depends on the
// sample. The device decides that, and the host never waits.
//
// Where a pass is far cheaper than single draws, the sample is itself selected from in this way, in an
// earlier round.
#pragma once

#include <lanework/select/detail/finish.hpp>
#include <lanework/select/detail/grid_radix.hpp>
#include <lanework/select/detail/sample.hpp>
#include <vector>

namespace lanework::inline LW_BACKEND::selection {

// Kernels' names.
struct RecoverMissedLists;
struct EmitRanks;
struct KthInBlocks;
struct KthInGrid;
struct SetBounds;

// Gives each list that missed a bound that keeps from `k` ranks to its capacity, and keeps those. Nearly
// always none has, and the kernel ends after one look at the counts. The word after them starts at 0.
template <class Source, class Rank>
void recover_missed(Queue queue, Source source, Candidates<Rank> candidates, u64 k) {
  const GridRadix<Source> radix(queue, source);
  u64 *missed = queue.scratch<u64>(source.lists), *missed_count = candidates.counts + source.lists;
  run_in_grid<RecoverMissedLists>(queue, source.length, [=] LW_LAMBDA(Grid grid) {
    grid.each(source.lists, [&](u64 list) {
      if (has_missed(candidates, list, k)) missed[take_ticket<Order::relaxed>(missed_count)] = list;
    });
    grid.sync();
    for (u64 i = 0; i < *missed_count; ++i) {
      const u64 list = missed[i];
      const auto fits = [&](const Window<Rank>& window) { return window.up_to <= candidates.capacity; };
      const Rank bound = radix.narrow_until(grid, source, list, k, fits).span.high;
      grid.once([&] {
        candidates.bounds[list] = bound;
        candidates.counts[list] = 0;
      });
      grid.sync();
      grid.each(source.length, [&](u64 position) { candidates.offer(list, source.at(list, position)); });
    }
  });
}

template <class Rank, class Emit>
void finish_many(Queue queue, Candidates<Rank> candidates, u64 lists, Rank* spare, u64 k, u64 first,
                 Emit emit) {
  const auto sorted =
      sort_lists(queue, candidates, lists, lists * candidates.capacity, candidates.capacity, spare);
  queue.for_each<EmitRanks>(lists * k,
                            [=] LW_LAMBDA(u64 i) { emit(first + i / k, i % k, sorted.of(i / k)[i % k]); });
}

template <class Source>
struct Round {
  Source source;
  u64 k;
  Plan plan;
};

// Each round's kth rank is the bound of the one before it here. The last draws its own sample.
template <class Source>
std::vector<Round<Source>> plan_rounds([[maybe_unused]] Queue queue, Source source, u64 k) {
  std::vector<Round<Source>> rounds;
  if constexpr (!Source::kIsStored) {
    while (const u64 stride = source.scanned_stride()) {
      const Plan plan = Plan::with_stride(source.length, k, stride);
      if (plan.draws == 0) break;
      rounds.push_back({source, k, plan});
      source = source.sample(queue, plan);
      k = plan.bounding_group + 1;
    }
  }
  rounds.push_back(
      {source, k, Plan::of(source.lists, source.length, k, source.candidate_cost(), Source::kIsStored)});
  if constexpr (LW_CUDA && !Source::kIsStored) {
    if (source.draws_in_teams()) rounds.back().plan.suit_teams(source.lists);
  }
  return rounds;
}

// Selects from some lists whose bounds are set. `spare` is as large as the candidates, if a block can't sort
// `k`.
template <class Source, class Rank, class Emit>
void select_within_bounds(Queue queue, Round<Source> round, Candidates<Rank> candidates, Rank* spare,
                          u64 first, [[maybe_unused]] bool is_sorted, Emit emit) {
  const auto& [source, k, plan] = round;
  const bool is_few = k <= kRanksInBlock<Rank>;
  source.keep(queue, candidates);
  if constexpr (Source::kIsStored) {
    // Otherwise a sort is as quick.
    const bool suits_a_block = k > 256 && (plan.capacity <= 1 << 15 || source.lists >= 64);
    if (!is_sorted && suits_a_block && block_can_recover(source))
      return finish_unsorted(queue, source, candidates, k, first, emit);
  }
  if (plan.draws != 0 && !(is_few && block_can_recover(source))) recover_missed(queue, source, candidates, k);
  if (is_few) return finish_few(queue, source, candidates, static_cast<u32>(k), first, emit);
  finish_many(queue, candidates, source.lists, spare, k, first, emit);
}

// Calls `emit(list, place, rank)` on the device. Every list has at least `k` elements that count, and `k` is
// not 0. Lists take turns if their candidates would pass `budget` bytes.
template <class Source, class Emit>
void smallest(Queue queue, Source all, u64 k, u64 budget, bool is_sorted, Emit emit) {
  using Rank = typename Source::Rank;
  const std::vector<Round<Source>> rounds = plan_rounds(queue, all, k);
  const u64 groups = rounds.back().plan.groups;
  u64 capacity = 0;
  for (const Round<Source>& round : rounds) capacity = greater(capacity, round.plan.capacity);
  // Counts, two rounds' bounds, minima, candidates, and the sort's spare.
  const u64 per_list = 4 + groups + (k <= kRanksInBlock<Rank> ? 1 : 2) * capacity;
  const u64 turn = divide_up(all.lists, divide_up(all.lists, greater(budget / sizeof(Rank) / per_list, 1)));
  Rank* counts = queue.scratch<Rank>(turn * per_list);
  Rank *bounds = counts + 2 * turn, *minima = bounds + 2 * turn, *ranks = minima + turn * groups;

  for (u64 first = 0; first < all.lists; first += turn) {
    for (u64 number = rounds.size(); number-- > 0;) {
      Round<Source> round = rounds[number];
      round.source = round.source.part(first, lesser(turn, all.lists - first));
      const Candidates<Rank> candidates{ranks, bounds + number % 2 * turn, reinterpret_cast<u64*>(counts),
                                        nullptr, round.plan.capacity};
      if (number + 1 == rounds.size()) {
        bound_by_sample(queue, round.source, round.plan, minima, candidates);
      } else {
        queue.zero(candidates.counts, round.source.lists + 1);
      }
      Rank* next_bounds = number == 0 ? nullptr : bounds + (number - 1) % 2 * turn;
      const u64 last_place = round.k - 1;
      const auto emit_or_bound = [=] LW_LAMBDA(u64 list, u64 place, Rank rank) {
        if (!next_bounds) emit(list, place, rank);
        if (next_bounds && place == last_place) next_bounds[list - first] = rank;
      };
      select_within_bounds(queue, round, candidates, ranks + turn * capacity, first, is_sorted,
                           emit_or_bound);
    }
  }
}

// Calls `emit(list, rank)` on the device, with a rank that has the kth smallest key. Needs no room for `k`
// ranks.
template <class Source, class Emit>
void kth_key(Queue queue, Source source, u64 k, Emit emit) {
  using Rank = typename Source::Rank;
  const bool fills_device = source.lists >= hardware().scaled_by_multiprocessors(64);
  if (source.length <= 1 << 16 || (fills_device && source.length <= kMax<u32>)) {
    constexpr u32 kThreads = 512;
    using Storage = RadixStorage<Rank, kThreads>;
    return for_each_block<Storage, kThreads, 1, KthInBlocks>(
        queue, source.lists, [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 list) {
          const auto found = narrow_in_block(
              block, shared, Window<Rank>::of(source.length), k, source.length,
              [&](u64 i) { return source.at(list, i); },
              [](const Window<Rank>& window) { return window.has_one_key(); });
          block.each(1, [&](u32) { emit(list, found.span.low); });
        });
  }
  const GridRadix<Source> radix(queue, source);
  run_in_grid<KthInGrid>(queue, source.length, [=] LW_LAMBDA(Grid grid) {
    for (u64 list = 0; list < source.lists; ++list) {
      const auto has_one_key = [](const Window<Rank>& window) { return window.has_one_key(); };
      const Rank rank = radix.narrow_until(grid, source, list, k, has_one_key).span.low;
      grid.once([&] { emit(list, rank); });
    }
  });
}

// Every rank whose key is at most `key`, sorted, for positions below 2^32 - 1. If a guess at their room was
// too small, and there are more than `most`, it gives only the counts and starts, and null ranks. Waits.
template <class Source>
Candidates<typename Source::Rank> all_up_to(Queue queue, Source source, u64 key, u64 most) {
  using Rank = typename Source::Rank;
  const u64 lists = source.lists, capacity = lesser(source.length, greater((1 << 22) / lists, 16));
  u64 size = lists * capacity;
  const Candidates<Rank> guessed{queue.scratch<Rank>(size), queue.scratch<Rank>(lists),
                                 queue.zeroed<u64>(lists), nullptr, capacity};
  queue.for_each<SetBounds>(
      lists, [=] LW_LAMBDA(u64 list) { guessed.bounds[list] = rank_of<Rank>(key, kMax<u32>); });
  source.keep(queue, guessed);

  Candidates<Rank> kept = guessed;
  const u64 longest = longest_list(queue, guessed, lists);
  if (longest > capacity) {
    kept.starts = offsets_of(queue, lists, [=] LW_LAMBDA(u64 list) { return guessed.counts[list]; });
    size = queue.read(kept.starts + lists);
    if (size > most) return {nullptr, nullptr, kept.counts, kept.starts, 0};
    kept.ranks = queue.scratch<Rank>(size);
    queue.zero(kept.counts, lists);
    source.keep(queue, kept);
  }
  return sort_lists(queue, kept, lists, size, longest,
                    longest > kBlockRanks ? queue.scratch<Rank>(size) : nullptr);
}

}  // namespace lanework::inline LW_BACKEND::selection
