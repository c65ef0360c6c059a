// Merges the runs of rows that several shards gave each query. A thread takes one row, and finds its place by
// counting the rows that go before it, so long runs and many short ones are equally parallel.
#pragma once

#include <lanework/shards/abi.h>

#include <lanework/core/algorithms.hpp>

namespace lanework::inline LW_BACKEND::shards {

struct MergeRuns;

// Every bound is clamped, so that input which doesn't add up gives wrong rows and no stray access.
struct Runs {
  lw_merge raw;
  const u64* runs_before;  // each query
  const u64* rows_before;  // each run

  LW_DEVICE u64 first_run(u64 query) const { return lesser(runs_before[query], raw.runs); }
  LW_DEVICE u64 first_row(u64 query) const { return rows_before[first_run(query)]; }
  LW_DEVICE u64 source(u64 run, u64 within) const {
    return lesser(at_address<const u64>(raw.starts)[run] + within, raw.rows - 1);
  }
  LW_DEVICE double distance(u64 run, u64 within) const {
    return at_address<const double>(raw.distances)[source(run, within)];
  }

  // A row's place among its query's, or any number from the limit on. Ties go to the earlier run.
  LW_DEVICE u64 place_by_distance(u64 query, u64 run, u64 within) const {
    const double own = distance(run, within);
    u64 place = within;
    for (u64 other = first_run(query); other < first_run(query + 1) && place < raw.limit; ++other) {
      if (other == run) continue;
      place += partition_point(0, rows_before[other + 1] - rows_before[other], [&](u64 i) {
        return other < run ? distance(other, i) <= own : distance(other, i) < own;
      });
    }
    return place;
  }
};

inline void merge(Queue queue, const lw_merge* given) {
  const lw_merge raw = *given;
  const Runs runs{
      raw,
      offsets_of(queue, raw.queries,
                 [=] LW_LAMBDA(u64 i) { return at_address<const u64>(raw.runs_of_query)[i]; }),
      offsets_of(queue, raw.runs, [=] LW_LAMBDA(u64 i) { return at_address<const u64>(raw.lengths)[i]; })};
  u64* offsets = at_address<u64>(raw.offsets);
  queue.for_each<MergeRuns>(raw.queries + 1, [=] LW_LAMBDA(u64 query) {
    offsets[query] =
        query < raw.queries ? lesser(runs.first_row(query + 1) - runs.first_row(query), raw.limit) : 0;
  });
  exclusive_sum(queue, offsets, raw.queries);
  if (raw.queries == 0 || raw.runs == 0) return;
  queue.for_each<MergeRuns>(raw.rows, [=] LW_LAMBDA(u64 row) {
    if (row >= runs.first_row(raw.queries)) return;
    const u64 run = last_at_most(runs.rows_before, raw.runs, row), within = row - runs.rows_before[run];
    const u64 query = last_at_most(runs.runs_before, raw.queries, run);
    const u64 place =
        raw.distances == 0 ? row - runs.first_row(query) : runs.place_by_distance(query, run, within);
    if (place < raw.limit && offsets[query] + place < raw.rows)
      at_address<u64>(raw.merged)[offsets[query] + place] = runs.source(run, within);
  });
}

}  // namespace lanework::inline LW_BACKEND::shards
