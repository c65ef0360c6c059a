// A stable partition of a batch by shard: one pass of a radix sort.
//
// A warp, or a CPU thread, takes a span of rows. A first pass counts each span's rows for each shard. A scan
// of those counts, shard by shard, says where the span's rows go, and a second pass numbers them from there.
#pragma once

#include <lanework/shards/abi.h>

#include <lanework/core/algorithms.hpp>
#include <lanework/core/peers.hpp>
#include <lanework/hash/xxhash.hpp>

namespace lanework::inline LW_BACKEND::shards {

struct CountSpans;
struct PlaceRows;

inline constexpr u32 kSpanRows = 2048;

// A counter for each of `bins`, which one span has to itself.
class Histogram {
 public:
#if LW_CUDA
  static constexpr u32 kLanes = 32;
  LW_DEVICE static u32 lane() { return lane_in_warp(); }
#else
  static constexpr u32 kLanes = 1;
  static u32 lane() { return 0; }
#endif

  LW_DEVICE Histogram(u32* counters, u32 bins) : counters_(counters) {
    for (u32 bin = lane(); bin < bins; bin += kLanes) counters_[bin] = 0;
    sync();
  }

  LW_DEVICE u32 operator[](u32 bin) const { return counters_[bin]; }

  // Counts a row, and gives the number of earlier ones in its bin. All lanes make the call, in the rows'
  // order.
  LW_DEVICE u32 add(u32 bin) const {
#if LW_CUDA
    const u32 peers = __match_any_sync(~0u, bin);
    const u32 before = counters_[bin];
    sync();
    if (lane() == lowest_bit(peers)) counters_[bin] = before + count_bits(peers);
    sync();
    return before + count_bits(peers & ((1u << lane()) - 1));
#else
    return counters_[bin]++;
#endif
  }

 private:
  LW_DEVICE static void sync() {
#if LW_CUDA
    __syncwarp();
#endif
  }

  u32* counters_;
};

// Calls `body(Histogram, span)` in all of each span's lanes.
template <class Name, class Body>
void for_each_span(Queue queue, u64 spans, u32 bins, Body body) {
  constexpr u32 kMostBins = LW_MOST_SHARDS + 1;
#if LW_CUDA
  constexpr u32 kWarps = 4;
  queue.launch<32 * kWarps, 8, Name>(spans * 32, [=] LW_LAMBDA(u64 thread) {
    __shared__ u32 counters[kWarps][kMostBins];
    if (thread / 32 < spans) body(Histogram(counters[thread / 32 % kWarps], bins), thread / 32);
  });
#else
  const auto run = [&](u64 span) {
    u32 counters[kMostBins];
    body(Histogram(counters, bins), span);
  };
  queue.for_each(spans, run, 8);
#endif
}

template <class Key, bool IsHashed>
struct Partition {
  lw_partition raw;

  // Bins are the shards in the order of the output.
  LW_DEVICE u32 bin_of_shard(u32 shard) const {
    return shard == raw.last ? raw.shards - 1 : shard - (shard > raw.last);
  }

  // The tables hash with another function, so a shard's keys still spread over all of its buckets.
  LW_DEVICE u32 bin_of(Key key) const {
    if constexpr (IsHashed) return bin_of_shard(static_cast<u32>(u64{XxHash32(0)(key)} * raw.shards >> 32));
    return bin_of_shard(lesser(static_cast<u32>(key), raw.shards - 1));
  }

  // Calls `visit(row, key, bin, earlier rows of that bin)`. Lanes past the end count in a bin of their own.
  template <class Visit>
  LW_DEVICE void walk(const Histogram& histogram, u64 span, Visit visit) const {
    constexpr u32 kInFlight = 8;
    const u64 end = lesser(raw.count, (span + 1) * kSpanRows);
    for (u64 first = span * kSpanRows; first < end; first += kInFlight * Histogram::kLanes) {
      const auto row_of = [&](u32 turn) { return first + turn * Histogram::kLanes + Histogram::lane(); };
      Key keys[kInFlight];
      LW_UNROLL
      for (u32 turn = 0; turn < kInFlight; ++turn)
        keys[turn] = row_of(turn) < end ? at_address<const Key>(raw.keys)[row_of(turn)] : 0;
      LW_UNROLL
      for (u32 turn = 0; turn < kInFlight; ++turn) {
        const u32 bin = row_of(turn) < end ? bin_of(keys[turn]) : raw.shards, earlier = histogram.add(bin);
        if (row_of(turn) < end) visit(row_of(turn), keys[turn], bin, earlier);
      }
    }
  }
};

template <class Key, bool IsHashed>
void partition_by(Queue queue, lw_partition raw) {
  const Partition<Key, IsHashed> batch{raw};
  const u64 spans = greater<u64>(divide_up(raw.count, kSpanRows), 1), cells = spans * raw.shards;
  u64* starts = queue.scratch<u64>(cells + 1);
  for_each_span<CountSpans>(queue, spans, raw.shards + 1, [=] LW_LAMBDA(Histogram histogram, u64 span) {
    batch.walk(histogram, span, [](u64, Key, u32, u32) {});
    for (u32 bin = Histogram::lane(); bin < raw.shards; bin += Histogram::kLanes)
      starts[bin * spans + span] = histogram[bin];
    if (span == 0 && Histogram::lane() == 0) starts[cells] = 0;
  });
  exclusive_sum(queue, starts, cells);
  for_each_span<PlaceRows>(queue, spans, raw.shards + 1, [=] LW_LAMBDA(Histogram histogram, u64 span) {
    batch.walk(histogram, span, [&](u64 row, Key key, u32 bin, u32 earlier) {
      // Only keys that change between the passes could reach the bound.
      const u64 place = lesser(starts[bin * spans + span] + earlier, raw.count - 1);
      at_address<u64>(raw.places)[row] = place;
      if (raw.grouped != 0) at_address<Key>(raw.grouped)[place] = key;
    });
    for (u32 shard = Histogram::lane(); span == 0 && shard < raw.shards; shard += Histogram::kLanes) {
      const u64* own = starts + batch.bin_of_shard(shard) * spans;
      at_address<u64>(raw.counts)[shard] = own[spans] - own[0];
    }
  });
}

inline void partition(Queue queue, const lw_partition* raw) {
  if (raw->key_bytes == 0) return partition_by<u32, false>(queue, *raw);
  raw->key_bytes == 4 ? partition_by<u32, true>(queue, *raw) : partition_by<u64, true>(queue, *raw);
}

}  // namespace lanework::inline LW_BACKEND::shards
