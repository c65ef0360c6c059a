#include <lanework/skiplist/export.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

LW_DEVICE const Record* record_of(const lw_skiplist_column_batch& batch, u64 i) {
  return batch.hits[i].record == kMax<u32>
             ? nullptr
             : reinterpret_cast<const Record*>(at_address<u64>(batch.arena) + batch.hits[i].record);
}

template <Word T>
T* read_numbers(Queue queue, const lw_skiplist_column_batch batch) {
  T* numbers = queue.scratch<T>(batch.count);
  queue.for_each(batch.count, [=] LW_LAMBDA(u64 i) {
    const Record* record = record_of(batch, i);
    if (!record) return void(numbers[i] = 0);
    numbers[i] = batch.column == LW_COLUMN_VALUES
                     ? static_cast<T>(record->value)
                     : KeyOrder<T>(batch.order).decode(static_cast<T>(batch.hits[i].word));
  });
  return numbers;
}

LW_DEVICE Bytes string_of(const lw_skiplist_column_batch& batch, u64 i) {
  const Record* record = record_of(batch, i);
  return !record ? Bytes{} : batch.column == LW_COLUMN_PAYLOADS ? record->payload() : record->key();
}

void read_column(Queue queue, lw_skiplist_column_batch* out) {
  const lw_skiplist_column_batch batch = *out;
  if (batch.column == LW_COLUMN_FOUND) {
    out->data =
        bitmap_of(queue, batch.count, [=] LW_LAMBDA(u64 i) { return record_of(batch, i) != nullptr; });
  } else if (batch.column == LW_COLUMN_KEYS || batch.column == LW_COLUMN_VALUES) {
    out->data = batch.width == 4 ? static_cast<void*>(read_numbers<u32>(queue, batch))
                                 : read_numbers<u64>(queue, batch);
  } else {
    constexpr u32 kLanes = LW_CUDA ? 16 : 1;
    u64* offsets = offsets_of(queue, batch.count, [=] LW_LAMBDA(u64 i) { return string_of(batch, i).size; });
    u8* bytes = queue.scratch<u8>(out->bytes = queue.read(offsets + batch.count));
    queue.for_each(batch.count * kLanes, [=] LW_LAMBDA(u64 thread) {
      const Bytes string = string_of(batch, thread / kLanes);
      u8* to = bytes + offsets[thread / kLanes];
      for (u64 at = thread % kLanes; at < string.size; at += kLanes) to[at] = string.data[at];
    });
    out->data = bytes;
    out->offsets = offsets;
  }
}

}  // namespace lanework::inline LW_BACKEND::skiplist

lw_failure LW_EXPORT(lw_skiplist_column)(const lw_queue* queue, lw_skiplist_column_batch* batch) {
  return lanework::Entry<lanework::skiplist::read_column>::call(queue, batch);
}

const void* LW_EXPORT(lw_memtable)(lw_u32, lw_u32) {
  return &lanework::skiplist::kFunctions<lanework::skiplist::MemTableKeys, lanework::BumpRef>;
}

LW_EXPORT_SKIPLIST(lw_ascending_list, lanework::Ascending, lanework::BumpRef)
LW_EXPORT_SKIPLIST(lw_descending_list, lanework::Descending, lanework::BumpRef)
