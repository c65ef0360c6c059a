// Lookups. They take no lock, and never wait for a writer.
//
// A hit is right by itself: a slot is read whole, and a key's two copies agree for as long as its move lasts.
//
// A miss could be a key that slipped past. A move copies the key before it overwrites the old slot. On the
// way out, it sets the hint in between, so a reader that misses at home sees both the hint and the copy. On
// the way back, it counts itself in between, in the stripe of the key's home. If a reader saw the home before
// the copy, and the second bucket after the overwrite, then that count changed during its look. It reads the
// count only once a hint has led to a miss. A spilled key can only move home, which is counted likewise.
#pragma once

#include <lanework/cuckoo/detail/bucket.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <Phase P, class Table, TileLike T, class IsMine>
LW_DEVICE auto find_in(T tile, const Table& table, u32 bucket, typename Table::Half key, IsMine is_mine) {
  const auto image =
      Bucket<Table, T>::template load<P == Phase::read ? Load::settled : Load::fenced>(tile, table, bucket);
  // This comes before `is_mine`, which may read what the slot's writer wrote before.
  if constexpr (P == Phase::concurrent) tile.in_each_thread([] { atomic::fence_acquire(); });
  return image.find(tile, key, is_mine);
}

// The bucket to which the key has spilled, or `kNoBucket`.
template <Phase P, class Table, TileLike T, class IsMine>
LW_OUT_OF_LINE u32 find_spilled(T tile, Table table, u32 reach, typename Table::Half key, IsMine is_mine) {
  LW_NO_UNROLL
  for (u32 step = 0; step < reach; ++step) {
    const u32 bucket = table.spill_bucket(key, step);
    if (find_in<P>(tile, table, bucket, key, is_mine).found) return bucket;
  }
  return kNoBucket;
}

// The last place to look, for a key whose hint is set.
template <Phase P, class Table, TileLike T, class IsMine>
LW_DEVICE Found<typename Table::Half> get_spilled(T tile, const Table& table, Place place,
                                                  typename Table::Half key, IsMine is_mine) {
  const u32 reach = table.reach(place.second);
  const u32 bucket = reach == 0 ? kNoBucket : find_spilled<P>(tile, table, reach, key, is_mine);
  if (bucket == kNoBucket) return {};
  return find_in<P>(tile, table, bucket, key, is_mine);
}

template <class Table, TileLike T, class IsMine>
LW_OUT_OF_LINE Found<typename Table::Half> find_among_moves(T tile, Table table, Place place,
                                                            typename Table::Half key, IsMine is_mine) {
  const auto count_moves = [&] {
    return tile.elect([&] { return atomic::load<Order::acquire>(table.moves(place.home)); });
  };
  for (u32 before = count_moves();;) {
    auto found = find_in<Phase::concurrent>(tile, table, place.home, key, is_mine);
    if (!found.found) found = find_in<Phase::concurrent>(tile, table, place.second, key, is_mine);
    if (!found.found) found = get_spilled<Phase::concurrent>(tile, table, place, key, is_mine);
    if (found.found) return found;
    const u32 after = count_moves();
    if (after == before) return found;
    before = after;
  }
}

template <Phase P, class Table, TileLike T, class IsMine>
LW_DEVICE Found<typename Table::Half> get(T tile, const Table& table, typename Table::Key key,
                                          IsMine is_mine) {
  const Place place = table.place(key);
  const auto at_home = find_in<P>(tile, table, place.home, table.stored(key), is_mine);
  if (at_home.found) return at_home;
  const u32* word = table.flags_word(place.home);
  const u32 flags = tile.elect([&] { return P == Phase::read ? *word : atomic::load<Order::fenced>(word); });
  if (!is_hinted(flags, place)) return at_home;
  const auto in_second = find_in<P>(tile, table, place.second, table.stored(key), is_mine);
  if (in_second.found) return in_second;
  if constexpr (P == Phase::read) {
    return get_spilled<P>(tile, table, place, table.stored(key), is_mine);
  } else {
    return find_among_moves(tile, table, place, table.stored(key), is_mine);
  }
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
