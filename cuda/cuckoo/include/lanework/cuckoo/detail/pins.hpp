// Lets many reductions of one key run at once, where they would otherwise queue for its home's lock.
//
// A reduction that finds the lock taken *pins* the keys of its home in their slots, and changes the value
// with an atomic. So every write to a present key's value is an atomic on the value alone. A write that takes
// a key out of its slot, as a move or an erase does, first *blocks* new pins and waits for the others to end.
//
// This is a readers-writer lock in one word, for a stripe of homes. Its blockers don't exclude each other, as
// the buckets' locks do that. A tile never waits while it has a pin, so a blocker may wait while it has
// locks.
#pragma once

#include <lanework/core/backoff.hpp>
#include <lanework/cuckoo/detail/table.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

// The word counts pins below this, and blockers from it on.
inline constexpr u64 kBlocker = u64{1} << 32;

// Runs `work()` under a pin, unless pins are blocked. `checks_first` reads the word before it adds to it. A
// tile that was refused before must set that, or the brief pins of many failed attempts would starve the
// blocker.
template <class Table, TileLike T, class Work>
LW_DEVICE bool try_pinned(T tile, const Table& table, u32 home, bool checks_first, Work work) {
  u64* pins = table.pins(home);
  if (checks_first && tile.elect([&] { return atomic::load<Order::relaxed>(pins) >= kBlocker; }))
    return false;
  const bool is_pinned = tile.elect([&] { return take_ticket<Order::acquire>(pins) < kBlocker; });
  if (is_pinned) work();
  tile.elect([&] { count_together<Order::release, -1>(pins); });
  return is_pinned;
}

// Blocking has two steps, so that other trips to memory can overlap it. `unlock` ends it.
template <class Table, TileLike T>
LW_DEVICE u64 begin_blocking(T tile, const Table& table, u32 home) {
  if constexpr (!Table::kHasValues) return 0;
  return tile.elect([&] { return atomic::fetch_add<Order::fenced>(table.pins(home), kBlocker); });
}

// `seen` is from `begin_blocking`.
template <class Table, TileLike T>
LW_DEVICE void wait_for_pins(T tile, const Table& table, u32 home, u64 seen) {
  if constexpr (!Table::kHasValues) return;
  tile.elect([&] {
    for (Backoff backoff; seen % kBlocker != 0; seen = atomic::load<Order::fenced>(table.pins(home)))
      backoff.pause();
    atomic::fence_acquire();
  });
}

// The memory space for `Rule::reduce_into` on a value that concurrent calls use.
struct FencedGlobalMemory {
  template <Word T>
  static LW_DEVICE T load(const T* address) {
    return atomic::load<Order::fenced>(address);
  }
  template <Word T>
  static LW_DEVICE T compare_and_swap(T* address, Exactly<T> expected, Exactly<T> value) {
    return atomic::compare_and_swap<Order::fenced>(address, expected, value);
  }
  template <Word T>
  static LW_DEVICE T fetch_add(T* address, Exactly<T> value) {
    return atomic::fetch_add<Order::fenced>(address, value);
  }
};

}  // namespace lanework::inline LW_BACKEND::cuckoo
