// The B-link tree, for use in kernels. A ref comes from the host's `read_scope` or `write_scope`, and is
// passed to the kernel by value.
//
// All lanes of a tile make each call together, with the same arguments, and all get its result. Through a
// write ref, any mix of calls may run at once, in any number of kernels, and each is linearizable, except
// that `range` and `count` on the plain tree are only ordered, and see every key that was there throughout.
#pragma once

#include <lanework/btree/detail/reader.hpp>
#include <lanework/btree/detail/write.hpp>
#include <lanework/core/key.hpp>
#include <lanework/epoch/epoch.hpp>
#include <lanework/slab/slab.hpp>

namespace lanework::inline LW_BACKEND {
namespace btree {

// The reads, in the user's types. `Self` provides `tree()` and `moment()`.
template <class Self, Key K, Value V, class Tree, Phase P>
class Reads {
 public:
  LW_DEVICE Found<V> get(Tile tile, K key) const {
    const auto stored = reader().get(tile, encode_key(key));
    return {stored.found, bit_cast<V>(stored.value)};
  }

  // The pair with the least key that is at least `key`.
  LW_DEVICE FoundPair<K, V> ceil(Tile tile, K key) const {
    return decode(reader().ceil(tile, encode_key(key)));
  }

  // The pair with the greatest key that is at most `key`.
  LW_DEVICE FoundPair<K, V> floor(Tile tile, K key) const {
    return decode(reader().floor(tile, encode_key(key)));
  }

  // Calls `emit(row, key, value)`, in one lane, for each pair from `from` to `to` inclusive, and returns how
  // many there are. A versioned tree's write ref may start again from row 0: rows past the returned count are
  // then left over, and must be ignored. To fold rows as they come, read a snapshot.
  template <class Emit>
  LW_DEVICE u64 range(Tile tile, K from, K to, Emit emit) const {
    return scan(tile, encode_key(from), encode_key(to), [&](u64 row, BitsOf<K> key, BitsOf<V> value) {
      emit(row, decode_key<K>(key), bit_cast<V>(value));
    });
  }

  LW_DEVICE u64 count(Tile tile, K from, K to) const {
    return scan(tile, encode_key(from), encode_key(to), EmitNothing{});
  }

  // Walks the whole tree. The host's `len` is much cheaper.
  LW_DEVICE u64 len(Tile tile) const { return scan(tile, 0, kMax<BitsOf<K>>, EmitNothing{}); }

 private:
  LW_DEVICE const Self& self() const { return static_cast<const Self&>(*this); }
  LW_DEVICE Reader<Tree, P> reader() const { return {self().tree(), self().moment()}; }

  template <class Emit>
  LW_DEVICE u64 scan(Tile tile, BitsOf<K> from, BitsOf<K> to, Emit emit) const {
    if constexpr (P == Phase::concurrent && Self::kReadsPresent) {
      return scan_present(tile, self().tree(), from, to, emit);
    } else {
      return reader().scan(tile, from, to, emit).rows;
    }
  }

  static LW_DEVICE FoundPair<K, V> decode(FoundPair<BitsOf<K>, BitsOf<V>> stored) {
    return {stored.found, decode_key<K>(stored.key), bit_cast<V>(stored.value)};
  }
};

template <Key K, Value V, class H, class A, class R, Phase P>
class Ref : public Reads<Ref<K, V, H, A, R, P>, K, V, Tree<BitsOf<K>, BitsOf<V>, H, A, R>, P> {
 public:
  using Parts = Tree<BitsOf<K>, BitsOf<V>, H, A, R>;

  LW_ANYWHERE explicit Ref(const Parts& tree) : tree_(tree) {}

  // Inserts the pair, or replaces the key's value.
  LW_DEVICE Written<V> insert(Tile tile, K key, V value) const
    requires(P == Phase::concurrent)
  {
    return decode(write<Change::upsert>(tile, tree_, encode_key(key), bit_cast<BitsOf<V>>(value)));
  }

  // Can find the tree full only while a snapshot needs a copy of the leaf.
  LW_DEVICE Written<V> erase(Tile tile, K key) const
    requires(P == Phase::concurrent)
  {
    return decode(write<Change::erase>(tile, tree_, encode_key(key), 0));
  }

 protected:
  LW_DEVICE const Parts& tree() const { return tree_; }

 private:
  friend Reads<Ref, K, V, Parts, P>;
  static constexpr bool kReadsPresent = true;
  LW_DEVICE typename H::Moment moment() const { return H::Moment::present(); }

  static LW_DEVICE Written<V> decode(Written<BitsOf<V>> stored) {
    return {stored.full, stored.existed, bit_cast<V>(stored.previous)};
  }

  Parts tree_;
};

}  // namespace btree

template <Key K, Value V, Allocator A = SlabRef, Reclaimer<A> R = EpochRef>
using BTreeReadRef = btree::Ref<K, V, btree::NoHistory, A, R, Phase::read>;

template <Key K, Value V, Allocator A = SlabRef, Reclaimer<A> R = EpochRef>
using BTreeWriteRef = btree::Ref<K, V, btree::NoHistory, A, R, Phase::concurrent>;

}  // namespace lanework::inline LW_BACKEND
