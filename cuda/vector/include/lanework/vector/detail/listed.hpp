// A search in which each query has a short list of rows of its own. No screen would repay its start, so every
// pair gets its exact distance.
#pragma once

#include <lanework/vector/detail/search.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct CountListed;
struct RankListed;

inline void search_listed(Queue queue, const lw_vector_search_batch* batch, const lw_vector_listed_rows* raw,
                          lw_vector_answers* answers) {
  const AllPairs pairs = all_pairs(queue, *batch);
  const lw_vector_listed_rows listed = *raw;
  const Candidates all{queue.scratch<Rank>(listed.total), nullptr, queue.scratch<u64>(pairs.lists),
                       listed.offsets, 0};
  queue.for_each<CountListed>(pairs.lists, [=] LW_LAMBDA(u64 list) { all.counts[list] = all.room(list); });

  const u32 lanes = pairs.rows.has_bits() ? 1 : kPartialSums;
  const auto rank_pair = [=] LW_LAMBDA(u64 thread) {
    const u64 i = lesser(thread / lanes, listed.total - 1),
              list = last_at_most(listed.offsets, pairs.lists, i);
    const u64 row = listed.rows[listed.starts[list] + i - listed.offsets[list]];
    Rank rank;
    if (pairs.rows.has_bits()) {
      rank = pairs.rank<Kind::bits>(list, row);
    } else {
#if LW_CUDA
      rank = rank_at(float_distance_in_team(pairs.measure.metric, pairs.float_query(list), pairs.rows, row),
                     row);
#else
      rank = pairs.rank<Kind::floats>(list, row);
#endif
    }
    if (thread == i * lanes) all.ranks[i] = rank;
  };
  // Whole warps make the call.
  queue.for_each<RankListed>(divide_up<u64>(listed.total * lanes, 32) * 32, rank_pair,
                             divide_up(1u << 14, pairs.rows.row_words));

  Rank* spare = listed.longest > selection::kBlockRanks ? queue.scratch<Rank>(listed.total) : nullptr;
  const Candidates sorted =
      selection::sort_lists(queue, all, pairs.lists, listed.total, listed.longest, spare);
  *answers = join(queue, sorted, pairs.lists, batch->k, batch->radius);
}

}  // namespace lanework::inline LW_BACKEND::vector
