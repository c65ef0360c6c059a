// Copies a table's pairs, into columns or into another table. No writer runs beside that.
#pragma once

#include <lanework/cuckoo/batch/direct.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct CopySlots;

// Either column may be null.
template <class Table>
struct PairColumns {
  typename Table::Key* keys;
  typename Table::Value* values;
  u64 room;
  u64* written;
};

struct BlockRows {
  u32 count;
  u64 first;
};

// With those of key 0's bucket.
template <class Table>
u64 all_slots(const Table& table) {
  return (u64{table.raw.bucket_count} + 1) * Table::kSlots;
}

template <class Table>
void copy_slots(Queue queue, Table table, u64 begin, u64 end, PairColumns<Table> out) {
  constexpr u32 kThreads = 256, kSlots = 2048;
  const u64 ordinary = u64{table.raw.bucket_count} * Table::kSlots;
  queue.zero(out.written, 1);
  for_each_block<BlockRows, kThreads, 1, CopySlots>(
      queue, divide_up(end - begin, kSlots),
      [=] LW_LAMBDA(Block<kThreads> block, BlockRows & rows, u64 number) {
        const u64 first = begin + number * kSlots;
        const u32 count = static_cast<u32>(lesser<u64>(end - first, kSlots));
        ItemRegisters<typename Table::Slot, kSlots, kThreads> slots;
        ItemRegisters<u32, kSlots, kThreads> ranks;
        block.template each_item<kSlots>(
            count, [&](Item item) { slots[item] = table.slots(0)[first + item.index]; });
        block.each(1, [&](u32) { rows.count = 0; });
        block.template each_item<kSlots>(count, [&](Item item) {
          ranks[item] = slots[item].is_empty() ? 0 : SharedMemory::fetch_add(&rows.count, 1);
        });
        block.sync();
        block.each(1, [&](u32) { rows.first = GlobalMemory::fetch_add(out.written, rows.count); });
        block.template each_item<kSlots>(count, [&](Item item) {
          const u64 at = rows.first + ranks[item];
          if (slots[item].is_empty() || at >= out.room) return;
          if (out.keys)
            out.keys[at] =
                first + item.index < ordinary ? static_cast<typename Table::Key>(slots[item].key()) : 0;
          if (out.values) out.values[at] = static_cast<typename Table::Value>(slots[item].value());
        });
      });
}

template <class Table>
void export_pairs(Queue queue, const void* parts, u64 len, void* keys, void* values) {
  const Table& table = table_at<Table>(parts);
  copy_slots(queue, table, 0, all_slots(table),
             {static_cast<typename Table::Key*>(keys), static_cast<typename Table::Value*>(values), len,
              queue.scratch<u64>(1)});
}

// Under one seed, homes keep their order in a table of any size. So the direct path goes through the new
// table from end to end, and needs no partitioning.
template <class Table, class Equality>
void rehash(Queue queue, const void* from_parts, const void* to_parts, u32 may_spill) {
  const Table& from = table_at<Table>(from_parts);
  const u64 slots = all_slots(from), most = lesser(slots, kSliceElements);
  const PairColumns<Table> pairs{queue.scratch<typename Table::Key>(most),
                                 Table::kHasValues ? queue.scratch<typename Table::Value>(most) : nullptr,
                                 most, queue.scratch<u64>(1)};
  const Rule<typename Table::Value> keep(LW_RULE_KEEP, KeyOrder<typename Table::Value>(lw_key_order{}));
  const DirectWriter<Table, Equality> direct(queue, TableSource<Table>(table_at<Table>(to_parts)), keep,
                                             may_spill, most);
  for (u64 first = 0; first < slots; first += most) {
    const u64 count = lesser(slots - first, most);
    copy_slots(queue, from, first, first + count, pairs);
    direct.write({pairs.keys, pairs.values, count, {}, pairs.written}, {});
  }
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
