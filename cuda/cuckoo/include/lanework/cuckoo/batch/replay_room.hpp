// Decides on the device whether a write in a CUDA graph's replay fits the table, before anything changes. The
// host isn't there to grow it.
//
// Usually the table has room for every element. Otherwise the batch's distinct absent keys are counted, so
// that updates and repeated keys take none. A key that is in several slices is counted in each.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>
#include <lanework/cuckoo/batch/counts.hpp>
#include <lanework/cuckoo/batch/input.hpp>
#include <lanework/cuckoo/batch/key_set.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct CountNewKeys;

// `slice` starts at `first` in a batch of `count`.
template <class Table, class Equality>
void count_new_keys(Queue queue, lw_cuckoo_root* root, Batch<Table, Equality> slice, u64 first, u64 count,
                    KeySet seen) {
  run_in_grid<CountNewKeys>(queue, slice.count / 4, [=] LW_LAMBDA(Grid grid) {
    const Table table = *table_after<Table>(root);
    lw_cuckoo_state& state = *table.state();
    const auto room = [&] { return root->capacity - lesser(root->capacity, counts_of(Solo{}, table).len()); };
    grid.once([&] {
      if (first == 0) state.new_keys = state.is_refused = 0;
      state.goes_on = count > room();
    });
    grid.sync();
    if (!state.goes_on) return;
    grid.each(seen.size, [&](u64 at) { seen.entries[at] = 0; });
    grid.sync();
    grid.each(slice.count, [&](u64 i) {
      const auto key = slice.keys[i];
      if (claimer_of(table).find(table.place(key), table.stored(key), slice.equality.of(i))) return;
      const auto entry = seen.find_or_add(Mixer(seen.size)(key), static_cast<u32>(i), [&](u32 other) {
        return slice.keys[other] == key && slice.equality.of(i)(slice.value(other));
      });
      if (entry.held == 0) count_together<Order::relaxed, 1>(&state.new_keys);
    });
    grid.sync();
    grid.once([&] {
      if (first + slice.count < count || state.new_keys <= room()) return;
      state.is_refused = 1;
      ++root->refused_replays;
    });
  });
}

// Sets `is_refused`, which the write's kernels obey.
template <class Table, class Equality>
void check_replay_room(Queue queue, lw_cuckoo_root* root, const Slicer<Table, Equality>& slicer) {
  const KeySet seen{queue.scratch<u32>(2 * slicer.most()), static_cast<u32>(2 * slicer.most())};
  slicer.for_each([&](const Batch<Table, Equality>& slice, u64 first) {
    count_new_keys(queue, root, slice, first, slicer.count(), seen);
  });
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
