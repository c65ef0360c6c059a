// Applies a partitioned batch with no global atomics on slots. A block loads one region of the table into
// shared memory, inserts or erases its bin's keys there, and writes the region back whole. Keys that it can't
// settle are left over for the direct path.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>
#include <lanework/cuckoo/batch/counts.hpp>
#include <lanework/cuckoo/batch/partition.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct BuildRegions;
struct EraseInRegions;

// On an H100, these beat three blocks of 512.
inline constexpr u32 kRegionThreads = 256, kRegionBlocksPerSm = 5;
using RegionBlock = Block<kRegionThreads>;

template <class Slot>
struct RegionCopy {
  static constexpr u32 kChunks = kRegionBuckets * kBucketChunks, kFlagWords = kRegionBuckets / 4;
  Chunk<Slot> chunks[kChunks];
  // Nothing locks here, so the lock's flag marks the buckets that are known to be full.
  u32 flags[kFlagWords];
};

template <class Table>
struct Region {
  using Memory = SharedMemory;
  using Slot = typename Table::Slot;
  using Copy = RegionCopy<Slot>;
  const Table& table;
  Copy& copy;
  u32 first;

  LW_DEVICE bool has(u32 bucket) const { return bucket - first < kRegionBuckets; }
  LW_DEVICE Slot* slots(u32 bucket) const { return copy.chunks[bucket % kRegionBuckets * kBucketChunks].at; }
  LW_DEVICE u32* flags_word(u32 bucket) const { return copy.flags + bucket % kRegionBuckets / 4; }
  LW_DEVICE void note_full(u32 bucket) const {
    SharedMemory::set_bits(flags_word(bucket), kLockFlag << flags_shift(bucket));
  }
  LW_DEVICE void note_room(u32 bucket) const {
    SharedMemory::clear_bits(flags_word(bucket), kLockFlag << flags_shift(bucket));
  }
  LW_DEVICE bool may_have_room(u32 bucket) const {
    return has(bucket) && !(SharedMemory::load(flags_word(bucket)) >> flags_shift(bucket) & kLockFlag);
  }

  // `prepare(slot)` may change each slot on its way in.
  template <class Prepare>
  LW_DEVICE void load(RegionBlock block, bool is_empty, Prepare prepare) const {
    ItemRegisters<Chunk<Slot>, Copy::kChunks, kRegionThreads> chunks{};
    if (!is_empty)
      block.each_item<Copy::kChunks>(Copy::kChunks,
                                     [&](Item item) { chunks[item] = table.chunks(first)[item.index]; });
    block.each_item<Copy::kChunks>(Copy::kChunks, [&](Item item) {
      LW_UNROLL
      for (Slot& slot : chunks[item].at) prepare(slot);
      copy.chunks[item.index] = chunks[item];
    });
    block.each(Copy::kFlagWords, [&](u32 i) { copy.flags[i] = is_empty ? 0 : table.flags_word(first)[i]; });
  }

  LW_DEVICE void store(RegionBlock block) const {
    block.each_item<Copy::kChunks>(Copy::kChunks, [&](Item item) {
      Chunk<Slot> chunk = copy.chunks[item.index];
      if (Slot::kMarksVacancies && chunk.at[0].is_empty()) {
        const u32 bucket = item.index / kBucketChunks;
        const bool has_hints = *flags_word(bucket) >> flags_shift(bucket) & (kLockFlag - 1);
        chunk.at[0] = has_hints ? Slot::vacated() : Slot{};
      }
      table.chunks(first)[item.index] = chunk;
    });
    block.each(Copy::kFlagWords,
               [&](u32 i) { table.flags_word(first)[i] = copy.flags[i] & ~(kLockFlag * 0x01010101); });
  }
};

// Starts the bin's trips to memory, which would otherwise come one after another.
template <class Slot>
LW_DEVICE void prefetch_bin(RegionBlock block, Bins<Slot> bins, u32 bin) {
  constexpr u32 kPerLine = 128 / sizeof(Slot);
  block.each_item<kRegionThreads>(divide_up(bins.size(bin), kPerLine), [&](Item line) {
    atomic::prefetch(bins.begin(bin) + line.index * kPerLine);
  });
}

template <class Slot>
struct BuildStorage {
  // At load 0.95, an eighth of a region's 4,096 keys find their homes full. More rounds cost as much as they
  // save.
  static constexpr u32 kMostWaiting = 768, kRounds = 2;
  RegionCopy<Slot> region;
  u32 waiting[2][kMostWaiting];  // positions in the bin
  u32 listed[kRounds + 2];
  unsigned short vacated[kMostWaiting];
};

// Keys go home first, so that most lookups read one bucket. The rest try their second buckets, and then, for
// a few rounds, move another key aside. A move is a claim in one step and a clearing in the next, so claims
// never run beside clearings.
template <class Table>
class RegionBuilder {
  using Slot = typename Table::Slot;
  using Storage = BuildStorage<Slot>;
  using Claims = Claimer<Table, Region<Table>>;
  static constexpr u32 kNoSlot = 0xffff;

 public:
  LW_DEVICE RegionBuilder(const Table& table, Storage& shared, u32 region, const Slot* bin,
                          Rule<typename Table::Value> rule, const Leftovers<Table>& left)
      : table_(table),
        shared_(shared),
        region_{table, shared.region, region * kRegionBuckets},
        claimer_(region_),
        bin_(bin),
        rule_(rule),
        left_(left) {}

  LW_DEVICE void run(RegionBlock block, u32 count, bool is_empty, bool may_move) {
    if (!is_empty || !fill_empty_region(block, count)) {
      start(block, is_empty);
      block.each(count, [&](u32 position) { offer(position, 0); });
    }
    for (u32 list = 0; list <= Storage::kRounds; ++list) {
      const u32 waiting = lesser(shared_.listed[list], Storage::kMostWaiting);
      if (waiting == 0) break;
      if (list > 0 && may_move) {
        block.each(waiting, [&](u32 i) {
          shared_.vacated[i] =
              static_cast<unsigned short>(copy_one_aside(shared_.waiting[list % 2][i], list % 2 == 0));
        });
        block.each(waiting, [&](u32 i) { vacate(shared_.vacated[i]); });
      }
      block.each(waiting, [&](u32 i) { offer(shared_.waiting[list % 2][i], list + 1); });
    }
    region_.store(block);
    block.add_up(&table_.stripe()->added, added_);
  }

 private:
  // Where a claim stores only the key, empty slots hold the identity, so that nobody waits for the claimer's
  // value.
  LW_DEVICE bool reduces_into_claims() const { return !Claims::kClaimsWhole && rule_.reduces(); }

  LW_DEVICE Slot empty_slot() const { return Slot::of(0, reduces_into_claims() ? rule_.identity() : 0); }

  LW_DEVICE void start(RegionBlock block, bool is_empty) const {
    block.each_item<kRegionThreads>(Storage::kRounds + 2, [&](Item list) { shared_.listed[list.index] = 0; });
    region_.load(block, is_empty, [&](Slot& slot) {
      if (reduces_into_claims() && slot.is_empty()) slot = empty_slot();
    });
  }

  // An empty region needs no search: each key takes the next free slot of its home with an atomic add, and
  // duplicates are merged afterwards. Returns false if too many found no slot, as when keys repeat often.
  LW_DEVICE bool fill_empty_region(RegionBlock block, u32 count) {
    if (count > kRegionBuckets * Table::kSlots + Storage::kMostWaiting) return false;
    static_assert(kRegionBuckets <= Storage::kMostWaiting);
    u32* fill_counts = shared_.waiting[1];
    block.each_item<kRegionBuckets>(kRegionBuckets, [&](Item bucket) { fill_counts[bucket.index] = 0; });
    start(block, true);
    block.each(count, [&](u32 position) {
      const Slot element = bin_[position];
      const u32 home = table_.place_of(element).home;
      const u32 slot =
          region_.has(home) ? SharedMemory::fetch_add(fill_counts + home % kRegionBuckets, 1) : Table::kSlots;
      if (slot < Table::kSlots) {
        region_.slots(home)[slot] = element;
      } else if (const u32 at = SharedMemory::fetch_add(shared_.listed, 1); at < Storage::kMostWaiting) {
        shared_.waiting[0][at] = position;
      }
    });
    if (shared_.listed[0] > Storage::kMostWaiting) {
      block.sync();
      return false;
    }
    block.each(kRegionBuckets, [&](u32 bucket) {
      u32 keys = lesser(fill_counts[bucket], Table::kSlots);
      if (has_duplicates(bucket)) keys -= merge_duplicates(region_.slots(bucket));
      if (keys == Table::kSlots) region_.note_full(bucket);
      added_ += keys;
    });
    return true;
  }

  LW_DEVICE bool has_duplicates(u32 bucket) const {
    constexpr u32 kPerChunk = Chunk<Slot>::kSize;
    typename Table::Half keys[Table::kSlots];
    LW_UNROLL
    for (u32 turn = 0; turn < kBucketChunks; ++turn) {
      // Neighbouring threads start in different banks.
      const auto chunk = shared_.region.chunks[bucket * kBucketChunks + (turn ^ bucket / 2) % kBucketChunks];
      LW_UNROLL
      for (u32 i = 0; i < kPerChunk; ++i) keys[turn * kPerChunk + i] = chunk.at[i].key();
    }
    bool found = false;
    LW_UNROLL
    for (u32 i = 1; i < Table::kSlots; ++i) {
      bool repeats = false;
      LW_UNROLL
      for (u32 j = 0; j < i; ++j) repeats |= keys[j] == keys[i];
      found |= repeats && keys[i] != 0;
    }
    return found;
  }

  // Returns how many slots it emptied.
  LW_DEVICE u32 merge_duplicates(Slot* slots) const {
    using V = typename Table::Value;
    u32 emptied = 0;
    LW_NO_UNROLL
    for (u32 i = 1; i < Table::kSlots && !slots[i].is_empty(); ++i) {
      Slot* first = slots;
      while (first->key() != slots[i].key()) ++first;
      if (first == slots + i) continue;
      if (rule_.reduces())
        *first = Slot::of(first->key(),
                          rule_.combine(static_cast<V>(first->value()), static_cast<V>(slots[i].value())));
      slots[i] = empty_slot();
      ++emptied;
    }
    return emptied;
  }

  // Puts the element in the region, on the waiting list `list`, or with the leftovers.
  LW_DEVICE void offer(u32 position, u32 list) {
    const Slot element = bin_[position];
    const Place place = table_.place_of(element);
    if (region_.has(place.home) && !claimer_.may_be_outside(place)) {
      const auto claim = claimer_.find_or_claim(place, element, AnyValue{}, list > 0);
      if (claim.slot) return apply(claim, element);
      const u32 at = list <= Storage::kRounds ? SharedMemory::fetch_add(shared_.listed + list, 1)
                                              : Storage::kMostWaiting;
      if (at < Storage::kMostWaiting) {
        shared_.waiting[list % 2][at] = position;
        return;
      }
    }
    left_.add(element);
  }

  LW_DEVICE void apply(typename Claims::Claim claim, Slot element) {
    added_ += claim.is_new;
    if (!Table::kHasValues || (claim.is_new && Claims::kClaimsWhole)) return;
    if (rule_.reduces()) {
      rule_.template reduce_into<SharedMemory>(Table::value_of(claim.slot),
                                               static_cast<typename Table::Value>(element.value()));
    } else if (claim.is_new || rule_.replaces()) {
      Claims::store_value(claim.slot, element);
    }
  }

  // A bit for each key of a full bucket whose other bucket may have room.
  LW_DEVICE u32 movable_in(u32 bucket, u32 start) const {
    u32 movable = 0;
    LW_UNROLL
    for (u32 i = 0; i < Table::kSlots; ++i) {
      const Slot resident = region_.slots(bucket)[(start + i) % Table::kSlots];
      movable |= u32{region_.may_have_room(table_.place_of(resident).other_than(bucket))} << i;
    }
    return movable;
  }

  // Copies a key from one of the element's buckets to that key's other one. Returns the slot that it came
  // from.
  LW_DEVICE u32 copy_one_aside(u32 position, bool from_second) const {
    const Place place = table_.place_of(bin_[position]);
    const u32 bucket = from_second && region_.has(place.second) ? place.second : place.home;
    // Each starts at a slot of its own, so that those that share a bucket pick different keys.
    for (u32 movable = movable_in(bucket, position); movable != 0; movable &= movable - 1) {
      const u32 index = (position + lowest_bit(movable)) % Table::kSlots;
      const Slot resident = region_.slots(bucket)[index];
      const Place its = table_.place_of(resident);
      const auto claim = claimer_.find_or_claim_in(its.other_than(bucket), its, resident, AnyValue{});
      if (!claim.is_new) continue;
      Claims::fill(claim.slot, resident);
      return bucket % kRegionBuckets * Table::kSlots + index;
    }
    return kNoSlot;
  }

  LW_DEVICE void vacate(u32 slot) const {
    if (slot == kNoSlot) return;
    region_.slots(slot / Table::kSlots)[slot % Table::kSlots] = empty_slot();
    region_.note_room(slot / Table::kSlots);
  }

  const Table& table_;
  Storage& shared_;
  const Region<Table> region_;
  const Claims claimer_;
  const Slot* bin_;
  const Rule<typename Table::Value> rule_;
  const Leftovers<Table>& left_;
  u32 added_ = 0;
};

template <class Table>
void build_regions(Queue queue, Table table, Bins<typename Table::Slot> bins,
                   Rule<typename Table::Value> rule, bool is_empty, bool may_spill, Leftovers<Table> left) {
  using Storage = BuildStorage<typename Table::Slot>;
  for_each_block<Storage, kRegionThreads, kRegionBlocksPerSm, BuildRegions>(
      queue, bins.count, [=] LW_LAMBDA(RegionBlock block, Storage & shared, u64 number) {
        const u32 region = bins.first + static_cast<u32>(number);
        if (bins.size(region) == 0) return;
        prefetch_bin(block, bins, region);
        RegionBuilder<Table>(table, shared, region, bins.begin(region), rule, left)
            .run(block, bins.size(region), is_empty, may_move_keys(table, may_spill));
      });
}

template <class Table>
void erase_in_regions(Queue queue, Table table, Bins<typename Table::Keys::Slot> bins,
                      Leftovers<typename Table::Keys> left) {
  using Slot = typename Table::Slot;
  using Copy = RegionCopy<Slot>;
  for_each_block<Copy, kRegionThreads, kRegionBlocksPerSm, EraseInRegions>(
      queue, bins.count, [=] LW_LAMBDA(RegionBlock block, Copy & copy, u64 number) {
        const u32 bin = bins.first + static_cast<u32>(number);
        if (bins.size(bin) == 0) return;
        prefetch_bin(block, bins, bin);
        const Region<Table> region{table, copy, bin * kRegionBuckets};
        const Claimer<Table, Region<Table>> claimer(region);
        u32 removed = 0;
        region.load(block, false, [](Slot&) {});
        block.each(bins.size(bin), [&](u32 position) {
          const auto element = bins.at(bin, position);
          const Place place = table.place(element.key());
          if (!region.has(place.home)) return left.add(element);
          if (Slot* slot = claimer.find(place, element.key(), AnyValue{})) {
            removed += claimer.erase(slot);
          } else if (claimer.may_be_outside(place)) {
            left.add(element);
          }
        });
        region.store(block);
        block.add_up(&table.stripe()->removed, removed);
      });
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
