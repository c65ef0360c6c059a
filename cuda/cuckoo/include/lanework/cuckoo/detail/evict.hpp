// Cuckoo eviction beside concurrent calls: makes room for a key whose buckets are both full.
//
// Usually a key in its home can go to its own other bucket, and the writer takes that key's slot while it has
// the locks.
//
// Otherwise the tile finds a cuckoo path by a random walk without locks, and then shifts the keys on it, from
// the free end, as in Li, Andersen, Kaminsky and Freedman, "Algorithmic Improvements for Fast Concurrent
// Cuckoo Hashing" (2014). Each move is checked under its locks and is valid by itself, so nothing is lost if
// the path changes.
#pragma once

#include <lanework/core/backoff.hpp>
#include <lanework/cuckoo/detail/bucket.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

// One step of a cuckoo path: a slot, and the other bucket of its key.
struct Escape {
  u32 slot;
  u32 to;  // `kNoBucket` if there is no such slot
};

// Finds a key of a full bucket whose other bucket has room. It reads only the last chunk of each candidate,
// and several at once. Buckets fill from the front, so room is most often there.
template <class Table, TileLike T>
LW_DEVICE Escape find_escape(T tile, const Table& table, u32 bucket, const Bucket<Table, T>& full) {
  constexpr u32 kPerLane = Bucket<Table, T>::kPerLane, kAtOnce = kPerLane < 4 ? kPerLane : 4;
  LW_NO_UNROLL
  for (u32 first = 0; first < kPerLane; first += kAtOnce) {
    const auto escapes = tile.map([&](Lane lane) {
      u32 others[kAtOnce];
      Chunk<typename Table::Slot> seen[kAtOnce];
      LW_UNROLL
      for (u32 i = 0; i < kAtOnce; ++i) {
        others[i] = table.place_of(full.own(lane, first + i)).other_than(bucket);
        seen[i] = atomic::load_chunk<Load::fenced>(table.chunks(others[i]) + kBucketChunks - 1);
      }
      Escape escape{0, kNoBucket};
      LW_UNROLL
      for (u32 i = 0; i < kAtOnce; ++i) {
        LW_UNROLL
        for (const auto& slot : seen[i].at) {
          if (slot.is_empty()) escape = {lane.rank * kPerLane + first + i, others[i]};
        }
      }
      return escape;
    });
    if (const u32 finders = tile.ballot([&](Lane lane) { return escapes[lane].to != kNoBucket; })) {
      return {tile.shuffle(lowest_bit(finders), [&](Lane lane) { return escapes[lane].slot; }),
              tile.shuffle(lowest_bit(finders), [&](Lane lane) { return escapes[lane].to; })};
    }
  }
  return {0, kNoBucket};
}

// With both buckets locked and its pins blocked, moves the pair in a slot of `from`, and stores `successor`
// there. Returns false if the pair or the room has gone. <lanework/cuckoo/detail/read.hpp> explains the order
// of the steps.
template <class Table, TileLike T>
LW_DEVICE bool move_aside(T tile, const Table& table, u32 from, Escape escape, typename Table::Slot moved,
                          typename Table::Slot successor) {
  const Place place = table.place_of(moved);
  const u32 empties = Bucket<Table, T>::load(tile, table, escape.to).empties(tile);
  if (moved.is_empty() || place.other_than(from) != escape.to || empties == 0) return false;
  tile.elect([&] {
    // Passes on whatever the pair's writer published with it.
    atomic::fence_release();
    atomic::store_fenced_element(table.slots(escape.to) + lowest_bit(empties), moved);
    if (from == place.home) {
      set_hint(table, place);
    } else {
      atomic::add<Order::release>(table.moves(place.home), 1);
    }
    atomic::fence_release();
    atomic::store_fenced_element(table.slots(from) + escape.slot, successor);
  });
  return true;
}

struct Displaced {
  bool is_placed;
  u32 locked, blocked;  // for the caller's `unlock`
};

// For a tile that has locked a full home: tries to put `entry` there in place of a key that can move.
template <class Table, TileLike T>
LW_OUT_OF_LINE Displaced displace(T tile, Table table, u32 home, typename Table::Slot entry) {
  const auto full = Bucket<Table, T>::load(tile, table, home);
  // An erase needs only its own key's home locked, so it may have just emptied a slot here.
  const Escape escape = full.empties(tile) == 0 ? find_escape(tile, table, home, full) : Escape{0, kNoBucket};
  Displaced displaced{false, kNoBucket, kNoBucket};
  if (escape.to == kNoBucket) return displaced;
  displaced.blocked = table.place_of(full.at(tile, escape.slot)).home;
  const u64 pins = begin_blocking(tile, table, displaced.blocked);
  if (try_lock(tile, table, escape.to, displaced.locked) & kLockFlag) return displaced;
  wait_for_pins(tile, table, displaced.blocked, pins);
  // Its value may have changed until now. It may also have been erased, but no other key can have come.
  const auto moved = Bucket<Table, T>::load(tile, table, home).at(tile, escape.slot);
  displaced.is_placed = move_aside(tile, table, home, escape, moved, entry);
  return displaced;
}

template <class Table, TileLike T>
LW_DEVICE bool lock_and_move(T tile, const Table& table, u32 from, Escape escape) {
  bool has_moved = false;
  // A table of one bucket has nowhere else.
  if (from == escape.to) return false;
  retry([&] {
    u32 held[] = {kNoBucket, kNoBucket};
    const bool has_both = !(try_lock(tile, table, lesser(from, escape.to), held[0]) & kLockFlag) &&
                          !(try_lock(tile, table, greater(from, escape.to), held[1]) & kLockFlag);
    u32 blocked = kNoBucket;
    if (has_both) {
      const auto resident = [&] { return Bucket<Table, T>::load(tile, table, from).at(tile, escape.slot); };
      blocked = table.place_of(resident()).home;
      wait_for_pins(tile, table, blocked, begin_blocking(tile, table, blocked));
      has_moved = move_aside(tile, table, from, escape, resident(), Table::Slot::vacated());
    }
    unlock(tile, table, held, blocked);
    return has_both;
  });
  return has_moved;
}

// Walks mostly follow the keys that lead out of the region. In a crowded one, all others lead to full
// buckets.
template <class Table, TileLike T>
LW_DEVICE Escape next_on_walk(T tile, const Table& table, u32 bucket, const Bucket<Table, T>& full,
                              u32 random) {
  const u32 far =
      full.slots_where(tile, [&](typename Table::Slot slot) { return table.place_of(slot).is_far(); });
  const u32 choices = far != 0 && (random >> 16) % 8 != 0 ? far : (1u << Table::kSlots) - 1;
  const u32 slot = nth_bit(choices, scaled(random, count_bits(choices)));
  return {slot, table.place_of(full.at(tile, slot)).other_than(bucket)};
}

// After this many refusals, a table is taken to be full, and long searches stop.
inline constexpr u64 kManyRefusals = 1024;

template <class Table, TileLike T>
LW_DEVICE bool has_refused_many(T tile, const Table& table) {
  return tile.elect([&] { return atomic::load<Order::relaxed>(table.refusals()) >= kManyRefusals; });
}

// Tries to free a slot in one of `place`'s buckets. Returns false if it found no room within the eviction
// bound.
template <class Table, TileLike T>
LW_OUT_OF_LINE bool make_room(T tile, Table table, Place place, u32 tries) {
  // Longer paths are slow to shift and seldom last, so a walk starts again instead.
  constexpr u32 kLongestPath = 16;
  // Each step leads from the bucket of the one before.
  Escape path[kLongestPath + 1];
  path[0] = {0, place.second};
  u32 length = 0;
  u32 random = (place.home ^ place.second << 7) + (stripe_hint() * 64 + tries) * 0x9e3779b9;
  LW_NO_UNROLL
  for (u32 visited = 0;; ++visited) {
    if (visited == table.raw.eviction_bound) return false;
    if (length == kLongestPath) {
      if (has_refused_many(tile, table)) return false;
      path[0].to = place.other_than(path[0].to);
      length = 0;
    }
    const u32 bucket = path[length].to;
    const auto image = Bucket<Table, T>::load(tile, table, bucket);
    if (image.empties(tile) != 0) break;
    const Escape escape = find_escape(tile, table, bucket, image);
    random = random * 747796405 + 2891336453;
    path[++length] = escape.to != kNoBucket ? escape : next_on_walk(tile, table, bucket, image, random);
    if (escape.to != kNoBucket) break;
  }
  while (length > 0 && lock_and_move(tile, table, path[length - 1].to, path[length])) --length;
  return true;
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
