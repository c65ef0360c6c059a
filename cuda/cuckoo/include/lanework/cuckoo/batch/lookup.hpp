// Batches of lookups, in the read phase.
#pragma once

#include <lanework/cuckoo/batch/input.hpp>
#include <lanework/tile/detail/regroup.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct LookUpKeys;

// Each lane names a bucket, or `kNoBucket`, and the tile reads all four at once. `first` is the position of
// lane 0's key.
template <Load L, class Table, class Equality>
LW_DEVICE void find_for_lanes(LockstepTile tile, const Table& table, const Equality& equality, u64 first,
                              const Lanes<u32>& buckets, const Lanes<typename Table::Key>& keys,
                              Lanes<Found<typename Table::Half>>& answers) {
  Bucket<Table, LockstepTile> images[kTileLanes];
  LW_UNROLL
  for (u32 i = 0; i < kTileLanes; ++i) {
    const u32 bucket = tile.shuffle(i, [&](Lane lane) { return buckets[lane]; });
    images[i] = Bucket<Table, LockstepTile>::template load<L>(tile, table, bucket, bucket != kNoBucket);
  }
  LW_UNROLL
  for (u32 i = 0; i < kTileLanes; ++i) {
    const auto key = tile.shuffle(i, [&](Lane lane) { return table.stored(keys[lane]); });
    const auto found = images[i].find(tile, key, equality.of(first + i));
    tile.update([&](Lane lane) {
      if (lane.rank == i && found.found) answers[lane] = found;
    });
  }
}

template <class Table>
using Lookups = detail::Lookups<typename Table::Key, typename Table::Value>;

// Follows the probe sequences on which the lanes' keys may have spilled.
template <Load L, class Table, class Equality>
LW_DEVICE void find_spilled_for_lanes(LockstepTile tile, const Table& table, const Equality& equality,
                                      u64 first, const Lanes<u32>& reaches,
                                      const Lanes<typename Table::Key>& keys,
                                      Lanes<Found<typename Table::Half>>& answers) {
  LW_NO_UNROLL
  for (u32 step = 0; tile.any_in_step(tile.ballot([&](Lane lane) { return step < reaches[lane]; })); ++step) {
    const auto buckets = tile.map([&](Lane lane) {
      return step < reaches[lane] && !answers[lane].found ? table.spill_bucket(keys[lane], step) : kNoBucket;
    });
    find_for_lanes<L>(tile, table, equality, first, buckets, keys, answers);
  }
}

template <Load L, class Table, class Equality>
void answer_lookups(Queue queue, TableSource<Table> source, Equality equality, Lookups<Table> batch) {
  for_each_tile_in_lockstep<LookUpKeys, sizeof(typename Table::Half) == 4 ? 12 : 10>(
      queue, divide_up(batch.count, kTileLanes), [=] LW_LAMBDA(LockstepTile tile, u64 i) {
        const u64 first = i * kTileLanes;
        const auto is_asked = [&](Lane lane) { return first + lane.rank < batch.count; };
        const auto keys =
            tile.map([&](Lane lane) { return is_asked(lane) ? batch.keys[first + lane.rank] : 0; });
        const Table table = source.table();
        const auto places = tile.map([&](Lane lane) { return table.place(keys[lane]); });
#if !LW_CUDA
        // A core has no other warps to hide its waits behind.
        constexpr u64 kAhead = 32;
        for (u64 later = first + kAhead; later < lesser(first + kAhead + kTileLanes, batch.count); ++later) {
          const u32 home = table.place(batch.keys[later]).home;
          atomic::prefetch(table.slots(home));
          atomic::prefetch(table.flags_word(home));
        }
#endif
        Lanes<Found<typename Table::Half>> answers{};
        auto buckets = tile.map([&](Lane lane) { return is_asked(lane) ? places[lane].home : kNoBucket; });
        find_for_lanes<L>(tile, table, equality, first, buckets, keys, answers);
        buckets = tile.map([&](Lane lane) {
          const Place place = places[lane];
          const bool goes_on =
              is_asked(lane) && !answers[lane].found && is_hinted(*table.flags_word(place.home), place);
          return goes_on ? place.second : kNoBucket;
        });
        if (tile.any_in_step(tile.ballot([&](Lane lane) { return buckets[lane] != kNoBucket; }))) {
          find_for_lanes<L>(tile, table, equality, first, buckets, keys, answers);
          const auto reaches = tile.map([&](Lane lane) {
            return buckets[lane] == kNoBucket || answers[lane].found ? 0 : table.reach(buckets[lane]);
          });
          find_spilled_for_lanes<L>(tile, table, equality, first, reaches, keys, answers);
        }
        write_bits(tile, batch.validity, batch.count, i, [&](Lane lane) { return answers[lane].found; });
        tile.update([&](Lane lane) {
          if (batch.values && is_asked(lane))
            batch.values[first + lane.rank] = static_cast<typename Table::Value>(answers[lane].value);
        });
      });
}

template <class Table>
bool answer_regrouped(Queue queue, Table table, OwnKeys equality, Lookups<Table> all) {
  const u64 buckets = table.raw.bucket_count;
  if (all.count < 3 * buckets || !detail::is_beyond_cache(buckets * LW_CUCKOO_BUCKET_BYTES)) return false;
  return detail::answer_regrouped(
      queue, all,
      [=] LW_LAMBDA(typename Table::Key key) { return table.part_of(key, detail::kPartitionsLog2); },
      [&](Lookups<Table> grouped) {
        answer_lookups<Load::settled>(queue, TableSource<Table>(table), equality, grouped);
      });
}

template <class Table, class Equality>
void look_up(Queue queue, TableSource<Table> source, const Slicer<Table, Equality>& slicer,
             typename Table::Value* values, u8* found) {
  // Streaming leaves L2 to the hints: an H100 does 24 G misses/s with it, and 18.6 without.
  slicer.for_each([&](const Batch<Table, Equality>& slice, u64 first) {
    answer_lookups<Load::streamed>(
        queue, source, slice.equality,
        {slice.keys, values ? values + first : nullptr, found + first / 8, slice.count});
  });
}

template <class Table, class Equality>
void get_batch(Queue queue, const lw_cuckoo_target* target, const lw_cuckoo_batch* raw, void* values_out,
               u8* found) {
  auto* values = static_cast<typename Table::Value*>(values_out);
  // A CPU gains nothing, external keys are found by their positions, and a graph's table may change its size.
  if constexpr (LW_CUDA && kSame<Equality, OwnKeys>) {
    const Lookups<Table> all{static_cast<const typename Table::Key*>(raw->keys), values, found, raw->count};
    if (!target->root && answer_regrouped(queue, table_at<Table>(target->table), OwnKeys{}, all)) return;
  }
  look_up(queue, TableSource<Table>(*target), Slicer<Table, Equality>(queue, *raw), values, found);
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
