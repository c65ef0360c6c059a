// Decides on the device whether a graph's write fits the table, before anything changes.
//
// Usually the table has room for every element. Otherwise the batch's distinct absent keys are counted, so
// that updates and repeated keys take none. A key that is in several slices is counted in each.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>
#include <lanework/cuckoo/batch/counts.hpp>
#include <lanework/cuckoo/batch/input.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct CountNewKeys;

// A linear-probing set of a slice's keys, at most half full. An entry is an element's position, plus one.
struct KeySet {
  u32* entries;
  u32 size;

  // Returns whether the key was absent.
  template <class Batch>
  LW_DEVICE bool add(const Batch& slice, u32 i) const {
    for (u32 at = scaled(static_cast<u32>(Mixer(size)(slice.keys[i])), size);;
         at = at + 1 == size ? 0 : at + 1) {
      u32 held = InDevice::load(entries + at);
      if (held == 0) held = InDevice::swap_if(entries + at, 0, i + 1);
      if (held == 0) return true;
      if (slice.keys[held - 1] == slice.keys[i] && slice.equality.of(i)(slice.value(held - 1))) return false;
    }
  }
};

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
      if (!claimer_of(table).find(table.place(slice.keys[i]), table.stored(slice.keys[i]),
                                  slice.equality.of(i)) &&
          seen.add(slice, static_cast<u32>(i)))
        count_together<Order::relaxed, 1>(&state.new_keys);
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
