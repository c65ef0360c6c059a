// A bucket in a tile's registers, and its lock.
#pragma once

#include <lanework/core/answers.hpp>
#include <lanework/cuckoo/detail/pins.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

// Each slot is read atomically, but the bucket as a whole is not.
template <class Table, TileLike T>
class Bucket {
 public:
  using Slot = typename Table::Slot;
  using Half = typename Table::Half;
  static constexpr u32 kPerLane = Table::kSlots / T::kSize;

  // A bucket that isn't `wanted` is not read, and looks empty.
  template <Load L = Load::fenced>
  static LW_DEVICE Bucket load(T tile, const Table& table, u32 bucket, bool wanted = true) {
    Bucket image;
    tile.update([&](Lane lane) {
      LW_UNROLL
      for (u32 i = 0; i < kChunksPerLane; ++i) {
        const auto* chunk = table.chunks(bucket) + lane.rank * kChunksPerLane + i;
        image.shares_[lane].chunks[i] = wanted ? atomic::load_chunk<L>(chunk) : Chunk<Slot>{};
      }
    });
    return image;
  }

  // The value of the slot that has this stored key, and a value that `is_mine`.
  template <class IsMine>
  LW_DEVICE Found<Half> find(T tile, Half key, IsMine is_mine) const {
    const auto hits = tile.map([&](Lane lane) {
      Found<Half> hit{};
      LW_UNROLL
      for (u32 i = 0; i < kPerLane; ++i) {
        if (fixed(lane, i).key() == key && is_mine(fixed(lane, i).value()))
          hit = {true, fixed(lane, i).value()};
      }
      return hit;
    });
    const u32 holders = tile.ballot([&](Lane lane) { return hits[lane].found; });
    const u32 holder = lowest_bit(holders | 1u << (T::kSize - 1));
    return {holders != 0,
            Table::kHasValues ? tile.shuffle(holder, [&](Lane lane) { return hits[lane].value; }) : 0};
  }

  // Bit `i` is `test(slot i)`. A test may give more bits, at multiples of 16.
  template <class Test>
  LW_DEVICE u32 slots_where(T tile, Test test) const {
    return tile.sum([&](Lane lane) {
      u32 bits = 0;
      LW_UNROLL
      for (u32 i = 0; i < kPerLane; ++i) bits |= static_cast<u32>(test(fixed(lane, i))) << i;
      return bits << lane.rank * kPerLane;
    });
  }

  LW_DEVICE u32 empties(T tile) const {
    return slots_where(tile, [](Slot slot) { return slot.is_empty(); });
  }

  struct Search {
    u32 matches, empties;  // a bit for each slot
    Half value;            // of the match
  };

  template <class IsMine>
  LW_DEVICE Search search(T tile, Half key, IsMine is_mine) const {
    const u32 both = slots_where(tile, [&](Slot slot) {
      return slot.is_empty() ? 1 << 16 : slot.key() == key && is_mine(slot.value());
    });
    const u32 matches = both & 0xffff;
    return {matches, both >> 16, matches != 0 ? at(tile, lowest_bit(matches)).value() : 0};
  }

  // One of a lane's own slots. Indexing would move the registers to memory.
  LW_DEVICE Slot own(Lane lane, u32 position) const {
    Slot slot = fixed(lane, 0);
    LW_UNROLL
    for (u32 i = 1; i < kPerLane; ++i) {
      if (i == position) slot = fixed(lane, i);
    }
    return slot;
  }

  LW_DEVICE Slot at(T tile, u32 slot) const {
    return Slot::of(
        tile.shuffle(slot / kPerLane, [&](Lane lane) { return own(lane, slot % kPerLane).key(); }),
        tile.shuffle(slot / kPerLane, [&](Lane lane) { return own(lane, slot % kPerLane).value(); }));
  }

 private:
  static_assert(T::kSize <= kBucketChunks, "a hash table's calls take tiles of at most 4 lanes");
  static constexpr u32 kChunksPerLane = kBucketChunks / T::kSize;
  struct Share {
    Chunk<Slot> chunks[kChunksPerLane];
  };

  // `own`, for a position that the compiler knows.
  LW_DEVICE Slot fixed(Lane lane, u32 position) const {
    return shares_[lane].chunks[position / Chunk<Slot>::kSize].at[position % Chunk<Slot>::kSize];
  }

  Lanes<Share, T::kSize> shares_;
};

inline constexpr u32 kNoBucket = ~0u;

// Doesn't wait. Returns the bucket's flags, in which `kLockFlag` means that another tile has it. If not, sets
// `held`.
template <class Table, TileLike T>
LW_DEVICE u32 try_lock(T tile, const Table& table, u32 bucket, u32& held) {
  const u32 shift = flags_shift(bucket);
  const u32 flags = tile.elect([&] {
    return atomic::fetch_or<Order::acquire>(table.flags_word(bucket), kLockFlag << shift) >> shift;
  });
  if (!(flags & kLockFlag)) held = bucket;
  return flags;
}

// Releases those that aren't `kNoBucket`, and lets the keys of the `blocked` home be pinned again, with one
// fence.
template <class Table, TileLike T, u32 Count>
LW_DEVICE void unlock(T tile, const Table& table, const u32 (&held)[Count], u32 blocked) {
  tile.elect([&] {
    atomic::fence_release();
    LW_UNROLL
    for (const u32 bucket : held) {
      if (bucket != kNoBucket)
        atomic::add<Order::fenced>(table.flags_word(bucket), 0 - (kLockFlag << flags_shift(bucket)));
    }
    if (Table::kHasValues && blocked != kNoBucket)
      atomic::add<Order::fenced>(table.pins(blocked), 0 - kBlocker);
  });
}

template <class Table>
LW_DEVICE void set_hint(const Table& table, Place place) {
  atomic::fetch_or<Order::relaxed>(table.flags_word(place.home), place.hint << flags_shift(place.home));
}

LW_DEVICE bool is_hinted(u32 flags_word, Place place) {
  return flags_word >> flags_shift(place.home) & place.hint;
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
