#include <lanework/skiplist/export.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Kernels' names.
struct MeasureStrings;
struct CopyStrings;

LW_DEVICE Bytes string_of(const lw_skiplist_gather_batch& batch, u64 i) {
  if (batch.records[i] == kNoRecord) return {};
  const auto* record = reinterpret_cast<const Record*>(at_address<u64>(batch.arena) + batch.records[i]);
  return batch.takes_payloads ? record->payload() : record->key();
}

void gather_strings(Queue queue, lw_skiplist_gather_batch* out) {
  constexpr u32 kLanes = LW_CUDA ? 16 : 1;
  const lw_skiplist_gather_batch batch = *out;
  queue.for_each<MeasureStrings>(batch.count + 1, [=] LW_LAMBDA(u64 i) {
    batch.offsets[i] = i < batch.count ? string_of(batch, i).size : 0;
  });
  exclusive_sum(queue, batch.offsets, batch.count);
  out->total = queue.read(batch.offsets + batch.count);
  u8* bytes = queue.result<u8>(out->total);
  out->bytes = bytes;
  queue.for_each<CopyStrings>(batch.count * kLanes, [=] LW_LAMBDA(u64 thread) {
    const Bytes string = string_of(batch, thread / kLanes);
    u8* to = bytes + batch.offsets[thread / kLanes];
    for (u64 at = thread % kLanes; at < string.size; at += kLanes) to[at] = string.data[at];
  });
}

}  // namespace lanework::inline LW_BACKEND::skiplist

lw_failure LW_EXPORT(lw_skiplist_gather_strings)(const lw_queue* queue, lw_skiplist_gather_batch* batch) {
  return lanework::Entry<lanework::skiplist::gather_strings>::call(queue, batch);
}

const void* LW_EXPORT(lw_memtable)(lw_u32, lw_u32) {
  return &lanework::skiplist::kFunctions<lanework::skiplist::MemTableKeys, lanework::BumpRef>;
}

LW_EXPORT_SKIPLIST(lw_ascending_list, lanework::Ascending, lanework::BumpRef)
LW_EXPORT_SKIPLIST(lw_descending_list, lanework::Descending, lanework::BumpRef)
