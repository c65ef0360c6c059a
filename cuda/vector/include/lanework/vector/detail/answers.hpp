// Turns a search's sorted candidates into results for Rust: offsets, rows and distances, in Arrow's list
// layout.
#pragma once

#include <lanework/vector/detail/pairs.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct CountMatches;
struct JoinMatches;
struct RepeatPicks;

struct Answers : lw_vector_answers {
  Answers() : lw_vector_answers{} {}
  Answers(Queue queue, u64* starts, u64 total)
      : lw_vector_answers{starts, queue.result<u32>(total), queue.result<double>(total), total} {}

  // Room for lists of `length_of(list)`. Waits.
  template <class LengthOf>
  static Answers of_lengths(Queue queue, u64 lists, LengthOf length_of) {
    u64* offsets = queue.result<u64>(lists + 1);
    queue.for_each<CountMatches>(
        lists + 1, [=] LW_LAMBDA(u64 list) { offsets[list] = list < lists ? length_of(list) : 0; });
    exclusive_sum(queue, offsets, lists);
    return {queue, offsets, queue.read(offsets + lists)};
  }

  LW_DEVICE void put(u64 place, Rank rank) const {
    rows[place] = static_cast<u32>(selection::position_of(rank));
    distances[place] = distance_of(rank);
  }
};

// The part of each sorted list that is within the radius, and among its first `k` unless that is 0. Waits.
inline Answers join(Queue queue, Candidates sorted, u64 lists, u64 k, double radius) {
  const Answers answers = Answers::of_lengths(queue, lists, [=] LW_LAMBDA(u64 list) -> u64 {
    const u64 count = sorted.counts ? sorted.counts[list] : sorted.capacity;
    return partition_point(0, k == 0 ? count : lesser(count, k),
                           [&](u64 i) { return distance_of(sorted.of(list)[i]) <= radius; });
  });
  queue.for_each<JoinMatches>(answers.count, [=] LW_LAMBDA(u64 i) {
    const u64 list = last_at_most(answers.offsets, lists, i);
    answers.put(i, sorted.of(list)[i - answers.offsets[list]]);
  });
  return answers;
}

inline void merge_lists(Queue queue, const lw_vector_list* lists, u64 count, lw_vector_answers* merged) {
  const Answers answers = Answers::of_lengths(queue, count, [=] LW_LAMBDA(u64 list) -> u64 {
    const u64* ends = at_address<const u64>(lists[list].offsets);
    return ends ? ends[1] - ends[0] : 0;
  });
  queue.for_each<JoinMatches>(answers.count, [=] LW_LAMBDA(u64 i) {
    const u64 list = last_at_most(answers.offsets, count, i);
    const lw_vector_list own = lists[list];
    const u64 from = *at_address<const u64>(own.offsets) + i - answers.offsets[list];
    answers.rows[i] = at_address<const u32>(own.rows)[from];
    answers.distances[i] = at_address<const double>(own.distances)[from];
  });
  *merged = answers;
}

inline void repeat_picks(Queue queue, const u32* picks, const u64* offsets, u64 query_count, u64 count,
                         u32* repeated) {
  queue.for_each<RepeatPicks>(
      count, [=] LW_LAMBDA(u64 i) { repeated[i] = picks[last_at_most(offsets, query_count, i)]; });
}

}  // namespace lanework::inline LW_BACKEND::vector
