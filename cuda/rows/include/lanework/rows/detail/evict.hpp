// Approximate LRU eviction, by sampling.
//
// A run of the index's buckets is a random sample of the keys. So the oldest tenth or so of a run are among
// the oldest of all, and a write's cost follows its batch. The runs go round the index, as a clock's hand
// does. A histogram of the run's ages gives the age to cut at, and a scan numbers the keys past it.
#pragma once

#include <lanework/rows/detail/table.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::rows {

// Bins are logarithmic, eight for each doubling of the age, and the oldest comes first.
struct AgeHistogram {
  static constexpr u32 kBins = 256;
  u32 counts[kBins];

  // `kBins` if it is empty, or the running call has used it.
  static LW_DEVICE u32 bin_of(Index::Slot slot, u32 now) {
    const u32 age = now - stamp_in(slot.value());
    if (slot.is_empty() || age == 0) return kBins;
    return kBins - 1 - (8 * highest_bit(age) + static_cast<u32>((u64{age} << 3 >> highest_bit(age)) % 8));
  }
};

struct EvictionScratch {
  AgeHistogram ages;
  // All keys in the bins before this one go, and as many of its own as are still wanted.
  u32 last_bin, older;
  ScanScratch scan;
};

class Evictor {
 public:
  LW_DEVICE Evictor(const Table& table, const Index& index, EvictionScratch* scratch)
      : table_(table),
        index_(index),
        scratch_(scratch),
        buckets_(index.raw.bucket_count + 1),
        hand_(table.own().hand),
        now_(table.now()) {}

  // Takes up to `wanted` keys out of the index, and calls `on_evicted(rank, key, place)`. It returns how
  // many, which is fewer only if the running call has used all others.
  template <class OnEvicted>
  LW_DEVICE u32 run(Grid grid, u32 wanted, OnEvicted on_evicted) const {
    // A full table has 2.5 keys in a bucket.
    constexpr u64 kBucketsForEach = 4, kLeastBuckets = 64, kLeastChoice = 4;
    u64 run = lesser(greater(kBucketsForEach * wanted, kLeastBuckets), buckets_), candidates;
    while ((candidates = choose_age(grid, run, wanted)) < kLeastChoice * wanted && run < buckets_)
      run = lesser(4 * run, buckets_);
    const u32 evicted = static_cast<u32>(lesser<u64>(candidates, wanted));
    const u32 last_bin = candidates < wanted ? AgeHistogram::kBins : scratch_->last_bin,
              older = candidates < wanted ? evicted : scratch_->older;

    // The low half of a weight counts older keys, and the high half those of the last bin.
    const auto weight_of = [&](Index::Slot slot) -> u64 {
      const u32 bin = AgeHistogram::bin_of(slot, now_);
      return bin < last_bin ? 1 : bin == last_bin && bin < AgeHistogram::kBins ? u64{1} << 32 : 0;
    };
    const auto weigh = [&](u64 i) {
      u64 weight = 0;
      LW_UNROLL
      for (u32 slot = 0; slot < Index::kSlots; ++slot) weight += weight_of(index_.slots(bucket_at(i))[slot]);
      return weight;
    };
    grid.scan(&scratch_->scan, run, weigh, [&](u64 i, u64 before, u64 weight) {
      if (weight == 0) return;
      LW_NO_UNROLL
      for (Index::Slot *slot = index_.slots(bucket_at(i)), *end = slot + Index::kSlots; slot < end; ++slot) {
        const u64 own = weight_of(*slot), rank = own == 1 ? static_cast<u32>(before) : older + (before >> 32);
        before += own;
        if (own == 0 || rank >= evicted) continue;
        on_evicted(static_cast<u32>(rank), key_in(index_, bucket_at(i), *slot), place_in(slot->value()));
        *slot = Index::Slot::vacated();
      }
    });
    grid.once([&] {
      table_.own().hand = (hand_ + run) % buckets_;
      index_.stripe()->removed += evicted;
    });
    return evicted;
  }

 private:
  LW_DEVICE u32 bucket_at(u64 i) const {
    return static_cast<u32>(hand_ + i < buckets_ ? hand_ + i : hand_ + i - buckets_);
  }

  // Sets the cut in `scratch_`, if the run has that many keys to choose from, and returns how many it has.
  LW_DEVICE u64 choose_age(Grid grid, u64 run, u32 wanted) const {
    constexpr u32 kChunk = 1024, kSlots = Index::kSlots;
    grid.each(AgeHistogram::kBins, [&](u64 bin) { scratch_->ages.counts[bin] = 0; });
    grid.sync();
    grid.each_block<AgeHistogram>(
        divide_up(run, kChunk), [&](Block<kGridBlockThreads> block, AgeHistogram& own, u64 chunk) {
          const u32 slots = static_cast<u32>(lesser<u64>(run - chunk * kChunk, kChunk)) * kSlots;
          ItemRegisters<u32, kChunk * kSlots, kGridBlockThreads> bins;
          block.each_item<kChunk * kSlots>(slots, [&](Item item) {
            const u32 bucket = bucket_at(chunk * kChunk + item.index / kSlots);
            bins[item] = AgeHistogram::bin_of(index_.slots(bucket)[item.index % kSlots], now_);
          });
          block.each(AgeHistogram::kBins, [&](u32 bin) { own.counts[bin] = 0; });
          block.each_item<kChunk * kSlots>(slots, [&](Item item) {
            if (bins[item] < AgeHistogram::kBins) SharedMemory::fetch_add(own.counts + bins[item], 1);
          });
          block.sync();
          block.each(AgeHistogram::kBins, [&](u32 bin) {
            if (own.counts[bin] != 0)
              atomic::add<Order::relaxed>(scratch_->ages.counts + bin, own.counts[bin]);
          });
        });
    grid.sync();
    return grid.scan(
        &scratch_->scan, AgeHistogram::kBins, [&](u64 bin) { return u64{scratch_->ages.counts[bin]}; },
        [&](u64 bin, u64 before, u64 count) {
          if (before < wanted && wanted <= before + count)
            scratch_->last_bin = static_cast<u32>(bin), scratch_->older = static_cast<u32>(before);
        });
  }

  const Table& table_;
  const Index& index_;
  EvictionScratch* scratch_;
  const u64 buckets_, hand_;
  const u32 now_;
};

}  // namespace lanework::inline LW_BACKEND::rows
