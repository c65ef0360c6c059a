// Lookups, for the read phase. A thread searches for each key, and writes its answer where the caller says.
#pragma once

#include <lanework/core/queue.hpp>
#include <lanework/skiplist/batch/columns.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Kernels' names.
struct SeekKeys;

// The node on level 0 that answers a query, or one that names `kNoRecord`.
template <class L>
LW_DEVICE Node seek(const L& list, const Probe& key, u64 how) {
  const Gap gap = list.gap_before(key);
  const bool is_equal =
      L::Keys::kAreVersioned
          ? gap.right != kNoHandle && list.key_of(gap.right, gap.right_node).string == key.string
          : list.has(gap, key);
  if (is_equal || (how == LW_SEEK_CEIL && gap.right != kNoHandle)) return gap.right_node;
  if (how == LW_SEEK_FLOOR && list.entry_left_of(gap) != kNoHandle) return gap.left_node;
  return {0, kNoHandle, kNoRecord};
}

// Calls `is_found(i)` for each `i` below `count`, and writes the answers as Arrow's bitmap.
template <class Name, class IsFound>
void fill_bitmap(Queue queue, u8* bitmap, u64 count, IsFound is_found) {
#if LW_CUDA
  queue.launch<256, 1, Name>(count, [=] LW_LAMBDA(u64 i) {
    const u32 bits = __ballot_sync(~0u, i < count && is_found(i));
    if (i < count && i % 8 == 0) bitmap[i / 8] = static_cast<u8>(bits >> i % 32);
  });
#else
  const auto fill_byte = [&](u64 byte) {
    u32 bits = 0;
    for (u64 i = 8 * byte; i < lesser(8 * byte + 8, count); ++i) bits |= u32{is_found(i)} << i % 8;
    bitmap[byte] = static_cast<u8>(bits);
  };
  queue.for_each<Name>(divide_up(count, 8), fill_byte, 1 << 8);
#endif
}

template <class L>
void seek_batch(Queue queue, const void* ref, const lw_skiplist_seek_batch* raw) {
  const L list = *static_cast<const L*>(ref);
  const lw_skiplist_seek_batch batch = *raw;
  fill_bitmap<SeekKeys>(queue, batch.found, batch.keys.strings.count, [=] LW_LAMBDA(u64 i) {
    const KeyColumn<typename L::Keys> keys{batch.keys};
    if (keys.has_bad_offsets(i)) atomic::store<Order::relaxed>(&list.header()->invalid_replays, 1);
    const Node node = seek(list, keys.at(i, batch.sequence << 1 | 1), batch.how);
    Rows{batch.rows}.put(list, i, node);
    return node.down != kNoRecord;
  });
}

}  // namespace lanework::inline LW_BACKEND::skiplist
