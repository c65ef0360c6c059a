// Applies a long batch in pieces, to bound its scratch memory.
//
// No piece after the first may fail. So all are equally long, and each gets the very memory that the first
// asked for. The last overlaps the one before it, which is harmless, as a write that is repeated in order
// changes nothing.
#pragma once

#include <lanework/skiplist/abi.h>

#include <lanework/core/queue.hpp>
#include <vector>

namespace lanework::inline LW_BACKEND::skiplist {

class ReusedScratch {
 public:
  explicit ReusedScratch(Queue queue) : queue_(queue) {}

  // A queue that can't wait, and whose nth request gets the same memory as in every other from here.
  Queue rewound() {
    next_ = 0;
    lw_queue raw{};
#if LW_CUDA
    raw.stream = queue_.stream();
#endif
    raw.owner = this;
    raw.allocate = [](void* owner, u64 bytes, u32) {
      return static_cast<ReusedScratch*>(owner)->take(bytes);
    };
    return Queue(raw);
  }

 private:
  void* take(u64 bytes) {
    if (next_ == taken_.size()) taken_.push_back(queue_.scratch<u8>(bytes));
    return taken_[next_++];
  }

  Queue queue_;
  std::vector<void*> taken_;
  size_t next_ = 0;
};

inline lw_byte_strings part_of(lw_byte_strings strings, u64 first, u64 count) {
  if (strings.count == 0) return strings;
  if (strings.offsets == 0) return {strings.bytes + first * strings.width, 0, strings.width, count};
  return {strings.bytes, strings.offsets + first * (strings.width == 4 ? 4 : 8), strings.width, count};
}

// Calls `apply(queue, piece)` for each piece, in order.
template <class Apply>
void for_each_piece(Queue queue, const lw_skiplist_batch& batch, Apply apply) {
  const u64 count = batch.keys.strings.count;
  if (count <= batch.piece_keys) return apply(queue, batch);
  const u64 length = divide_up(count, divide_up(count, batch.piece_keys));
  ReusedScratch scratch(queue);
  for (u64 done = 0; done < count; done += length) {
    const u64 first = lesser(done, count - length);
    lw_skiplist_batch piece = batch;
    piece.keys.strings = part_of(batch.keys.strings, first, length);
    piece.payloads = part_of(batch.payloads, first, length);
    if (batch.values) piece.values = static_cast<const u8*>(batch.values) + first * batch.value_bytes;
    if (batch.is_delete) piece.is_delete += first;
    piece.first_sequence += first;
    if (first + length < count) piece.status = {};
    apply(scratch.rewound(), piece);
  }
}

}  // namespace lanework::inline LW_BACKEND::skiplist
