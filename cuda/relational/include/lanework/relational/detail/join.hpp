// A multimap is a dictionary, and its rows sorted by code. So a key with millions of rows costs no more than
// as many keys. Pairs are shared out by their own number, and not by the row that probed, for the same
// reason.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/relational/detail/lookup.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct ListSingleRows;
struct NarrowCodes;
struct FindGroupStarts;
struct CountMatches;
struct FindSpans;
struct WritePairs;

inline constexpr u32 kUnmatched = kMax<u32>;

inline void group(Queue queue, const i64* codes, u64 count, u64 distinct, const i64* first_rows,
                  lw_groups groups) {
  u32 *starts = at_address<u32>(groups.starts), *rows = at_address<u32>(groups.rows);
  if (distinct == count) {
    return queue.for_each<ListSingleRows>(count + 1, [=] LW_LAMBDA(u64 code) {
      starts[code] = static_cast<u32>(code);
      if (code < count) rows[code] = static_cast<u32>(first_rows[code]);
    });
  }
  u32 *unsorted = queue.scratch<u32>(count), *positions = queue.scratch<u32>(count),
      *sorted = queue.scratch<u32>(count);
  // Nulls come last, under a code of their own.
  queue.for_each<NarrowCodes>(count, [=] LW_LAMBDA(u64 row) {
    unsorted[row] = static_cast<u32>(lesser(static_cast<u64>(codes[row]), distinct));
    positions[row] = static_cast<u32>(row);
  });
  sort_into(queue, Pairs<u32, u32>{unsorted, positions, count}, sorted, rows,
            64 - __builtin_clzll(distinct | 1));
  queue.for_each<FindGroupStarts>(count + 1, [=] LW_LAMBDA(u64 i) {
    const u64 code = i < count ? sorted[i] : distinct;
    if (i == 0 || sorted[i - 1] != code) starts[code] = static_cast<u32>(i);
  });
}

// Returns the number of pairs.
template <class Probe>
u64 match(Queue queue, Lookup<Probe> lookup, lw_groups groups, bool keeps_unmatched, lw_matches matches) {
  u64* offsets = at_address<u64>(matches.offsets);
  queue.for_each<CountMatches>(matches.count + 1, [=] LW_LAMBDA(u64 row) {
    const u64 code = row < matches.count ? lookup(row) : kNoRow;
    const u32* starts = at_address<const u32>(groups.starts);
    const u32 start = code == kNoRow ? kUnmatched : starts[code];
    offsets[row] = code == kNoRow ? keeps_unmatched : starts[code + 1] - start;
    if (row < matches.count) at_address<u32>(matches.starts)[row] = start;
  });
  exclusive_sum(queue, offsets, matches.count);
  return queue.read(offsets + matches.count);
}

// A span of pairs first finds its probing rows, so that each pair's own search is short and cached.
inline void write_pairs(Queue queue, lw_groups groups, lw_matches matches, u64 first, u64 count,
                        i64* probing_rows, i64* built_rows) {
  constexpr u64 kSpan = 64;
  const u64* offsets = at_address<const u64>(matches.offsets);
  const u64 spans = divide_up(count, kSpan);
  u64* span_rows = queue.scratch<u64>(spans + 1);
  queue.for_each<FindSpans>(spans + 1, [=] LW_LAMBDA(u64 span) {
    span_rows[span] = last_at_most(offsets, matches.count, first + lesser(span * kSpan, count - 1));
  });
  queue.for_each<WritePairs>(count, [=] LW_LAMBDA(u64 i) {
    const u64 least = span_rows[i / kSpan], pair = first + i;
    const u64 row = least + last_at_most(offsets + least, span_rows[i / kSpan + 1] - least + 1, pair);
    const u32 start = at_address<const u32>(matches.starts)[row];
    probing_rows[i] = static_cast<i64>(row);
    built_rows[i] =
        start == kUnmatched ? -1 : i64{at_address<const u32>(groups.rows)[start + (pair - offsets[row])]};
  });
}

}  // namespace lanework::inline LW_BACKEND::relational
