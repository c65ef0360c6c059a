// Writes that may run beside any other call.
//
// A key comes, goes and moves only under the lock of its home, which keeps it from landing in both buckets.
// An empty slot is filled only under its own bucket's lock. No tile waits for a lock while it holds one. Each
// write is one store of a whole slot, or one atomic on a value, which is where it takes effect.
#pragma once

#include <lanework/core/detail/rule.hpp>
#include <lanework/cuckoo/detail/evict.hpp>
#include <lanework/cuckoo/detail/read.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

using detail::Rule;

enum class Change {
  upsert,  // adds the key, or replaces its value
  reduce,  // adds the key, or combines the values by a rule
  add,     // adds the key if it is absent
  erase,
};

template <Change C, class Table, TileLike T, class IsMine>
class Write {
  using Slot = typename Table::Slot;
  using Half = typename Table::Half;
  using Value = typename Table::Value;

 public:
  LW_DEVICE Write(const Table& table, typename Table::Key key, Half value, IsMine is_mine, Rule<Value> rule)
      : table_(table), place_(table.place(key)), key_(key), value_(value), is_mine_(is_mine), rule_(rule) {}

  LW_DEVICE Written<Half> run(T tile) {
    // Other tiles can take the room that a move made.
    constexpr u32 kMostTries = 64;
    LW_NO_UNROLL
    for (u32 tries = 0;; ++tries) {
      retry([&] { return attempt(tile); });
      if (C == Change::erase || !written_.full) break;
      if (tries == kMostTries || !make_room(tile, table_, place_, tries)) break;
    }
    if (written_.existed == (C == Change::erase)) {
      u64* counter = C == Change::erase ? &table_.stripe()->removed
                     : written_.full    ? table_.refusals()
                                        : &table_.stripe()->added;
      tile.elect([&] { count_together<Order::relaxed, 1>(counter); });
    }
    return written_;
  }

 private:
  enum { kHome, kSecond, kEscape };

  LW_DEVICE bool attempt(T tile) {
    u32 held[] = {kNoBucket, kNoBucket, kNoBucket}, blocked = kNoBucket;
    const bool is_done =
        !(locks_second_first_ && try_lock(tile, table_, place_.second, held[kSecond]) & kLockFlag) &&
        attempt_with(tile, held, blocked);
    unlock(tile, table_, held, blocked);
    if constexpr (C == Change::reduce) {
      if (!is_done) return attempt_pinned(tile);
    }
    if constexpr (C == Change::add) {
      // Many tiles that bring one key then needn't queue for its lock.
      if (!is_done) {
        const Found<Half> present = get<Phase::concurrent>(tile, table_, key_, is_mine_);
        written_ = {false, present.found, present.value};
        return present.found;
      }
    }
    return is_done;
  }

  LW_DEVICE auto search(T tile, u32 bucket) const {
    return Bucket<Table, T>::load(tile, table_, bucket).search(tile, table_.stored(key_), is_mine_);
  }

  // A key that is absent, or has spilled, needs the lock.
  LW_DEVICE bool attempt_pinned(T tile) {
    bool is_done = false;
    was_blocked_ = !try_pinned(tile, table_, place_.home, was_blocked_, [&] {
      u32 bucket = place_.home, matches = search(tile, bucket).matches;
      if (matches == 0) matches = search(tile, bucket = place_.second).matches;
      is_done = matches != 0;
      if (is_done) written_ = {false, true, change_value(tile, table_.slots(bucket) + lowest_bit(matches))};
    });
    return is_done;
  }

  LW_DEVICE bool attempt_with(T tile, u32 (&held)[3], u32& blocked) {
    const u32 flags = try_lock(tile, table_, place_.home, held[kHome]);
    if (flags & kLockFlag) return false;
    if constexpr (C == Change::erase) {
      blocked = place_.home;
      wait_for_pins(tile, table_, blocked, begin_blocking(tile, table_, blocked));
    }
    u32 bucket = place_.home;
    auto seen = search(tile, bucket);

    const bool overflows = C != Change::erase && seen.empties == 0;
    if (seen.matches == 0 && (overflows || flags & place_.hint) && place_.second != place_.home) {
      if (overflows && !locks_second_first_ &&
          try_lock(tile, table_, place_.second, held[kSecond]) & kLockFlag) {
        // Two tiles that each hold the other's second bucket would fail together for ever, unless both go in
        // order.
        locks_second_first_ = place_.second < place_.home;
        return false;
      }
      if (const auto in_second = search(tile, place_.second); overflows || in_second.matches != 0) {
        seen = in_second;
        bucket = place_.second;
      }
      if (const u32 reach = seen.matches == 0 && flags & place_.hint ? table_.reach(place_.second) : 0) {
        const u32 spilled =
            find_spilled<Phase::concurrent>(tile, table_, reach, table_.stored(key_), is_mine_);
        if (spilled != kNoBucket) seen = search(tile, bucket = spilled);
      }
    }

    written_ = {false, seen.matches != 0, seen.value};
    if (written_.existed) {
      change_present(tile, table_.slots(bucket) + lowest_bit(seen.matches));
    } else if constexpr (C != Change::erase) {
      written_.full = !add_absent(tile, bucket, seen.empties, held[kEscape], blocked);
    }
    return true;
  }

  LW_DEVICE bool add_absent(T tile, u32 bucket, u32 empties, u32& held, u32& blocked) const {
    const Slot entry = Slot::of(table_.stored(key_), value_);
    if (empties != 0) {
      tile.elect([&] {
        if (bucket != place_.home) set_hint(table_, place_);
        atomic::store_fenced_element(table_.slots(bucket) + lowest_bit(empties), entry);
      });
      return true;
    }
    if (table_.raw.eviction_bound == 0) return false;
    const Displaced displaced = displace(tile, table_, place_.home, entry);
    held = displaced.locked, blocked = displaced.blocked;
    return displaced.is_placed;
  }

  LW_DEVICE void change_present(T tile, Slot* slot) {
    if constexpr (C == Change::erase) {
      tile.elect([&] { atomic::store_fenced_element(slot, Slot::vacated()); });
    } else if constexpr (C != Change::add) {
      written_.previous = change_value(tile, slot);
    }
  }

  // Returns the value before.
  LW_DEVICE Value change_value(T tile, Slot* slot) const {
    return tile.elect([&] {
      const Value given = static_cast<Value>(value_);
      const Value before = C == Change::reduce
                               ? rule_.template reduce_into<FencedGlobalMemory>(Table::value_of(slot), given)
                               : atomic::exchange<Order::fenced>(Table::value_of(slot), given);
      // As a get does, it then sees what that value's writer passed along.
      atomic::fence_acquire();
      return before;
    });
  }

  const Table& table_;
  const Place place_;
  const typename Table::Key key_;
  const Half value_;
  const IsMine is_mine_;
  const Rule<Value> rule_;
  bool locks_second_first_ = false, was_blocked_ = false;
  Written<Half> written_{};
};

// Only `Change::reduce` uses the rule.
template <Change C, class Table, TileLike T, class IsMine>
LW_DEVICE Written<typename Table::Half> write(T tile, const Table& table, typename Table::Key key,
                                              typename Table::Half value, IsMine is_mine, lw_rule rule = {}) {
  return Write<C, Table, T, IsMine>(table, key, value, is_mine, Rule<typename Table::Value>(rule)).run(tile);
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
