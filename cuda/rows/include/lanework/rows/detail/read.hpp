// A row table's batched lookups and exports: find each key's place, then gather the rows with coalesced
// copies.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/core/detail/validity.hpp>
#include <lanework/cuckoo/batch/copy.hpp>
#include <lanework/rows/detail/table.hpp>

namespace lanework::inline LW_BACKEND::rows {

struct FindPlaces;
struct GatherRows;
struct ReportFound;
struct SplitEntries;

// Also moves the clock on, if this was a use. `found` may be null.
template <class Unit>
void gather_as(Queue queue, Table table, const u32* places, u64 count, Unit* rows, u8* found, bool is_use) {
  for_each_part<GatherRows>(queue, count, table.row_bytes / sizeof(Unit), [=] LW_LAMBDA(u64 i, Part part) {
    const u32 place = places[i];
    part.each([&](u32 unit) {
      rows[i * part.end + unit] = place == kNoPlace ? Unit{} : table.row<Unit>(place)[unit];
    });
    if (part.first != 0 || i % 8 != 0) return;
    if (found) found[i / 8] = bitmap_byte(i / 8, count, [&](u64 other) { return places[other] != kNoPlace; });
    if (i == 0 && is_use && table.evicts) ++table.own().clock;
  });
}

inline void gather(Queue queue, Table table, const u32* places, u64 count, void* rows, u8* found,
                   bool is_use) {
  if (is_aligned(table, rows))
    return gather_as(queue, table, places, count, static_cast<WideUnit*>(rows), found, is_use);
  gather_as(queue, table, places, count, static_cast<u32*>(rows), found, is_use);
}

inline void get(Queue queue, lw_rows_table raw, const void* index, const void* keys, lw_validity validity,
                u64 count, void* rows, u8* found) {
  const Table table{raw};
  const IndexSource source(target_at(index));
  u32* places = queue.scratch<u32>(count);
  queue.for_each<FindPlaces>(count, [=] LW_LAMBDA(u64 i) {
    const u64 key = table.key_at(keys, i);
    places[i] = detail::is_valid(validity, i) ? table.find(source.table(), key, rows != nullptr) : kNoPlace;
  });
  if (rows) return gather(queue, table, places, count, rows, found, true);
  queue.for_each<ReportFound>(divide_up(count, 8), [=] LW_LAMBDA(u64 byte) {
    found[byte] = bitmap_byte(byte, count, [&](u64 i) { return places[i] != kNoPlace; });
  });
}

inline void export_pairs(Queue queue, lw_rows_table raw, const void* index, u64 len, void* keys, void* rows) {
  const Table table{raw};
  u64 *words = queue.scratch<u64>(len), *entries = queue.scratch<u64>(len);
  u32* places = queue.scratch<u32>(len);
  cuckoo::export_pairs<Index>(queue, target_at(index).table, len, words, entries);
  queue.for_each<SplitEntries>(len, [=] LW_LAMBDA(u64 i) {
    table.put_key(keys, i, words[i]);
    places[i] = place_in(entries[i]);
  });
  gather(queue, table, places, len, rows, nullptr, false);
}

}  // namespace lanework::inline LW_BACKEND::rows
