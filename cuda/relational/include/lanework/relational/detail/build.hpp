// Sizes a table for a batch of keys, and fills it.
#pragma once

#include <lanework/core/hardware.hpp>
#include <lanework/relational/detail/bitmaps.hpp>
#include <lanework/relational/detail/table.hpp>
#include <lanework/tile/detail/sketch.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct ClaimFirstKeys;
struct ClaimKeys;

// How large a table to make.
struct Sizing {
  u64 slots;
  bool is_guess;

  // For keys that are all distinct.
  static Sizing sure(u64 keys) { return {keys + keys / 2 + 16, false}; }
};

// Clearing a slot for every row costs less than an estimate and its wait, up to a few million. `chosen` rows
// take part. `expected` is as in abi.h.
template <class Keys>
Sizing choose_size(Queue queue, const Keys& keys, u64 chosen, u64 expected, u64 seed) {
  const Sizing sure = Sizing::sure(lesser(chosen, keys.most_distinct()));
  if (expected == 0 && sure.slots > (LW_CUDA ? 1 << 23 : 1 << 19)) {
    auto* sketch = queue.zeroed<detail::Sketch>(1);
    detail::add_to_sketch(
        queue, sketch, keys.count(), [=] LW_LAMBDA(u64 row) { return keys.hash(row, seed); },
        [=] LW_LAMBDA(u64 row) { return keys.has_key(row); });
    expected = queue.read(sketch).estimate() + 1024;
  }
  return expected == 0 || 2 * expected >= sure.slots ? sure : Sizing{2 * expected, true};
}

template <class Probe>
Table<Probe> new_table(Queue queue, Sizing sizing, u64 seed, bool is_result) {
  using Slot = typename Probe::Slot;
  // At half load, a run of full slots this long is less likely than 10^-30.
  constexpr u64 kLongSearch = 512;
  Slot* slots = is_result ? queue.result<Slot>(sizing.slots + 1) : queue.scratch<Slot>(sizing.slots + 1);
  queue.zero(slots, sizing.slots + 1);
  return {{reinterpret_cast<u64>(slots), sizing.slots, seed}, sizing.is_guess ? kLongSearch : kMax<u64>};
}

// Runs `claim(row)` for every row, with `put` as for `for_each_bit`. A few go ahead by themselves. The
// commonest keys then have their slots, for which a whole GPU's threads would otherwise contend.
template <class ClaimRow, class Put>
void claim_all(Queue queue, u64 count, ClaimRow claim, Put put) {
  const u64 ahead = LW_CUDA && count > 1 << 16 ? 1 << 12 : 0;
  for_each_bit<ClaimFirstKeys>(queue, 0, ahead, claim, put);
  for_each_bit<ClaimKeys>(queue, ahead, count, claim, put);
}

// Sets `*is_full` if a key finds no room.
template <class Probe>
void fill(Queue queue, Table<Probe> table, const typename Probe::Keys& keys, u32* is_full) {
  claim_all(
      queue, keys.count(),
      [=] LW_LAMBDA(u64 row) {
        table.prefetch_after(keys, row);
        return keys.has_key(row) && table.claim(keys, row).row == kNoRow;
      },
      [=] LW_LAMBDA(u64, u32 refused) {
        if (refused != 0) atomic::store<Order::relaxed>(is_full, 1);
      });
}

// A table of the keys, in scratch memory. It waits only if it guesses their number.
template <class Probe>
Table<Probe> table_of(Queue queue, const typename Probe::Keys& keys, u64 expected, u64 seed) {
  for (Sizing sizing = choose_size(queue, keys, keys.count(), expected, seed);;
       sizing = Sizing::sure(keys.count())) {
    const Table<Probe> table = new_table<Probe>(queue, sizing, seed, false);
    u32* is_full = sizing.is_guess ? queue.zeroed<u32>(1) : nullptr;
    fill(queue, table, keys, is_full);
    if (!sizing.is_guess || !queue.read(is_full)) return table;
  }
}

}  // namespace lanework::inline LW_BACKEND::relational
