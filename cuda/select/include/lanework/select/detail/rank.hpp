// What top-k selection works on. An element's *rank* here is not its place in the order, but a composite sort
// key: its key followed by its position, as one integer. No two ranks of a list are equal, so nothing that
// selects or sorts them has ties to deal with.
//
// A *source* has `lists` lists of `length` elements, which need not be stored anywhere:
//
//   Rank                       `u64`, for 32-bit keys in lists shorter than 2^32 - 1, or `WideRank`
//   kIsStored                  whether `at` is only a load
//   candidate_cost()           what keeping an element costs, in calls of `at`
//   at(list, position)         the rank, or `kAbsent` for an element that doesn't count
//   part(first, count)         some of the lists
//   keep(queue, candidates)    adds every rank that is within its list's bound, in one fast pass
//
// One that isn't stored also has:
//
//   at_least(list, position)   at most that rank, and absent only if that is
//   uses_lower_bounds          whether `at_least` is much cheaper than `at`
//   draws_in_teams()           on a GPU: whether `at_in_team` is much quicker than `at`
//   at_in_team(list, position) the same as `at`, from `kTeam` neighbouring lanes. All 32 make the call
//   scanned_stride()           if `keep` is much cheaper for each element than `at`: a sample's stride. Or 0
//   sample(queue, plan)        a source of the elements that such a plan draws, with the same ranks
#pragma once

#include <lanework/core/bits.hpp>

namespace lanework::inline LW_BACKEND::selection {

using WideRank = __uint128_t;

template <class Rank>
inline constexpr Rank kAbsent = kMax<Rank>;

// The bound that every element is within.
template <class Rank>
inline constexpr Rank kOpen = kMax<Rank> - 1;

template <class Rank>
LW_ANYWHERE constexpr Rank rank_of(u64 key, u64 position) {
  return static_cast<Rank>(key) << 4 * sizeof(Rank) | position;
}

template <class Rank>
LW_ANYWHERE constexpr u64 key_of(Rank rank) {
  return static_cast<u64>(rank >> 4 * sizeof(Rank));
}

LW_DEVICE u64 position_of(u64 rank) { return static_cast<u32>(rank); }
LW_DEVICE u64 position_of(WideRank rank) { return static_cast<u64>(rank); }

}  // namespace lanework::inline LW_BACKEND::selection
