// An ordered map that kernels can read and write concurrently: a B-link tree (Lehman and Yao, "Efficient
// Locking for Concurrent Operations on B-Trees", 1981). A ref comes from the host's `read_scope` or
// `write_scope`, and is passed to the kernel by value.
//
// Each call takes a `Tile`, whose lanes make it together with the same arguments and all get its result, or a
// `Solo`, for a thread with a key of its own. Through a write ref, any mix of calls may run at once, in any
// number of kernels, and each is linearizable, except that `range` and `count` on the plain tree are only
// ordered, and see every key that was there throughout.
#pragma once

#include <lanework/btree/detail/reader.hpp>
#include <lanework/btree/detail/write.hpp>
#include <lanework/btree/keys.hpp>
#include <lanework/epoch/epoch.hpp>
#include <lanework/slab/slab.hpp>

namespace lanework::inline LW_BACKEND {
namespace btree {

// The reads, in the user's types. `Self` provides `tree()` and `moment()`.
template <class Self, OrderedKey K, Value V, Phase P>
class Reads {
 public:
  template <TileLike T>
  LW_DEVICE Found<V> get(T tile, K key) const {
    const auto stored = reader(tree_for(tile)).get({}, Codec<K>::encode(key));
    return {stored.found, bit_cast<V>(stored.value)};
  }

  template <TileLike T>
  LW_DEVICE bool contains(T tile, K key) const {
    return get(tile, key).found;
  }

  // The pair with the least key that is at least `key`.
  template <TileLike T>
  LW_DEVICE FoundPair<K, V> ceil(T tile, K key) const {
    return decode(reader(tree_for(tile)).ceil({}, Codec<K>::encode(key)));
  }

  // The pair with the greatest key that is at most `key`.
  template <TileLike T>
  LW_DEVICE FoundPair<K, V> floor(T tile, K key) const {
    return decode(reader(tree_for(tile)).floor({}, Codec<K>::encode(key)));
  }

  // Calls `emit(row, key, value)`, in one lane, for each pair from `from` to `to` inclusive, and returns how
  // many there are. A versioned tree's write ref may start again from row 0: rows past the returned count are
  // then left over, and must be ignored. To fold rows as they come, read a snapshot.
  //
  // If `emit` returns a `bool`, it is called in order, and false ends the walk. That row is the last counted.
  template <TileLike T, class Emit>
  LW_DEVICE u64 range(T tile, K from, K to, Emit emit) const {
    return scan(tile, Codec<K>::encode(from), Codec<K>::encode(to),
                [&](u64 row, Stored<K> key, BitsOf<V> value) {
                  return emit(row, Codec<K>::decode(key), bit_cast<V>(value));
                });
  }

  template <TileLike T>
  LW_DEVICE u64 count(T tile, K from, K to) const {
    return scan(tile, Codec<K>::encode(from), Codec<K>::encode(to), EmitNothing{});
  }

  // Walks the whole tree. The host's `len` is much cheaper.
  template <TileLike T>
  LW_DEVICE u64 len(T tile) const {
    return scan(tile, 0, kMax<Stored<K>>, EmitNothing{});
  }

 protected:
  template <TileLike T>
  LW_DEVICE decltype(auto) tree_for(T) const {
    return self().tree().template called_by<T>();
  }

 private:
  LW_DEVICE const Self& self() const { return static_cast<const Self&>(*this); }

  template <class Tree>
  LW_DEVICE Reader<Tree, P> reader(const Tree& tree) const {
    return {tree, self().moment()};
  }

  template <TileLike T, class Emit>
  LW_DEVICE u64 scan(T tile, Stored<K> from, Stored<K> to, Emit emit) const {
    if constexpr (P == Phase::concurrent && Self::kReadsPresent) {
      return scan_present({}, tree_for(tile), from, to, emit);
    } else {
      return reader(tree_for(tile)).scan({}, from, to, emit).rows;
    }
  }

  static LW_DEVICE FoundPair<K, V> decode(FoundPair<Stored<K>, BitsOf<V>> stored) {
    return {stored.found, Codec<K>::decode(stored.key), bit_cast<V>(stored.value)};
  }
};

template <OrderedKey K, Value V, class H, class A, class R, Phase P>
class Ref : public Reads<Ref<K, V, H, A, R, P>, K, V, P> {
 public:
  using Parts = Tree<Stored<K>, BitsOf<V>, H, A, R>;

  LW_ANYWHERE explicit Ref(const Parts& tree) : tree_(tree) {}

  // Inserts the pair, or replaces the key's value.
  template <TileLike T>
  LW_DEVICE Written<V> insert(T tile, K key, V value) const
    requires(P == Phase::concurrent)
  {
    return decode(
        write<Change::upsert>({}, this->tree_for(tile), Codec<K>::encode(key), bit_cast<BitsOf<V>>(value)));
  }

  // Inserts the pair, unless the key is there.
  template <TileLike T>
  LW_DEVICE Written<V> insert_if_absent(T tile, K key, V value) const
    requires(P == Phase::concurrent)
  {
    return decode(write<Change::insert_if_absent>({}, this->tree_for(tile), Codec<K>::encode(key),
                                                  bit_cast<BitsOf<V>>(value)));
  }

  // Can find the tree full only while a snapshot needs a copy of the leaf.
  template <TileLike T>
  LW_DEVICE Written<V> erase(T tile, K key) const
    requires(P == Phase::concurrent)
  {
    return decode(write<Change::erase>({}, this->tree_for(tile), Codec<K>::encode(key), 0));
  }

 protected:
  LW_DEVICE const Parts& tree() const { return tree_; }

 private:
  friend Reads<Ref, K, V, P>;
  static constexpr bool kReadsPresent = true;
  LW_DEVICE typename H::Moment moment() const { return H::Moment::present(); }

  static LW_DEVICE Written<V> decode(Written<BitsOf<V>> stored) {
    return {stored.full, stored.existed, bit_cast<V>(stored.previous)};
  }

  Parts tree_;
};

}  // namespace btree

template <OrderedKey K, Value V, Allocator A = SlabRef, Reclaimer<A> R = EpochRef>
using BTreeReadRef = btree::Ref<K, V, btree::NoHistory, A, R, Phase::read>;

template <OrderedKey K, Value V, Allocator A = SlabRef, Reclaimer<A> R = EpochRef>
using BTreeWriteRef = btree::Ref<K, V, btree::NoHistory, A, R, Phase::concurrent>;

}  // namespace lanework::inline LW_BACKEND
