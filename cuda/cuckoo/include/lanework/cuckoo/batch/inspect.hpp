// Read-only passes for the host: an estimate of a batch's new keys, to size the table, and a check of its
// invariants. No writer runs meanwhile.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>
#include <lanework/cuckoo/batch/input.hpp>
#include <lanework/tile/detail/sketch.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct SurveyTable;

// Few keys are looked up, so a batch of new keys costs one streaming pass.
template <class Table, class Equality>
void sketch_slice(Queue queue, Table table, Batch<Table, Equality> batch, detail::Sketch* sketch) {
  detail::add_to_sketch(
      queue, sketch, batch.count,
      [=] LW_LAMBDA(u64 i) { return Mixer(table.raw.bucket_count)(batch.keys[i]); },
      [=] LW_LAMBDA(u64 i) {
        const auto key = batch.keys[i];
        return !claimer_of(table).find(table.place(key), table.stored(key), batch.equality.of(i));
      });
}

template <class Table, class Equality>
void estimate_absent(Queue queue, const void* parts, const lw_cuckoo_batch* raw, u64* keys) {
  auto* sketch = queue.zeroed<detail::Sketch>(1);
  Slicer<Table, Equality>(queue, *raw).for_each([&](const Batch<Table, Equality>& slice, u64) {
    sketch_slice(queue, table_at<Table>(parts), slice, sketch);
  });
  *keys = queue.read(sketch).estimate();
}

// Counts one bucket's contents and faults. In an index, only equal rows count as repeated.
template <class Table, class Equality>
LW_DEVICE void survey_bucket(const Table& table, u32 bucket, lw_cuckoo_survey& counts) {
  const auto claimer = claimer_of(table);
  const u32 flags = *table.flags_word(bucket) >> flags_shift(bucket);
  counts.hints += count_bits(flags & (kLockFlag - 1));
  counts.unclean += (flags & kLockFlag) != 0;
  for (u32 i = 0; i < Table::kSlots; ++i) {
    const auto* slot = table.slots(bucket) + i;
    if (slot->is_empty()) {
      counts.unclean +=
          claimer.kClaimsWhole ? slot->value() != 0 : slot->rules_out_hints() && (flags & 0xff) != 0;
      continue;
    }
    const Place place = bucket == table.raw.bucket_count ? table.place(0) : table.place_of(*slot);
    const auto* found = claimer.find(
        place, slot->key(), [&](u64 row) { return kSame<Equality, OwnKeys> || row == slot->value(); });
    ++counts.pairs;
    counts.displaced += bucket != place.home;
    counts.spilled += bucket != place.home && bucket != place.second;
    counts.unreachable += found == nullptr;
    counts.repeated += found != nullptr && found != slot;
  }
}

template <class Table, class Equality>
void survey(Queue queue, const void* parts, lw_cuckoo_survey* out) {
  constexpr u32 kThreads = 256, kBuckets = 2048;
  const Table table = table_at<Table>(parts);
  const u32 buckets = table.raw.bucket_count + 1;
  auto* totals = queue.zeroed<lw_cuckoo_survey>(1);
  for_each_block<u32, kThreads, 1, SurveyTable>(
      queue, divide_up(buckets, kBuckets), [=] LW_LAMBDA(Block<kThreads> block, u32&, u64 number) {
        const u32 first = static_cast<u32>(number) * kBuckets;
        lw_cuckoo_survey counts{};
        block.each(lesser(buckets - first, kBuckets),
                   [&](u32 i) { survey_bucket<Table, Equality>(table, first + i, counts); });
        using Survey = lw_cuckoo_survey;
        constexpr u64 Survey::* kFields[] = {&Survey::pairs,  &Survey::displaced,   &Survey::spilled,
                                             &Survey::hints,  &Survey::unreachable, &Survey::repeated,
                                             &Survey::unclean};
        LW_UNROLL
        for (const auto field : kFields) block.add_up(&(totals->*field), static_cast<u32>(counts.*field));
      });
  *out = queue.read(totals);
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
