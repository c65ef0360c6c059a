// A hash map and set that kernels can read and write concurrently, by cuckoo hashing (Pagh and Rodler, 2001)
// with 64-byte buckets. A ref comes from the host's `read_scope` or `write_scope`, and is passed to the
// kernel by value.
//
// Each call takes a `Tile`, whose lanes make it together with the same arguments and all get its result, or a
// `Solo`, for a thread with a key of its own. Through a write ref, any mix of calls may run at once, in any
// number of kernels, and each is linearizable. To pass other memory along with a pair, run
// `atomic::fence_release()` in each of the caller's threads, between writing that memory and inserting the
// pair.
#pragma once

#include <lanework/cuckoo/detail/write.hpp>
#include <lanework/hash/mixer.hpp>

namespace lanework::inline LW_BACKEND {

// Integers wrap around. Floats are ordered as by IEEE 754's totalOrder.
enum class Reduction { add, min, max };

namespace cuckoo {

template <Key K, Value V, Hasher H, Phase P>
class MapRef {
  using Bits = BitsOf<V>;

 public:
  using Parts = Table<BitsOf<K>, Bits, H>;

  LW_ANYWHERE explicit MapRef(const Parts& table) : table_(table) {}

  template <TileLike T>
  LW_DEVICE Found<V> get(T tile, K key) const {
    const auto stored = cuckoo::get<P>(tile.alone(), table_, bit_cast<BitsOf<K>>(key), AnyValue{});
    return {stored.found, decode(stored.value)};
  }

  template <TileLike T>
  LW_DEVICE bool contains(T tile, K key) const {
    return get(tile, key).found;
  }

  // Inserts the pair, or replaces the key's value.
  template <TileLike T>
  LW_DEVICE Written<V> insert(T tile, K key, V value) const
    requires(P == Phase::concurrent)
  {
    return change<Change::upsert>(tile, key, value);
  }

  template <TileLike T>
  LW_DEVICE Written<V> insert_if_absent(T tile, K key, V value) const
    requires(P == Phase::concurrent)
  {
    return change<Change::add>(tile, key, value);
  }

  // Inserts the pair, or combines `value` with the key's. Such calls on one key run side by side.
  template <TileLike T>
  LW_DEVICE Written<V> insert_or_reduce(T tile, K key, V value, Reduction reduction) const
    requires(P == Phase::concurrent)
  {
    const u32 add = Float<V> ? LW_RULE_ADD_FLOATS : LW_RULE_ADD;
    const u32 kind = reduction == Reduction::add   ? add
                     : reduction == Reduction::min ? u32{LW_RULE_MIN}
                                                   : u32{LW_RULE_MAX};
    return change<Change::reduce>(tile, key, value, {kind, KeyOrder<Bits>::template of<V>().raw()});
  }

  // Never finds the table full.
  template <TileLike T>
  LW_DEVICE Written<V> erase(T tile, K key) const
    requires(P == Phase::concurrent)
  {
    return change<Change::erase>(tile, key, V{});
  }

 private:
  static LW_DEVICE V decode(u64 stored) { return bit_cast<V>(static_cast<Bits>(stored)); }

  template <Change C, TileLike T>
  LW_DEVICE Written<V> change(T tile, K key, V value, lw_rule rule = {}) const {
    const auto stored =
        write<C>(tile.alone(), table_, bit_cast<BitsOf<K>>(key), bit_cast<Bits>(value), AnyValue{}, rule);
    return {stored.full, stored.existed, decode(stored.previous)};
  }

  Parts table_;
};

template <Key K, Hasher H, Phase P>
class SetRef {
 public:
  using Parts = Table<BitsOf<K>, void, H>;

  LW_ANYWHERE explicit SetRef(const Parts& table) : table_(table) {}

  template <TileLike T>
  LW_DEVICE bool contains(T tile, K key) const {
    return get<P>(tile.alone(), table_, bit_cast<BitsOf<K>>(key), AnyValue{}).found;
  }

  template <TileLike T>
  LW_DEVICE Written<void> insert(T tile, K key) const
    requires(P == Phase::concurrent)
  {
    const auto written = write<Change::add>(tile.alone(), table_, bit_cast<BitsOf<K>>(key), 0, AnyValue{});
    return {written.full, written.existed};
  }

  // Never finds the table full.
  template <TileLike T>
  LW_DEVICE Written<void> erase(T tile, K key) const
    requires(P == Phase::concurrent)
  {
    return {false,
            write<Change::erase>(tile.alone(), table_, bit_cast<BitsOf<K>>(key), 0, AnyValue{}).existed};
  }

 private:
  Parts table_;
};

}  // namespace cuckoo

template <Key K, Value V, Hasher H = Mixer>
using CuckooMapReadRef = cuckoo::MapRef<K, V, H, Phase::read>;

template <Key K, Value V, Hasher H = Mixer>
using CuckooMapWriteRef = cuckoo::MapRef<K, V, H, Phase::concurrent>;

template <Key K, Hasher H = Mixer>
using CuckooSetReadRef = cuckoo::SetRef<K, H, Phase::read>;

template <Key K, Hasher H = Mixer>
using CuckooSetWriteRef = cuckoo::SetRef<K, H, Phase::concurrent>;

}  // namespace lanework::inline LW_BACKEND
