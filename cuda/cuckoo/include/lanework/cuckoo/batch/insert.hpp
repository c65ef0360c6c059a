// Batched inserts, in the exclusive phase: partitioned where that pays, and directly for the rest.
#pragma once

#include <lanework/cuckoo/batch/direct.hpp>
#include <lanework/cuckoo/batch/erase.hpp>
#include <lanework/cuckoo/batch/lookup.hpp>
#include <lanework/cuckoo/batch/region.hpp>
#include <lanework/cuckoo/batch/replay_room.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct CopyBitmap;

// Returns false, with nothing queued, if it doesn't pay or there is no memory for it.
template <class Table>
bool write_partitioned(Queue queue, const lw_cuckoo_target& target, const Batch<Table, OwnKeys>& batch,
                       Rule<typename Table::Value> rule, const lw_cuckoo_write& how,
                       const DirectWriter<Table, OwnKeys>& direct) {
  const Table& table = table_at<Table>(target.table);
  const Partitioner<Table> partitioner(queue, table.raw.bucket_count, batch.count);
  if (!partitioner.is_ready()) return false;
  const Leftovers<Table>& left = partitioner.left();
  for (u64 first = 0; first < batch.count; first += partitioner.slice()) {
    const auto slice = batch.slice(first, partitioner.slice());
    partitioner.run(table, slice, [&](Bins<typename Table::Slot> bins) {
      build_regions(queue, table, bins, rule, how.is_empty && first == 0, !how.applied, left);
    });
    const Batch<Table, OwnKeys> leftovers{left.keys, left.values, slice.count, {}, left.count};
    for (u64 done = 0; done < slice.count; done += kSliceElements) {
      const auto part = leftovers.slice(done, kSliceElements);
      direct.write(part, first + done + part.count == batch.count ? target.status : lw_status{});
    }
  }
  return true;
}

// The caller's bitmap has no whole words for atomics to work on.
template <class Bits>
void copy_bitmap(Queue queue, const Bits* from, u8* to, u64 count) {
  queue.for_each<CopyBitmap>(divide_up(count, 8),
                             [=] LW_LAMBDA(u64 byte) { to[byte] = reinterpret_cast<const u8*>(from)[byte]; });
}

template <class Table, class Equality>
void write_batch(Queue queue, const lw_cuckoo_target* target, const lw_cuckoo_batch* raw,
                 const lw_cuckoo_write* how) {
  using V = typename Table::Value;
  const TableSource<Table> source(*target);
  const Rule<V> rule(how->rule);
  const Slicer<Table, Equality> slicer(queue, *raw);
  const DirectWriter<Table, Equality> direct(queue, source, rule, !how->applied, raw->count);
  u64* unplaced = &at_address<lw_cuckoo_state>(table_at<Table>(target->table).raw.state)->unplaced;
  const u64 words = divide_up(raw->count, 32);
  u32* is_new = how->is_new ? queue.zeroed<u32>(words) : nullptr;
  if (target->root) check_replay_room(queue, target->root, slicer);
  if (how->applied) queue.zero(unplaced, 1);

  bool is_written = false;
  // Bins are for one size of table, and don't keep their elements' positions.
  if constexpr (kSame<Equality, OwnKeys>) {
    is_written = !target->root && !is_new && !how->resumes &&
                 write_partitioned(queue, *target, batch_of<Table>(*raw), rule, *how, direct);
  }
  if (!is_written) {
    slicer.for_each([&](const Batch<Table, Equality>& slice, u64 first) {
      direct.write(slice, first + slice.count == raw->count ? target->status : lw_status{},
                   bits_from(how->resumes ? how->applied : nullptr, first), bits_from(is_new, first));
    });
  }

  const bool is_partial = how->applied && queue.read(unplaced) > 0;
  if (is_partial) *how->is_partial = true;
  if (is_partial && is_new) {
    slicer.for_each([&](const Batch<Table, Equality>& slice, u64 first) {
      erase_directly(queue, source, slice, bits_from(is_new, first));
    });
  } else if (is_partial) {
    // The lookup writes bytes, and the next try reads whole words.
    queue.zero(how->applied + words - 1, 1);
    // A key is either present with all its elements applied, or absent with none.
    look_up(queue, source, slicer, nullptr, reinterpret_cast<u8*>(how->applied));
  } else if (is_new) {
    copy_bitmap(queue, is_new, how->is_new, raw->count);
    if (how->held) look_up(queue, source, slicer, static_cast<V*>(how->held), reinterpret_cast<u8*>(is_new));
  }
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
