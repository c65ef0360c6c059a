// A sample of each list gives a bound that a little over `k` of its ranks are within.
//
// The sample is stratified: one element is drawn from each stretch of `stride`. So whatever the order of the
// data, the number of draws among the `k` smallest has a tail no heavier than a Poisson count's. The draws
// are dealt into groups, and the bound is one of the groups' minima, which can only loosen it.
#pragma once

#include <cmath>
#include <lanework/select/detail/candidates.hpp>

namespace lanework::inline LW_BACKEND::selection {

// Kernels' names.
struct ChooseBounds;
struct OpenBounds;
struct DrawFewSamples;
struct DrawSamples;
struct DrawInTeams;

// Shorter lists are kept whole, if they are stored.
inline constexpr u64 kShortList = 4096;

// The most stored elements that a list's own block draws, which saves a launch. More need the whole GPU.
inline constexpr u64 kMostBlockDraws = 8192;

// What it costs to select among the candidates, in loads for each. A GPU finishes few lists at a lower rate
// than many.
inline double finishing_cost(u64 lists) {
  return LW_CUDA ? std::clamp(32.0 / static_cast<double>(lists), 1.0, 4.0) : 1;
}

// How to sample a list. Its bound is the groups' minimum that comes at `bounding_group` when they are sorted.
struct Plan {
  u64 stride, draws;
  u32 groups, lanes;  // threads for each group
  u32 bounding_group;
  u64 capacity;  // for each list's candidates
  bool is_drawn_in_block;

  // A bound is too tight, or too loose for the capacity, for about one list in a million. There are no draws
  // if a sample wouldn't help.
  static Plan with_stride(u64 length, u64 k, u64 stride) {
    Plan plan{};
    plan.stride = lesser<u64>(greater(stride, divide_up(k, 160)), kMax<u32>);
    const u32 taken = unlikely_count(static_cast<double>(k) / static_cast<double>(plan.stride));
    plan.capacity = static_cast<u64>(1.15 * (taken + 5 * std::sqrt(taken) + 8)) * plan.stride;
    plan.draws = divide_up(length, plan.stride);
    plan.bounding_group = taken - 1;
    return plan.draws < 4 * taken || plan.capacity >= length ? whole(length) : plan;
  }

  static Plan whole(u64 length) {
    Plan plan{};
    plan.capacity = length;
    return plan;
  }

  // For a sample that is drawn one element at a time.
  static Plan of(u64 lists, u64 length, u64 k, double candidate_cost, bool is_stored) {
    if (length <= (is_stored ? kShortList : 256)) return whole(length);
    const double balanced = std::sqrt(static_cast<double>(length) / (7 * candidate_cost));
    Plan plan = with_stride(length, k, static_cast<u64>(balanced));
    if (plan.draws == 0) return plan;
    plan.is_drawn_in_block = LW_CUDA && is_stored && plan.draws <= kMostBlockDraws;
    plan.lanes = LW_CUDA && lists < 32 && !plan.is_drawn_in_block ? 32 : 1;
    const u64 busy =
        LW_CUDA ? lesser(plan.draws, hardware().scaled_by_multiprocessors(1 << 17) / lists) / plan.lanes : 0;
    plan.groups =
        greater(static_cast<u32>(power_of_two_from(lesser(busy, 1024))), groups_for(plan.bounding_group + 1));
    return plan;
  }

  // Teams have no lanes to share a group, so they need more groups to keep the device busy.
  void suit_teams(u64 lists) {
    const u64 busy = lesser(draws, hardware().scaled_by_multiprocessors(1 << 14) / lists);
    groups = greater(static_cast<u32>(power_of_two_from(lesser(busy, kBlockRanks))),
                     groups_for(bounding_group + 1));
  }

  // So many that the smallest draws seldom share one.
  static LW_ANYWHERE u32 groups_for(u32 taken) { return power_of_two_from(8 * taken); }

  // May lie past the end, for the last draw.
  LW_ANYWHERE u64 position(u64 draw) const {
    u32 bits = static_cast<u32>(draw + 1) * 0x9e3779b1;
    bits = (bits ^ bits >> 15) * 0x85ebca6b;
    return draw * stride + ((bits ^ bits >> 13) * stride >> 32);
  }

  // The least count that a Poisson variable reaches once in a million times.
  static u32 unlikely_count(double mean) {
    double term = std::exp(-mean), below = term;
    u32 count = 1;
    for (; below < 1 - 1e-6; ++count) below += term *= mean / count;
    return count;
  }
};

// The least of the draws from `first` on, in steps of `step`.
template <class Source>
LW_DEVICE auto least_drawn(const Source& source, const Plan& plan, u64 list, u64 first, u64 step) {
  auto least = kAbsent<typename Source::Rank>;
  // Stored elements are drawn several at a time, so that their loads overlap. Drawing one twice does no harm.
  constexpr u32 kAtOnce = Source::kIsStored ? 4 : 1;
  for (; first < plan.draws; first += kAtOnce * step) {
    LW_UNROLL
    for (u32 i = 0; i < kAtOnce; ++i) {
      const u64 draw = first + i * step < plan.draws ? first + i * step : first;
      least = lesser(least, source.at(list, lesser(plan.position(draw), source.length - 1)));
    }
  }
  return least;
}

// The same, from few calls of `at`. The draw with the least lower bound is nearly always the least, and its
// rank then lies below all the other lower bounds. That call is outside the loop, so a warp makes it
// together.
template <class Source>
LW_DEVICE auto least_drawn_by_lower_bounds(const Source& source, const Plan& plan, u64 list, u64 first,
                                           u64 step) {
  using Rank = typename Source::Rank;
  const auto position = [&](u64 draw) { return lesser(plan.position(draw), source.length - 1); };
  Rank lowest = kAbsent<Rank>, next = kAbsent<Rank>;
  for (u64 draw = first; draw < plan.draws; draw += step) {
    const Rank bound = source.at_least(list, position(draw));
    next = lesser(next, greater(lowest, bound));
    lowest = lesser(lowest, bound);
  }
  if (lowest == kAbsent<Rank>) return lowest;
  Rank least = source.at(list, position_of(lowest));
  for (u64 draw = first; draw < plan.draws && next < least; draw += step) {
    const Rank bound = source.at_least(list, position(draw));
    if (bound != lowest && bound < least) least = lesser(least, source.at(list, position(draw)));
  }
  return least;
}

// Sets the minimum of each group.
template <bool ByLowerBounds, class Source, class Rank>
void draw_groups(Queue queue, Source source, Plan plan, Rank* minima) {
  // With one lane, neighbouring threads draw the same position of different lists, which may share a load.
  const auto draw_group = [=] LW_LAMBDA(u64 thread) {
    const u64 lane = thread % plan.lanes, list = thread / plan.lanes % source.lists;
    const u64 group = thread / plan.lanes / source.lists;
    const u64 first = lane * plan.groups + group, step = plan.lanes * plan.groups;
    Rank least;
    if constexpr (ByLowerBounds) {
      least = least_drawn_by_lower_bounds(source, plan, list, first, step);
    } else {
      least = least_drawn(source, plan, list, first, step);
    }
#if LW_CUDA
    if (plan.lanes > 1) least = reduce_in_warp(least, [](Rank a, Rank b) { return lesser(a, b); });
#endif
    if (lane == 0) minima[list * plan.groups + group] = least;
  };
  const u64 threads = source.lists * plan.groups * plan.lanes;
#if LW_CUDA
  // Small blocks spread a few draws over all the multiprocessors, each of which serves TLB misses only so
  // fast.
  if (threads < hardware().scaled_by_multiprocessors(1 << 15)) {
    queue.launch<64, 1, DrawFewSamples>(threads, [=] LW_LAMBDA(u64 thread) {
      if (thread < threads) draw_group(thread);
    });
  } else {
    queue.for_each<DrawSamples>(threads, draw_group);
  }
#else
  queue.for_each<DrawSamples>(threads, draw_group, divide_up<u64>(plan.groups << 12, plan.draws));
#endif
}

#if LW_CUDA
// Likewise, with a team of lanes for each group. Neighbouring teams draw the same position of different
// lists.
template <class Source, class Rank>
void draw_groups_in_teams(Queue queue, Source source, Plan plan, Rank* minima) {
  queue.launch<128, 6, DrawInTeams>(source.lists * plan.groups * Source::kTeam, [=] LW_LAMBDA(u64 thread) {
    const u64 list = thread / Source::kTeam % source.lists, group = thread / Source::kTeam / source.lists;
    Rank least = kAbsent<Rank>;
    for (u64 draw = group; __any_sync(~0u, draw < plan.draws); draw += plan.groups) {
      const Rank rank = source.at_in_team(list, lesser(plan.position(draw), source.length - 1));
      if (draw < plan.draws) least = lesser(least, rank);
    }
    if (group < plan.groups && thread % Source::kTeam == 0) minima[list * plan.groups + group] = least;
  });
}
#endif

template <u32 Threads, class Rank, class MinimumOf, class SetBound>
void bound_in_blocks(Queue queue, u64 lists, Plan plan, MinimumOf minimum_of, SetBound set_bound) {
  using Storage = Rank[kBlockRanks];
  for_each_block<Storage, Threads, 1, ChooseBounds>(
      queue, lists, [=] LW_LAMBDA(Block<Threads> block, Storage & shared, u64 list) {
        block.each(plan.groups, [&](u32 group) { shared[group] = minimum_of(list, group); });
        // More groups than the bound needs were only there to keep the device busy.
        const u32 groups = Plan::groups_for(plan.bounding_group + 1);
        block.each(groups, [&](u32 group) {
          for (u32 other = group + groups; other < plan.groups; other += groups)
            shared[group] = lesser(shared[group], shared[other]);
        });
#if LW_CUDA
        sort_in_block(block, shared, groups);
#else
        std::partial_sort(shared, shared + plan.bounding_group + 1, shared + groups);
#endif
        block.each(1, [&](u32) { set_bound(list, shared[plan.bounding_group]); });
      });
}

template <class Rank, class MinimumOf, class SetBound>
void bound_by_minima(Queue queue, u64 lists, Plan plan, MinimumOf minimum_of, SetBound set_bound) {
  if (suit_large_blocks(lists)) return bound_in_blocks<1024, Rank>(queue, lists, plan, minimum_of, set_bound);
  bound_in_blocks<256, Rank>(queue, lists, plan, minimum_of, set_bound);
}

// Sets the bounds, and zeroes the counts and the word after them. `minima` has room for every group.
template <class Source, class Rank>
void bound_by_sample(Queue queue, Source source, Plan plan, Rank* minima, Candidates<Rank> candidates) {
  const auto set_bound = [=] LW_LAMBDA(u64 list, Rank bound) {
    candidates.bounds[list] = lesser(bound, kOpen<Rank>);
    candidates.counts[list] = 0;
    if (list == 0) candidates.counts[source.lists] = 0;
  };
  if (plan.draws == 0)
    return queue.for_each<OpenBounds>(source.lists,
                                      [=] LW_LAMBDA(u64 list) { set_bound(list, kOpen<Rank>); });

  const auto draw_in_block = [=]
      LW_LAMBDA(u64 list, u32 group) { return least_drawn(source, plan, list, group, plan.groups); };
  if constexpr (Source::kIsStored) {
    if (plan.is_drawn_in_block)
      return bound_by_minima<Rank>(queue, source.lists, plan, draw_in_block, set_bound);
  }

  // A thread with one draw needs its rank anyway.
  auto draw = draw_groups<false, Source, Rank>;
  if constexpr (!Source::kIsStored) {
    if (source.uses_lower_bounds && plan.draws >= 2 * plan.lanes * plan.groups)
      draw = draw_groups<true, Source, Rank>;
#if LW_CUDA
    if (source.draws_in_teams()) draw = draw_groups_in_teams<Source, Rank>;
#endif
  }
  draw(queue, source, plan, minima);

  const auto read_minimum = [=] LW_LAMBDA(u64 list, u32 group) { return minima[list * plan.groups + group]; };
  bound_by_minima<Rank>(queue, source.lists, plan, read_minimum, set_bound);
}

}  // namespace lanework::inline LW_BACKEND::selection
