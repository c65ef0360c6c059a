// A B-link tree's node, and a tile's copy of one in registers. Nothing here synchronises: see
// <lanework/tile/node_lock.hpp>.
//
// A node is 16 key slots and 16 value slots, and lane `i` holds slots `4i` to `4i + 3` of both.
//
//   slot     0 .. Capacity-1   Capacity .. 13    14      15
//   keys     entries           the owner's use   high    low
//   values   entries           the owner's use   next    status
//
// `low` and `high` are the *fence keys*, or fences, and `next` is the right sibling. Invariants: entries
// ascend and lie within [low, high]. Unused entry slots hold all ones, so a search needs no count. `next` is
// the node whose `low` is `high + 1`.
#pragma once

#include <lanework/core/answers.hpp>
#include <lanework/tile/tile.hpp>

namespace lanework::inline LW_BACKEND {

inline constexpr u32 kNodeSlots = 16, kMaxEntries = 14;

// The word that guards a node: from the lowest bit, a lock, the entry count, and a sequence number. Each
// change raises the word, until it wraps after 2^27 of them.
class Status {
 public:
  Status() = default;
  LW_DEVICE explicit Status(u32 bits) : bits_(bits) {}

  LW_DEVICE u32 bits() const { return bits_; }
  LW_DEVICE bool is_locked() const { return bits_ & 1; }
  LW_DEVICE u32 count() const { return bits_ >> 1 & 15; }

  LW_DEVICE Status locked() const { return Status(bits_ | 1); }
  LW_DEVICE Status with_count(u32 count) const { return Status((bits_ & ~30u) | count << 1); }
  LW_DEVICE Status changed() const { return Status((bits_ & ~1u) + 32); }

 private:
  u32 bits_;
};

template <AnyWord K, Word V>
struct Node {
  static constexpr u32 kHighSlot = 14, kLowSlot = 15, kNextSlot = 14, kStatusSlot = 15;

  LW_DEVICE K& key(u32 slot) { return keys[slot / 4].at[slot % 4]; }
  LW_DEVICE V& value(u32 slot) { return values[slot / 4].at[slot % 4]; }
  LW_DEVICE Status status() { return Status(static_cast<u32>(atomic::load_live(&value(kStatusSlot)))); }

  // For one thread, while nobody writes: how many of the first `Slots` keys satisfy `holds`.
  template <u32 Slots, class Holds>
  LW_DEVICE u32 count_keys(Holds holds) const {
    u32 count = 0;
    LW_UNROLL
    for (u32 first = 0; first < Slots; first += 4) {
      const Quad<K> quad = keys[first / 4];
      LW_UNROLL
      for (u32 i = 0; i < 4; ++i) count += first + i < Slots && holds(quad.at[i]);
    }
    return count;
  }

  Quad<K> keys[kTileLanes];
  Quad<V> values[kTileLanes];
};

// Where a key is, or would go.
struct Place {
  u32 slot;
  bool found;
};

// A node in the registers of a `Holder`, or of the same lanes in lockstep.
template <AnyWord K, Word V, u32 Capacity = kMaxEntries, TileLike Holder = Tile>
class NodeImage {
  static_assert(Capacity >= 2 && Capacity <= kMaxEntries);

  template <class W>
  using Column = Lanes<Quad<W>, kTileLanes, Holder::kIsSerial>;

 public:
  using Key = K;
  using Value = V;
  using Stored = Node<K, V>;
  static constexpr u32 kCapacity = Capacity;

  // Issues the loads without waiting for them, so that several nodes can be in flight. The status is not
  // known until `adopt_status` or `set_status`.
  template <Load L, TileLike T>
  static LW_DEVICE NodeImage fetch(T tile, const Stored* node) {
    NodeImage image;
    image.keys_ = tile.map([&](Lane lane) { return atomic::load_quad<L>(node->keys + lane.rank); });
    image.values_ = tile.map([&](Lane lane) { return atomic::load_quad<L>(node->values + lane.rank); });
    image.status_ = Status(0);
    return image;
  }

  // Likewise, for half the traffic: the image is good only for `place_below_greatest`.
  template <Load L, TileLike T>
  static LW_DEVICE NodeImage fetch_keys(T tile, const Stored* node) {
    NodeImage image{};
    image.keys_ = tile.map([&](Lane lane) { return atomic::load_quad<L>(node->keys + lane.rank); });
    return image;
  }

  template <Load L, TileLike T>
  static LW_DEVICE NodeImage load(T tile, const Stored* node) {
    NodeImage image = fetch<L>(tile, node);
    image.adopt_status(tile);
    return image;
  }

  template <TileLike T>
  static LW_DEVICE NodeImage empty(T tile, K low, K high, Handle next) {
    NodeImage image;
    image.status_ = Status(0);
    image.for_slots(tile, [](Lane, u32, K& key, V& value) { key = kMax<K>, value = kMax<V>; });
    image.set_fences(tile, low, high, next);
    return image;
  }

  // Writes a node that no other thread can reach.
  template <TileLike T>
  LW_DEVICE void store_private(T tile, Stored* node) {
    set_value<Stored::kStatusSlot>(tile, status_.bits());
    tile.each([&](Lane lane) {
      atomic::store_private_quad(node->keys + lane.rank, keys_[lane]);
      atomic::store_private_quad(node->values + lane.rank, values_[lane]);
    });
  }

  // Likewise, for a node that no other thread writes, and whose readers allow for that.
  template <TileLike T>
  LW_DEVICE void store_live(T tile, Stored* node) {
    LW_CUDA ? store_private(tile, node) : store_slots(tile, node, [](u32) { return true; });
  }

  // `store_live`, if its fences are as they were, and its entries changed only from `first` to before `end`.
  // Each 16 bytes that one GPU thread stores are a request to L2.
  template <TileLike T>
  LW_DEVICE void store_changes(T tile, Stored* node, u32 first, u32 end) {
    if (!LW_CUDA)
      return store_slots(tile, node,
                         [&](u32 slot) { return slot >= Capacity || (first <= slot && slot < end); });
    set_value<Stored::kStatusSlot>(tile, status_.bits());
    tile.each([&](Lane lane) {
      store_chunks(node->keys + lane.rank, keys_[lane], 4 * lane.rank, first, end, kMaxEntries);
      store_chunks(node->values + lane.rank, values_[lane], 4 * lane.rank, first, end, kNodeSlots);
    });
  }

  // Writes a node whose lock the tile holds, and leaves it locked.
  template <TileLike T>
  LW_DEVICE void store_locked(T tile, Stored* node) {
    set_value<Stored::kStatusSlot>(tile, status_.locked().bits());
    tile.each([&](Lane lane) {
      atomic::store_fenced_quad(node->keys + lane.rank, keys_[lane]);
      atomic::store_fenced_quad(node->values + lane.rank, values_[lane]);
    });
  }

  LW_DEVICE Status status() const { return status_; }
  LW_DEVICE u32 count() const { return status_.count(); }
  LW_DEVICE bool is_full() const { return count() == Capacity; }
  LW_DEVICE void set_status(Status status) { status_ = status; }

  template <TileLike T>
  LW_DEVICE void adopt_status(T tile) {
    status_ = Status(static_cast<u32>(value(tile, Stored::kStatusSlot)));
  }

  template <TileLike T>
  LW_DEVICE K key(T tile, u32 slot) const {
    return tile.shuffle(slot / 4, [&](Lane lane) { return pick(keys_[lane], slot % 4); });
  }
  template <TileLike T>
  LW_DEVICE V value(T tile, u32 slot) const {
    return tile.shuffle(slot / 4, [&](Lane lane) { return pick(values_[lane], slot % 4); });
  }
  template <TileLike T>
  LW_DEVICE K low(T tile) const {
    return key(tile, Stored::kLowSlot);
  }
  template <TileLike T>
  LW_DEVICE K high(T tile) const {
    return key(tile, Stored::kHighSlot);
  }
  template <TileLike T>
  LW_DEVICE Handle next(T tile) const {
    return static_cast<Handle>(value(tile, Stored::kNextSlot));
  }

  template <u32 Slot, TileLike T>
  LW_DEVICE void set_key(T tile, K key) {
    for_slots(tile, [&](Lane, u32 slot, K& held, V&) { held = slot == Slot ? key : held; });
  }
  template <u32 Slot, TileLike T>
  LW_DEVICE void set_value(T tile, V value) {
    replace(tile, Slot, value);
  }
  template <TileLike T>
  LW_DEVICE void set_fences(T tile, K low, K high, Handle next) {
    set_key<Stored::kLowSlot>(tile, low);
    set_key<Stored::kHighSlot>(tile, high);
    set_value<Stored::kNextSlot>(tile, next);
  }

  template <TileLike T>
  LW_DEVICE Place search(T tile, K key) const {
    const Place place = place_below_greatest(tile, key);
    return {place.slot, place.found && place.slot < count()};
  }

  // `search`, for a key below `kMax<K>`. Such a key can't match an unused slot, so this needs no status.
  template <TileLike T>
  LW_DEVICE Place place_below_greatest(T tile, K key) const {
    // One GPU thread has nothing to sum over lanes, and selects in a third of the instructions.
    if constexpr (LW_CUDA && T::kIsSerial) {
      Place place{};
      LW_UNROLL
      for (u32 slot = 0; slot < Capacity; ++slot) {
        const K held = keys_[Lane{slot / 4}].at[slot % 4];
        place = {held < key ? slot + 1 : place.slot, place.found || held == key};
      }
      return place;
    }
    constexpr u32 kEqual = 32;
    const u32 tally =
        sum_entries(tile, [&](u32, K held) { return u32{held < key} + (held == key ? kEqual : 0); });
    return {tally % kEqual, tally >= kEqual};
  }

  template <TileLike T>
  LW_DEVICE Found<V> find(T tile, K key) const {
    const Place place = search(tile, key);
    return {place.found, value(tile, place.slot)};
  }

  // `find`, for a key below the greatest. It needs no status, and is quicker in lockstep.
  template <TileLike T>
  LW_DEVICE Found<V> find_below_greatest(T tile, K key) const {
    const auto hits = tile.map([&](Lane lane) {
      Found<V> hit{};
      LW_UNROLL
      for (u32 i = 0; i < 4; ++i) {
        if (4 * lane.rank + i < Capacity && keys_[lane].at[i] == key) hit = {true, values_[lane].at[i]};
      }
      return hit;
    });
    const u32 holders = tile.ballot([&](Lane lane) { return hits[lane].found; });
    return {holders != 0,
            tile.shuffle(highest_bit(holders | 1), [&](Lane lane) { return hits[lane].value; })};
  }

  // Bit `i` is set if entry `i` lies within [from, to].
  template <TileLike T>
  LW_DEVICE u32 entries_within(T tile, K from, K to) const {
    const u32 slots =
        sum_entries(tile, [&](u32 slot, K held) { return from <= held && held <= to ? 1u << slot : 0; });
    return slots & ((1u << count()) - 1);
  }

  // The value of the last entry whose key is at most `key`, or of the first entry if there is none.
  // `key` must be below the greatest key. It needs no status, and stays in bounds on a torn node.
  template <TileLike T>
  LW_DEVICE V value_at_or_before(T tile, K key) const {
    const u32 lanes =
        tile.ballot([&](Lane lane) { return 4 * lane.rank < Capacity && keys_[lane].at[0] <= key; });
    return tile.shuffle(highest_bit(lanes | 1), [&](Lane lane) {
      V value = values_[lane].at[0];
      LW_UNROLL
      for (u32 i = 1; i < 4; ++i) {
        if (4 * lane.rank + i < Capacity && keys_[lane].at[i] <= key) value = values_[lane].at[i];
      }
      return value;
    });
  }

  // Calls `visit(n, key, value)` for the `n`th of the given entries, in the lane that holds it.
  template <TileLike T, class Visit>
  LW_DEVICE void for_entries(T tile, u32 entries, Visit visit) const {
    tile.each([&](Lane lane) {
      LW_UNROLL
      for (u32 i = 0; i < 4; ++i) {
        const u32 bit = 1u << (4 * lane.rank + i);
        if (entries & bit) visit(count_bits(entries & (bit - 1)), keys_[lane].at[i], values_[lane].at[i]);
      }
    });
  }

  // Calls `change(lane, slot, key&, value&)` on all 16 slots.
  template <TileLike T, class Change>
  LW_DEVICE void for_slots(T tile, Change change) {
    static_assert(T::kSize == kTileLanes);
    tile.update([&](Lane lane) {
      LW_UNROLL
      for (u32 i = 0; i < 4; ++i) change(lane, 4 * lane.rank + i, keys_[lane].at[i], values_[lane].at[i]);
    });
  }

  template <TileLike T>
  LW_DEVICE void replace(T tile, u32 at, V value) {
    for_slots(tile, [&](Lane, u32 slot, K&, V& held) { held = slot == at ? value : held; });
  }

  // The node must have room.
  template <TileLike T>
  LW_DEVICE void insert(T tile, u32 at, K key, V value) {
    shift<-1>(tile, at + 1);
    for_slots(tile, [&](Lane, u32 slot, K& held_key, V& held_value) {
      if (slot == at) held_key = key, held_value = value;
    });
    status_ = status_.with_count(count() + 1);
  }

  template <TileLike T>
  LW_DEVICE void erase(T tile, u32 at) {
    shift<1>(tile, at);
    truncate(tile, count() - 1);
  }

  // Erases the entries whose bits are set.
  template <TileLike T>
  LW_DEVICE void erase_entries(T tile, u32 entries) {
    const u32 left = count() - count_bits(entries);
    LW_NO_UNROLL
    for (; entries != 0; entries ^= 1u << highest_bit(entries)) shift<1>(tile, highest_bit(entries));
    truncate(tile, left);
  }

  // Keeps the first `count` entry slots.
  template <TileLike T>
  LW_DEVICE void truncate(T tile, u32 count) {
    for_slots(tile, [&](Lane, u32 slot, K& key, V& value) {
      if (slot >= count && slot < Capacity) key = kMax<K>, value = kMax<V>;
    });
    status_ = status_.with_count(count);
  }

  static constexpr u32 kHalf = Capacity / 2;

  // Moves the upper half of a full node into the returned node, which will be stored at `sibling`.
  // The owner's slots are copied.
  template <TileLike T>
  LW_DEVICE NodeImage split(T tile, Handle sibling) {
    const K separator = key(tile, kHalf);
    NodeImage upper = *this;
    upper.template shift<kHalf>(tile, 0);
    upper.truncate(tile, Capacity - kHalf);
    upper.template set_key<Stored::kLowSlot>(tile, separator);
    truncate(tile, kHalf);
    set_key<Stored::kHighSlot>(tile, separator - 1);
    set_value<Stored::kNextSlot>(tile, sibling);
    return upper;
  }

 private:
  template <TileLike T, class IsStored>
  LW_DEVICE void store_slots(T tile, Stored* node, IsStored is_stored) {
    set_value<Stored::kStatusSlot>(tile, status_.bits());
    for_slots(tile, [&](Lane, u32 slot, K& key, V& value) {
      if (is_stored(slot))
        atomic::store_live(&node->key(slot), key), atomic::store_live(&node->value(slot), value);
    });
  }

  // The slots from `Capacity` to before `spare_end` are always stored.
  template <class W>
  static LW_DEVICE void store_chunks(Quad<W>* to, const Quad<W>& quad, u32 first_slot, u32 first, u32 end,
                                     u32 spare_end) {
    constexpr u32 kSize = Chunk<W>::kSize;
    LW_UNROLL
    for (u32 i = 0; i < 4; i += kSize) {
      const auto overlaps = [&](u32 from, u32 to) {
        return greater(first_slot + i, from) < lesser(first_slot + i + kSize, to);
      };
      Chunk<W> chunk;
      LW_UNROLL
      for (u32 n = 0; n < kSize; ++n) chunk.at[n] = quad.at[i + n];
      if (overlaps(Capacity, spare_end) || overlaps(first, end))
        *reinterpret_cast<Chunk<W>*>(to->at + i) = chunk;
    }
  }

  // Indexing registers by a variable would move them to local memory.
  template <class W>
  static LW_DEVICE W pick(const Quad<W>& quad, u32 i) {
    if constexpr (!LW_CUDA) return quad.at[i];
    const W even = i & 2 ? quad.at[2] : quad.at[0], odd = i & 2 ? quad.at[3] : quad.at[1];
    return i & 1 ? odd : even;
  }

  template <TileLike T, class Weight>
  LW_DEVICE u32 sum_entries(T tile, Weight weight) const {
    return tile.sum([&](Lane lane) {
      u32 total = 0;
      LW_UNROLL
      for (u32 i = 0; i < 4; ++i) {
        const u32 slot = 4 * lane.rank + i;
        const u32 own = weight(slot, keys_[lane].at[i]);
        total += slot < Capacity ? own : 0;
      }
      return total;
    });
  }

  // Each entry slot from `first` on takes the contents of the slot `Distance` above it.
  template <int Distance, TileLike T>
  LW_DEVICE void shift(T tile, u32 first) {
    shift_column<Distance>(tile, first, keys_);
    shift_column<Distance>(tile, first, values_);
  }

  template <int Distance, TileLike T, class W>
  static LW_DEVICE void shift_column(T tile, u32 first, Column<W>& column) {
    const Column<W> before = column;
    LW_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      const u32 source = (i + (int{kNodeSlots} + Distance)) % kNodeSlots;
      const auto held = [&](Lane lane) { return before[lane].at[source % 4]; };
      const auto moved =
          source < 4 ? tile.map(held) : tile.permute([&](Lane lane) { return lane.rank + source / 4; }, held);
      tile.update([&](Lane lane) {
        const u32 slot = 4 * lane.rank + i;
        if (slot >= first && slot < Capacity) column[lane].at[i] = moved[lane];
      });
    }
  }

  Column<K> keys_;
  Column<V> values_;
  Status status_;
};

}  // namespace lanework::inline LW_BACKEND
