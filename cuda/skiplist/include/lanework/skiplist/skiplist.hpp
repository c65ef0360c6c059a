// A skip list, for use in kernels. `K` is a number or `Bytes`.
//
// Each call takes a `Solo`, for a thread with a key of its own, or a `Tile`, whose first lane does the work
// and whose lanes all get its result. `insert` and `get` are linearizable, and never wait for another thread.
// A cursor never goes against its direction, and meets every entry that was there when it set out.
#pragma once

#include <lanework/core/key.hpp>
#include <lanework/skiplist/detail/list.hpp>
#include <lanework/slab/bump.hpp>

namespace lanework::inline LW_BACKEND {
namespace skiplist {

template <class K, class C>
struct KeysOf : Identity<NumberKeys<C>> {
  static LW_DEVICE Probe probe(K key) { return NumberKeys<C>::probe(encode_key(key)); }
  static LW_DEVICE K key(const Probe& probe) { return decode_key<K>(static_cast<BitsOf<K>>(probe.word)); }
};

template <class C>
struct KeysOf<Bytes, C> : Identity<StringKeys<C>> {
  static LW_DEVICE Probe probe(Bytes key) { return StringKeys<C>::probe(key); }
  static LW_DEVICE Bytes key(const Probe& probe) { return probe.string; }
};

template <class K, Value V, class C, Allocator A, Phase P>
class Ref {
  using Keys = KeysOf<K, C>;
  using Inner = List<typename Keys::type, A, P>;

  static LW_DEVICE V value_from(u64 bits) { return bit_cast<V>(static_cast<BitsOf<V>>(bits)); }

 public:
  // It starts out invalid, and must not outlast its ref. Only `is_valid` and the seeks may be called while it
  // is invalid.
  template <TileLike T>
  class Cursor {
   public:
    LW_DEVICE explicit Cursor(const Inner& list) : list_(list) {}

    LW_DEVICE bool is_valid() const { return at_ != kNoHandle; }
    // A string stays where it is for as long as the list.
    LW_DEVICE K key() const { return Keys::key(list_.key_of(at_, list_.load(at_))); }
    LW_DEVICE V value() const {
      return value_from(T{}.elect([&] { return list_.value(list_.node(at_)->down); }));
    }

    // To the first key that doesn't come before this one.
    LW_DEVICE void seek(K key) {
      move([&] { return list_.gap_before(Keys::probe(key)).right; });
    }
    LW_DEVICE void first() {
      move([&] { return list_.load(list_.header()->heads[0]).right; });
    }
    LW_DEVICE void last() {
      move([&] { return list_.entry_left_of(list_.search([](Handle, const Node&) { return true; })); });
    }
    LW_DEVICE void next() {
      move([&] { return list_.load(at_).right; });
    }
    // There are no links backward, so this is a search.
    LW_DEVICE void previous() {
      move([&] { return list_.entry_left_of(list_.gap_before(list_.key_of(at_, list_.load(at_)))); });
    }

   private:
    // Lanes that each looked could find different entries.
    template <class Find>
    LW_DEVICE void move(Find find) {
      at_ = T{}.elect(find);
    }

    const Inner& list_;
    Handle at_ = kNoHandle;
  };

  LW_ANYWHERE Ref(const lw_skiplist& raw, const A& allocator) : list_{raw, allocator} {}

  template <TileLike T>
  LW_DEVICE auto cursor(T tile) const {
    return Cursor<decltype(tile.alone())>(list_);
  }

  template <TileLike T>
  LW_DEVICE Found<V> get(T tile, K key) const {
    return tile.alone().elect([&] {
      const Probe probe = Keys::probe(key);
      const Gap gap = list_.gap_before(probe);
      return list_.has(gap, probe) ? Found<V>{true, value_from(list_.value(gap.right_node.down))}
                                   : Found<V>{};
    });
  }

  template <TileLike T>
  LW_DEVICE bool contains(T tile, K key) const {
    return get(tile, key).found;
  }

  // Adds the key, or replaces its value. A string is copied. One that is too long finds no room.
  template <TileLike T>
  LW_DEVICE Written<V> insert(T tile, K key, V value) const
    requires(P == Phase::concurrent)
  {
    const Written<u64> written =
        tile.alone().elect([&] { return list_.insert(Keys::probe(key), bit_cast<BitsOf<V>>(value)); });
    return {written.full, written.existed, value_from(written.previous)};
  }

 private:
  Inner list_;
};

}  // namespace skiplist

template <class K, Value V, class C = Ascending, Allocator A = BumpRef>
using SkipListReadRef = skiplist::Ref<K, V, C, A, Phase::read>;

template <class K, Value V, class C = Ascending, Allocator A = BumpRef>
using SkipListWriteRef = skiplist::Ref<K, V, C, A, Phase::concurrent>;

}  // namespace lanework::inline LW_BACKEND
