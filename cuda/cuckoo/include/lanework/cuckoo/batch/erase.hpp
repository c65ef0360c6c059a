// Batched erases, in the exclusive phase, and the pass that rebuilds the hints after many of them.
#pragma once

#include <lanework/cuckoo/batch/region.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct EraseKeys;
struct TidyTable;

// `chosen` is null for all elements, or a bitmap.
template <class Table, class Equality>
void erase_directly(Queue queue, TableSource<Table> source, Batch<Table, Equality> batch,
                    const u32* chosen = nullptr) {
  for_each_element<EraseKeys>(queue, batch, [=] LW_LAMBDA(u64 i) {
    if (chosen && !is_set(chosen, i)) return;
    const Table table = source.table();
    const auto claimer = claimer_of(table);
    auto* slot = claimer.find(table.place(batch.keys[i]), table.stored(batch.keys[i]), batch.equality.of(i));
    if (slot && claimer.erase(slot)) count_together<Order::relaxed, 1>(&table.stripe()->removed);
  });
}

// Returns false, with nothing queued, if it doesn't pay or there is no memory for it.
template <class Table>
bool erase_partitioned(Queue queue, const Table& table, const lw_cuckoo_batch& raw) {
  using Keys = typename Table::Keys;
  const Partitioner<Keys> partitioner(queue, table.raw.bucket_count, raw.count);
  if (!partitioner.is_ready()) return false;
  const Leftovers<Keys>& left = partitioner.left();
  for (u64 first = 0; first < raw.count; first += partitioner.slice()) {
    const auto slice = batch_of<Keys>(raw).slice(first, partitioner.slice());
    partitioner.run({table.raw, table.hasher}, slice,
                    [&](Bins<typename Keys::Slot> bins) { erase_in_regions(queue, table, bins, left); });
    erase_directly(queue, TableSource<Table>(table),
                   Batch<Table, OwnKeys>{left.keys, nullptr, slice.count, {}, left.count});
  }
  return true;
}

struct NoValue {
  LW_DEVICE bool operator()(u64) const { return false; }
};

// Moves a chunk's keys home where there is room, and sets the hints of the rest. Each key has one thread, so
// its claim can't meet a duplicate, and may run beside the clearings.
template <class Table>
LW_DEVICE void tidy_chunk(const Table& table, u64 number, const Chunk<typename Table::Slot>& seen) {
  const auto claimer = claimer_of(table);
  LW_UNROLL
  for (u32 i = 0; i < seen.kSize; ++i) {
    if (seen.at[i].is_empty()) continue;
    const Place place = table.place_of(seen.at[i]);
    if (place.home == number / kBucketChunks) continue;
    if (auto* home = claimer.find_or_claim_in(place.home, place, seen.at[i], NoValue{}).slot) {
      claimer.fill(home, seen.at[i]);
      claimer.vacate(table.chunks(0)[number].at + i, seen.at[i]);
    } else {
      claimer.set_hint(place);
    }
  }
}

// Erases leave hints that no key needs, and keys away from homes that have room. Only the device knows how
// many keys went, so it decides when a pass over the table is due.
template <class Table>
void tidy_if_due(Queue queue, TableSource<Table> source, u64 threads, lw_status status) {
  run_in_grid<TidyTable>(queue, threads, [=] LW_LAMBDA(Grid grid) {
    const Table table = source.table();
    const u64 buckets = table.raw.bucket_count;
    lw_cuckoo_state& state = *table.state();
    grid.each_tile(1, [&](Tile tile, u64) {
      const u64 removed = publish_counts(tile, table, status).removed;
      tile.elect([&] {
        state.goes_on = removed - state.removed_at_tidy > buckets * Table::kSlots / LW_CUCKOO_TIDY_SHARE;
        if (state.goes_on) state.removed_at_tidy = removed;
      });
    });
    grid.sync();
    if (!state.goes_on) return;
    grid.each(divide_up(buckets, 4), [&](u64 word) { table.flags_word(0)[word] = 0; });
    grid.sync();
    // Two loads are under way in each thread, as the grid is too small to keep the memory busy with one.
    const u64 half = buckets * kBucketChunks / 2;
    grid.each(half, [&](u64 number) {
      const Chunk<typename Table::Slot> seen[] = {GlobalMemory::load_chunk(table.chunks(0) + number),
                                                  GlobalMemory::load_chunk(table.chunks(0) + half + number)};
      tidy_chunk(table, number, seen[0]);
      tidy_chunk(table, half + number, seen[1]);
    });
  });
}

template <class Table, class Equality>
void erase_batch(Queue queue, const lw_cuckoo_target* target, const lw_cuckoo_batch* raw) {
  const Table& table = table_at<Table>(target->table);
  const TableSource<Table> source(*target);
  bool is_erased = raw->count == 0;
  if constexpr (kSame<Equality, OwnKeys>)
    is_erased = is_erased || (!target->root && erase_partitioned(queue, table, *raw));
  if (!is_erased) {
    Slicer<Table, Equality>(queue, *raw).for_each([&](const Batch<Table, Equality>& slice, u64) {
      erase_directly(queue, source, slice);
    });
  }
  tidy_if_due(queue, source, table.raw.bucket_count, target->status);
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
