// Sums a table's striped counters between the steps of a batch, and publishes them to the host.
#pragma once

#include <lanework/core/status.hpp>
#include <lanework/cuckoo/batch/input.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct PublishTable;

struct Counts {
  u64 added, removed;

  LW_DEVICE u64 len() const { return added - removed; }
};

// A tile's lanes share the loads, which are on the critical path of a small batch.
template <class Table, TileLike T>
LW_DEVICE Counts counts_of(T tile, const Table& table) {
  const auto shares = tile.map([&](Lane lane) {
    Counts share{};
    LW_UNROLL
    for (u32 i = 0; i < LW_CUCKOO_COUNT_STRIPES; i += T::kSize) {
      share.added += table.state()->stripes[i + lane.rank].added;
      share.removed += table.state()->stripes[i + lane.rank].removed;
    }
    return share;
  });
  Counts counts{};
  LW_UNROLL
  for (u32 rank = 0; rank < T::kSize; ++rank) {
    const Counts share = tile.shuffle(rank, [&](Lane lane) { return shares[lane]; });
    counts = {counts.added + share.added, counts.removed + share.removed};
  }
  return counts;
}

template <class Table>
LW_DEVICE Counts publish_counts(Tile tile, const Table& table, const lw_status& status) {
  const u64 spills = table.state()->spills;
  const Counts counts = counts_of(tile, table);
  tile.elect([&] { publish(status, {counts.len(), spills}); });
  return counts;
}

template <class Table>
void publish_table(Queue queue, const void* parts, u64 capacity, lw_cuckoo_root* root, lw_status status) {
  const Table table = table_at<Table>(parts);
  for_each_tile<PublishTable>(queue, 1, [=] LW_LAMBDA(Tile tile, u64) {
    tile.elect([&] {
      root->capacity = capacity;
      *table_after<Table>(root) = table;
    });
    publish_counts(tile, table, status);
  });
}

// Once a key has found no room, no key moves for the rest of the batch. Its buckets then stay full, so none
// of its later elements is applied either.
template <class Table>
LW_DEVICE bool may_move_keys(const Table& table, bool may_spill) {
  return may_spill || table.state()->unplaced == 0;
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
