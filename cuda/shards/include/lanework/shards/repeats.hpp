// Estimates from a random sample how often a batch's keys repeat.
#pragma once

#include <lanework/core/atomic.hpp>
#include <lanework/core/queue.hpp>
#include <lanework/hash/mixer.hpp>

namespace lanework::inline LW_BACKEND::shards {

struct CountRepeats;

// Counts the sampled rows whose key another sampled row has entered in a table.
template <class Key>
void count_repeats_of(Queue queue, const Key* keys, u64 count, u64 samples, u64* repeats) {
  const u64 slots = 4 * samples;
  // Each has a row plus one.
  u64* table = queue.zeroed<u64>(slots);
  queue.zero(repeats, 1);
  queue.for_each<CountRepeats>(samples, [=] LW_LAMBDA(u64 sample) {
    const u64 row = Mixer(0)(sample) % count;
    const Key key = keys[row];
    for (u64 slot = Mixer(1)(key) % slots;; slot = slot + 1 == slots ? 0 : slot + 1) {
      const u64 held = atomic::compare_and_swap<Order::relaxed>(table + slot, 0, row + 1);
      if (held == 0 || held == row + 1) return;
      if (keys[held - 1] == key) return atomic::add<Order::relaxed>(repeats, 1);
    }
  });
}

inline void count_repeats(Queue queue, const void* keys, u32 key_bytes, u64 count, u64 samples,
                          u64* repeats) {
  if (key_bytes == 4) return count_repeats_of(queue, static_cast<const u32*>(keys), count, samples, repeats);
  count_repeats_of(queue, static_cast<const u64*>(keys), count, samples, repeats);
}

}  // namespace lanework::inline LW_BACKEND::shards
