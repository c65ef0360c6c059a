// Passes over a whole table, and the estimate that sizes it. No writer runs beside them.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct NoValue {
  LW_DEVICE bool operator()(u64) const { return false; }
};

// After erases, moves displaced keys home where there is room, and sets only the hints that are still needed.
// Each key has one thread, so its claim can't meet a twin, and may run beside the clearings.
template <class Table>
void tidy(Queue queue, const void* parts) {
  using Slot = typename Table::Slot;
  const Table table = table_at<Table>(parts);
  queue.zero(reinterpret_cast<u8*>(table.raw.flags), table.raw.bucket_count);
  queue.for_each(u64{table.raw.bucket_count} * kBucketChunks, [=] LW_LAMBDA(u64 number) {
    Chunk<Slot>* chunk = table.chunks(0) + number;
    const Chunk<Slot> seen = InDevice::load_chunk(chunk);
    const auto claimer = claimer_of(table);
    LW_UNROLL
    for (u32 i = 0; i < seen.kSize; ++i) {
      if (seen.at[i].is_empty()) continue;
      const Place place = table.place_of(seen.at[i]);
      if (place.home == number / kBucketChunks) continue;
      if (Slot* home = claimer.find_or_claim_in(place.home, place, seen.at[i], NoValue{}).slot) {
        if (!claimer.kClaimsWhole) InDevice::store(home->halves + Table::kHasValues, seen.at[i].value());
        claimer.vacate(chunk->at + i);
      } else {
        claimer.set_hint(place);
      }
    }
  });
}

struct ExportRoom {
  u32 count;
  u64 first;
};

template <class Table>
void export_pairs(Queue queue, const void* parts, u64 len, void** keys_out, void** values_out) {
  using Slot = typename Table::Slot;
  using K = typename Table::Key;
  using V = typename Table::Value;
  constexpr u32 kThreads = 256, kSlots = 2048;
  const Table table = table_at<Table>(parts);
  const u64 ordinary = u64{table.raw.bucket_count} * Table::kSlots, all = ordinary + Table::kSlots;
  K* keys = queue.scratch<K>(len);
  V* values = Table::kHasValues ? queue.scratch<V>(len) : nullptr;
  u64* written = queue.zeroed<u64>(1);
  for_each_block<ExportRoom, kThreads>(
      queue, divide_up(all, kSlots), [=] LW_LAMBDA(Block<kThreads> block, ExportRoom & room, u64 number) {
        const u64 first = number * kSlots;
        const u32 count = static_cast<u32>(lesser<u64>(all - first, kSlots));
        Held<Slot, kSlots, kThreads> slots;
        Held<u32, kSlots, kThreads> ranks;
        block.template each_held<kSlots>(
            count, [&](Item item) { slots[item] = table.slots(0)[first + item.index]; });
        block.each(1, [&](u32) { room.count = 0; });
        block.template each_held<kSlots>(count, [&](Item item) {
          ranks[item] = slots[item].is_empty() ? 0 : InBlock::fetch_add(&room.count, 1);
        });
        block.sync();
        block.each(1, [&](u32) { room.first = InDevice::fetch_add(written, room.count); });
        block.template each_held<kSlots>(count, [&](Item item) {
          const u64 at = room.first + ranks[item];
          if (slots[item].is_empty() || at >= len) return;
          keys[at] = first + item.index < ordinary ? static_cast<K>(slots[item].key()) : 0;
          if (values) values[at] = static_cast<V>(slots[item].value());
        });
      });
  *keys_out = keys;
  *values_out = values;
}

struct Sketch {
  u32 registers[LW_CUCKOO_SKETCH_REGISTERS];
};

// Only a key that would raise its register is looked up, so a batch of new keys costs one streaming pass.
template <class Table, class Equality>
void sketch_absent(Queue queue, const void* parts, const lw_cuckoo_batch* raw, u32* registers) {
  constexpr u32 kThreads = 512, kRegisters = LW_CUCKOO_SKETCH_REGISTERS;
  const Table table = table_at<Table>(parts);
  const Batch<Table, Equality> batch(*raw);
  const u64 share = lesser<u64>(greater<u64>(divide_up(batch.count, 1024), 4096), 1 << 20);
  for_each_block<Sketch, kThreads>(
      queue, divide_up(batch.count, share),
      [=] LW_LAMBDA(Block<kThreads> block, Sketch & sketch, u64 number) {
        // A register is the set of the ranks seen, as bits.
        block.each(kRegisters,
                   [&](u32 i) { sketch.registers[i] = atomic::load<Order::relaxed>(registers + i); });
        block.each(static_cast<u32>(lesser(batch.count - number * share, share)), [&](u32 offset) {
          const u64 i = number * share + offset;
          const auto key = batch.keys[i];
          const u64 hash = Mixer(0)(wide_hash(table.hasher, key));
          u32* seen = sketch.registers + (hash >> 32) % kRegisters;
          const u32 rank = 1u << lowest_bit(static_cast<u32>(hash) | 1u << 31);
          if (rank <= InBlock::load(seen) ||
              claimer_of(table).find(table.place(key), table.stored(key), batch.equality.of(i)))
            return;
          InBlock::set_bits(seen, rank);
        });
        block.each(kRegisters, [&](u32 i) {
          if (sketch.registers[i] > atomic::load<Order::relaxed>(registers + i))
            InDevice::set_bits(registers + i, sketch.registers[i]);
        });
      });
}

// Counts one bucket's contents and faults. In a table of rows, only equal rows count as repeated.
template <class Table, class Equality>
LW_DEVICE void survey_bucket(const Table& table, u32 bucket, lw_cuckoo_survey& counts) {
  const auto claimer = claimer_of(table);
  const u32 flags = *table.flags_word(bucket) >> flags_shift(bucket);
  counts.hints += count_bits(flags & (kLockFlag - 1));
  counts.unclean += (flags & kLockFlag) != 0;
  for (u32 i = 0; i < Table::kSlots; ++i) {
    const auto* slot = table.slots(bucket) + i;
    if (slot->is_empty()) {
      counts.unclean += claimer.kClaimsWhole && slot->value() != 0;
      continue;
    }
    const Place place = bucket == table.raw.bucket_count ? table.place(0) : table.place_of(*slot);
    const bool is_displaced = bucket != place.home;
    ++counts.pairs;
    counts.displaced += is_displaced;
    if (is_displaced && (bucket != place.second || !claimer.is_hinted(place))) {
      ++counts.unreachable;
    } else {
      counts.repeated += slot != claimer.find(place, slot->key(), [&](u64 row) {
        return kSame<Equality, OwnKeys> || row == slot->value();
      });
    }
  }
}

template <class Table, class Equality>
void survey(Queue queue, const void* parts, lw_cuckoo_survey* out) {
  constexpr u32 kThreads = 256, kBuckets = 2048;
  const Table table = table_at<Table>(parts);
  const u32 buckets = table.raw.bucket_count + 1;
  auto* totals = queue.zeroed<lw_cuckoo_survey>(1);
  for_each_block<ExportRoom, kThreads>(
      queue, divide_up(buckets, kBuckets), [=] LW_LAMBDA(Block<kThreads> block, ExportRoom&, u64 number) {
        const u32 first = static_cast<u32>(number) * kBuckets;
        lw_cuckoo_survey counts{};
        block.each(lesser(buckets - first, kBuckets),
                   [&](u32 i) { survey_bucket<Table, Equality>(table, first + i, counts); });
        using Counts = lw_cuckoo_survey;
        constexpr u64 Counts::* kFields[] = {&Counts::pairs,       &Counts::displaced, &Counts::hints,
                                             &Counts::unreachable, &Counts::repeated,  &Counts::unclean};
        LW_UNROLL
        for (const auto field : kFields) block.add_up(&(totals->*field), static_cast<u32>(counts.*field));
      });
  *out = queue.read(totals);
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
