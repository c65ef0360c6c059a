// Manages the array of rows, in the exclusive phase: erasing pushes a row's place on a free stack, packing
// moves rows into the gaps, and a check finds places that are lost or used twice.
#pragma once

#include <lanework/cuckoo/batch/erase.hpp>
#include <lanework/rows/detail/table.hpp>

namespace lanework::inline LW_BACKEND::rows {

struct EraseRows;
struct SetRoom;
struct PackRows;
struct CountClaims;

inline void erase(Queue queue, lw_rows_table raw, const void* parts, const void* keys, u64 count) {
  const Table table{raw};
  const lw_cuckoo_target& target = target_at(parts);
  const IndexSource source(target);
  queue.for_each<EraseRows>(count, [=] LW_LAMBDA(u64 i) {
    const Index index = source.table();
    const u64 key = table.key_at(keys, i);
    Index::Slot* slot = claimer_of(index).find(index.place(key), index.stored(key), cuckoo::AnyValue{});
    if (slot == nullptr) return;
    // Only the thread that erases the key changes this.
    const u32 place = place_in(atomic::load<Order::acquire>(Index::value_of(slot)));
    if (!claimer_of(index).erase(slot)) return;
    table.vacant()[take_ticket<Order::relaxed>(&table.own().vacant_count)] = place;
    count_together<Order::relaxed, 1>(&index.stripe()->removed);
  });
  cuckoo::tidy_if_due(queue, source, cuckoo::table_at<Index>(target.table).raw.bucket_count, target.status);
}

inline void set_room(Queue queue, lw_rows_table table, lw_rows_room room) {
  queue.for_each<SetRoom>(1, [=] LW_LAMBDA(u64) { Table{table}.own().room = room; });
}

// As many vacant places are below `len` as rows are past it, so each of those rows finds one on the stack.
inline void pack(Queue queue, lw_rows_table raw, const void* parts, u64 len) {
  const Table table{raw};
  const Index index = cuckoo::table_at<Index>(target_at(parts).table);
  u64* turn = queue.zeroed<u64>(1);
  run_in_grid<PackRows>(queue, index.raw.bucket_count, [=] LW_LAMBDA(Grid grid) {
    grid.each(len == 0 ? 0 : (u64{index.raw.bucket_count} + 1) * Index::kSlots, [&](u64 at) {
      const Index::Slot slot = index.slots(0)[at];
      if (slot.is_empty() || place_in(slot.value()) < len) return;
      u32 place = kNoPlace;
      while (place >= len) place = table.vacant()[take_ticket<Order::relaxed>(turn)];
      for (u64 unit = 0; unit < table.row_bytes / 4; ++unit)
        table.row<u32>(place)[unit] = table.row<u32>(place_in(slot.value()))[unit];
      *Index::value_of(index.slots(0) + at) = entry_of(place, stamp_in(slot.value()));
    });
    grid.sync();
    grid.once([&] { table.own().vacant_count = 0, table.own().used = len; });
  });
}

inline void count_faults(Queue queue, lw_rows_table raw, const void* parts, u64 capacity, u64* out) {
  const Table table{raw};
  const Index index = cuckoo::table_at<Index>(target_at(parts).table);
  u32* claims = queue.zeroed<u32>(capacity);
  u64* faults = queue.zeroed<u64>(1);
  run_in_grid<CountClaims>(queue, capacity, [=] LW_LAMBDA(Grid grid) {
    const u64 used = lesser(table.own().used, capacity);
    const auto claim = [&](u32 place) {
      place < used ? atomic::add<Order::relaxed>(claims + place, 1) : atomic::add<Order::relaxed>(faults, 1);
    };
    grid.each((u64{index.raw.bucket_count} + 1) * Index::kSlots, [&](u64 at) {
      if (!index.slots(0)[at].is_empty()) claim(place_in(index.slots(0)[at].value()));
    });
    grid.each(lesser(table.own().vacant_count, capacity), [&](u64 i) { claim(table.vacant()[i]); });
    grid.sync();
    grid.each(used, [&](u64 place) {
      if (claims[place] != 1) atomic::add<Order::relaxed>(faults, 1);
    });
  });
  *out = queue.read(faults);
}

}  // namespace lanework::inline LW_BACKEND::rows
