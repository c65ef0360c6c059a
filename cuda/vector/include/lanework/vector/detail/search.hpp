// Exact nearest-neighbour search by brute force, as a top-k selection over distances that are never stored.
//
// Each query is one list of <lanework/select/detail/smallest.hpp>, and a sample gives it a bound on the
// distance. The pass over all rows, a *scan*, is filter-and-refine: a cheap *screen* rules out most pairs,
// and the rest, its *hits*, get an exact distance.
#pragma once

#include <lanework/select/detail/smallest.hpp>
#include <lanework/vector/detail/answers.hpp>

#if LW_CUDA
#include <lanework/vector/detail/scan_gpu.hpp>
#else
#include <lanework/vector/detail/scan_cpu.hpp>
#endif

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct ListSample;

// A source for <lanework/select/detail/smallest.hpp>. Its ranks end in rows, which ascend as positions do.
struct Distances : AllPairs {
  using Rank = vector::Rank;
  static constexpr bool kIsStored = false;

  Prepared prepared;
  bool uses_lower_bounds;

  LW_DEVICE Rank at(u64 list, u64 position) const {
    if (!allowed.has(position)) return selection::kAbsent<Rank>;
    return rows.has_bits() ? rank<Kind::bits>(list, position) : rank<Kind::floats>(list, position);
  }

#if LW_CUDA
  static constexpr u32 kTeam = kPartialSums;

  bool draws_in_teams() const { return !rows.has_bits() && rows.octets() > kPartialSums / 2; }

  LW_DEVICE Rank at_in_team(u64 list, u64 position) const {
    const u64 row = row_at(position);
    return rank_at(float_distance_in_team(measure.metric, float_query(list), rows, row), row);
  }
#endif

  // Only for bits whose positions are their rows.
  LW_DEVICE Rank at_least(u64 list, u64 row) const {
    if (!allowed.has(row)) return selection::kAbsent<Rank>;
    return rank_at(bit_screen.lower_bound(BitCounts::of(bit_query(list), rows.row(row), rows.row_words)),
                   row);
  }

  // In a batch of bits, the draws of neighbouring threads share a row, and their candidates don't.
  double candidate_cost() const {
    if (!rows.has_bits()) return rows.octets() > 2 ? 2 : 4;
    return LW_CUDA && lists > 1 ? 6 : greater(selection::finishing_cost(lists) / rows.row_words, 1);
  }

  // A sample's scan and the candidates that its bound lets through should cost about the same. An exact
  // distance costs as much as screening `ratio` pairs.
  u64 scanned_stride() const {
    if (rows.has_bits() || lists < (LW_CUDA ? 32 : 6) || length < 8192) return 0;
    const double ratio = lesser<double>(2.0 * static_cast<double>(lists), LW_CUDA ? 350 : 75);
    return greater(static_cast<u64>(std::sqrt(static_cast<double>(length) / (3 * ratio))), 16);
  }

  Distances sample(Queue queue, selection::Plan plan) const {
    u32* drawn = queue.scratch<u32>(plan.draws);
    const AllPairs pairs = *this;
    queue.for_each<ListSample>(plan.draws, [=] LW_LAMBDA(u64 draw) {
      drawn[draw] = static_cast<u32>(pairs.row_at(lesser(plan.position(draw), pairs.length - 1)));
    });
    Distances sample = *this;
    sample.listed_rows = drawn, sample.length = plan.draws;
    return sample;
  }

  Distances part(u64 first, u64 count) const {
    Distances part = *this;
    part.first_query += first, part.lists = count;
    return part;
  }

  void keep(Queue queue, Candidates candidates) const { scan(queue, *this, prepared, candidates); }
};

// The queries against all rows.
inline AllPairs all_pairs(Queue queue, const lw_vector_search_batch& batch) {
  Matrix queries(batch.queries);
  if (queries.has_bits()) {
    queries = queries.interleaved(queue, batch.query_count);
    copy_rows(queue, &batch.queries, batch.picks, batch.query_count, &queries, 0);
  } else {
    queries = widen_queries(queue, queries, batch.picks, batch.query_count);
  }
  return {batch.stored,
          queries,
          batch.measure,
          BitScreen(batch.measure),
          0,
          batch.query_count,
          batch.end_row,
          nullptr,
          0,
          RowSet::all(),
          batch.is_for_pairs ? batch.picks : nullptr};
}

// Floats are read through a list of the allowed rows. Bits are copied if few are allowed, as a row of theirs
// is spread over many lines of the cache. Otherwise their scans pass over the other rows.
inline void restrict_rows(Queue queue, const lw_vector_search_batch& batch, AllPairs& pairs) {
  const RowSet allowed{batch.allowed};
  pairs.first_row = batch.first_row, pairs.length = batch.end_row - batch.first_row;
  const bool is_selective = 16 * batch.allowed_count <= pairs.length &&
                            batch.allowed_count * pairs.rows.stride <= batch.scratch_budget;
  if (!allowed.has_all() && (is_selective || !pairs.rows.has_bits())) {
    const RowList list = list_rows(queue, allowed, batch.first_row, batch.end_row);
    pairs.listed_rows = list.rows, pairs.length = list.count;
  }
  if (!pairs.rows.has_bits()) return;
  pairs.rows.address += batch.first_row * pairs.rows.stride;
  if (pairs.listed_rows || !pairs.rows.is_interleaved) {
    pairs.rows = pairs.rows.interleaved(queue, pairs.length);
    copy_rows(queue, &batch.stored, pairs.listed_rows, pairs.length, &pairs.rows, 0);
  } else {
    pairs.allowed = allowed.after(batch.first_row);
  }
}

inline Distances distances_of(Queue queue, const lw_vector_search_batch& batch) {
  AllPairs pairs = all_pairs(queue, batch);
  restrict_rows(queue, batch, pairs);
  const Metric metric = pairs.measure.metric;
  Prepared prepared{{}, FloatScreen(metric, pairs.rows.width), {}, {}, {}};
  if (needs_frame(pairs)) {
    prepared.frame = choose_frame(queue, pairs.rows, metric, [=] LW_LAMBDA(u32 i) -> u64 {
      return pairs.row_at((2 * i + 1) * pairs.length / (2 * kFrameRows));
    });
    prepared.queries =
        prepare_queries(queue, pairs.queries, pairs.lists, prepared.frame, metric, suits_tiles(pairs));
  }
  prepare_scans(queue, pairs, batch.scratch_budget, prepared);
  // A Hamming distance is a whole number until its last step.
  const bool has_ratios = pairs.rows.has_bits() && metric != Metric::hamming;
  return {pairs, prepared, hardware().has_slow_doubles() && has_ratios && !pairs.listed_rows};
}

// Where each query's `k` nearest go: to `ranks`, to `answers`, or to its distances and `wide_rows`.
struct Destination {
  Rank* ranks;
  Answers answers;
  u64* wide_rows;
};

inline void nearest(Queue queue, const lw_vector_search_batch& batch, Destination to) {
  const u64 k = batch.k;
  const auto emit = [=] LW_LAMBDA(u64 list, u64 place, Rank rank) {
    const u64 at = list * k + place;
    if (to.ranks) {
      to.ranks[at] = rank;
    } else if (to.wide_rows) {
      to.wide_rows[at] = selection::position_of(rank), to.answers.distances[at] = distance_of(rank);
    } else {
      to.answers.put(at, rank);
      if (place == 0) to.answers.offsets[list + 1] = (list + 1) * k;
      if (at == 0) to.answers.offsets[0] = 0;
    }
  };
  selection::smallest(queue, distances_of(queue, batch), k, batch.scratch_budget, true, emit);
}

inline void nearest_into(Queue queue, const lw_vector_search_batch* batch, double* distances, u64* rows) {
  Destination to{nullptr, {}, rows};
  to.answers.distances = distances;
  nearest(queue, *batch, to);
}

inline Answers within(Queue queue, const lw_vector_search_batch& batch) {
  // The sum makes -0 into 0, which it equals but sorts before.
  const Candidates all = selection::all_up_to(queue, distances_of(queue, batch),
                                              encode_key(batch.radius + 0.0), batch.most_matches);
  if (all.ranks) return join(queue, all, batch.query_count, batch.k, batch.radius);
  Answers too_many;
  too_many.count = queue.read(all.starts + batch.query_count);
  return too_many;
}

inline void search(Queue queue, const lw_vector_search_batch* batch, lw_vector_answers* answers) {
  const u64 lists = batch->query_count, k = batch->k;
  if (k != 0 && batch->radius == INFINITY) {
    // Every list is full, and goes straight to its place.
    const Answers full(queue, queue.result<u64>(lists + 1), lists * k);
    nearest(queue, *batch, {nullptr, full, nullptr});
    *answers = full;
  } else if (k == 0 || lists * k > batch->scratch_budget / sizeof(Rank)) {
    // A huge `k` beside a radius is only a cap, and the radius is likely to keep far fewer.
    *answers = within(queue, *batch);
  } else {
    const Candidates best{queue.scratch<Rank>(lists * k), nullptr, nullptr, nullptr, k};
    nearest(queue, *batch, {best.ranks, {}, nullptr});
    *answers = join(queue, best, lists, k, batch->radius);
  }
}

}  // namespace lanework::inline LW_BACKEND::vector
