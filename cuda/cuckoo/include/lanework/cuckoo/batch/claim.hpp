// Finding, claiming and erasing slots with one thread and no locks, for the exclusive phase. It works on the
// whole table in device memory, or on one region in shared memory.
//
// Claims may run together, but not beside moves or erases. Buckets then only fill, and threads that bring the
// same key try the same slots in the same order, so one claims and the others find. A stale read shows a full
// slot as empty, which the swap corrects.
#pragma once

#include <lanework/cuckoo/detail/bucket.hpp>
#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <class Table>
struct WholeTable {
  using Memory = GlobalMemory;
  const Table& table;

  LW_DEVICE bool has(u32) const { return true; }
  LW_DEVICE typename Table::Slot* slots(u32 bucket) const { return table.slots(bucket); }
  LW_DEVICE u32* flags_word(u32 bucket) const { return table.flags_word(bucket); }
  LW_DEVICE void note_full(u32) const {}
};

// `Extent` is `WholeTable` or `Region`.
template <class Table, class Extent>
class Claimer {
  using Slot = typename Table::Slot;
  using Half = typename Table::Half;
  using Memory = typename Extent::Memory;
  static constexpr bool kIsWhole = kSame<Memory, GlobalMemory>;

 public:
  // Whether a claim stores the value too. Otherwise the claimer must.
  static constexpr bool kClaimsWhole = sizeof(Slot) <= 8;

  struct Claim {
    Slot* slot;  // null if the key is absent and found no room
    bool is_new;
  };

  LW_DEVICE explicit Claimer(Extent extent) : extent_(extent) {}

  // If the key's hint is set, the extent must have every bucket that it can be in.
  template <class IsMine>
  LW_DEVICE Claim find_or_claim(Place place, Slot entry, IsMine is_mine, bool may_overflow = true) const {
    // Where the hint is always needed, its trip to memory starts beside the bucket's. A small table's
    // hints are cached, and prefetches of so few lines would queue up.
    if (kIsWhole && !Slot::kMarksVacancies && extent_.table.raw.bucket_count >= 1 << 19)
      atomic::prefetch(extent_.flags_word(place.home));
    const Search home = search(place.home, entry.key(), is_mine);
    if (home.match) return {home.match, false};
    if (!home.rules_out_hints) {
      // Otherwise the claim in the second bucket looks there.
      const bool may_stop_at_home = home.empties != 0 || !may_overflow;
      Slot* match =
          may_stop_at_home && is_hinted(place) ? search(place.second, entry.key(), is_mine).match : nullptr;
      if (!match) match = find_spilled(place, entry.key(), is_mine);
      if (match) return {match, false};
    }
    const Claim at_home = claim(place.home, home.empties, entry, is_mine);
    return at_home.slot || !may_overflow || !extent_.has(place.second)
               ? at_home
               : find_or_claim_in(place.second, place, entry, is_mine);
  }

  // For a key that `find_or_claim` found no room for. It fails only if the table has no free slot.
  template <class IsMine>
  LW_DEVICE Claim spill(Place place, Slot entry, IsMine is_mine) const {
    const Table& table = extent_.table;
    LW_NO_UNROLL
    for (u32 step = 0; step < table.raw.bucket_count; ++step) {
      const Claim claimed = find_or_claim_in(table.spill_bucket(entry.key(), step), place, entry, is_mine);
      if (claimed.is_new) {
        atomic::fetch_max<Order::relaxed>(table.reach_word(place.second), step + 1);
        atomic::add<Order::relaxed>(&table.state()->spills, 1);
      }
      if (claimed.slot) return claimed;
    }
    return {};
  }

  // In one bucket.
  template <class IsMine>
  LW_DEVICE Claim find_or_claim_in(u32 bucket, Place place, Slot entry, IsMine is_mine) const {
    const Search seen = search(bucket, entry.key(), is_mine);
    if (seen.match) return {seen.match, false};
    const Claim claimed = claim(bucket, seen.empties, entry, is_mine);
    if (claimed.is_new && bucket != place.home) set_hint(place);
    return claimed;
  }

  // Whether a bucket has neither the key nor room for it, which no claim can change.
  LW_DEVICE bool shuts_out(u32 bucket, Half key) const {
    const Search seen = search(bucket, key, AnyValue{});
    return !seen.match && seen.empties == 0;
  }

  // As far as the extent goes.
  template <class IsMine>
  LW_DEVICE Slot* find(Place place, Half key, IsMine is_mine) const {
    Slot* match = search(place.home, key, is_mine).match;
    if (match || !is_hinted(place) || !extent_.has(place.second)) return match;
    match = search(place.second, key, is_mine).match;
    return match ? match : find_spilled(place, key, is_mine);
  }

  // Whether the key can be in a bucket that the extent lacks.
  LW_DEVICE bool may_be_outside(Place place) const {
    return is_hinted(place) && (!extent_.has(place.second) || extent_.table.reach(place.second) != 0);
  }

  // Returns false if another thread was first.
  LW_DEVICE bool erase(Slot* slot) const {
    const Lead seen = Memory::load(lead(slot));
    if (seen == 0 || Memory::compare_and_swap(lead(slot), seen, 0) != seen) return false;
    if (kIsWhole && Slot::kMarksVacancies) store_value(slot, Slot::vacated());
    return true;
  }

  // Empties a slot that holds `pair`, beside claims.
  LW_DEVICE void vacate(Slot* slot, Slot pair) const {
    if (Slot::kMarksVacancies && pair.value() == 0) {
      store_value(slot, Slot::vacated());
      // The mark must not land on the value of the slot's next claim.
      atomic::fence_release();
    }
    Memory::store(lead(slot), 0);
  }

  static LW_DEVICE void store_value(Slot* slot, Slot pair) {
    if (Table::kHasValues) Memory::store(slot->halves + Table::kHasValues, pair.value());
  }

  // Completes a claim that added its key.
  static LW_DEVICE void fill(Slot* slot, Slot pair) {
    if (!kClaimsWhole) store_value(slot, pair);
  }

  // These two aren't atomic for a slot of 16 bytes.
  static LW_DEVICE Slot load_fresh(Slot* slot) {
    const Lead seen = atomic::load<Order::relaxed>(lead(slot));
    if constexpr (kClaimsWhole) {
      return bit_cast<Slot>(seen);
    } else {
      return Slot::of(seen, atomic::load<Order::relaxed>(slot->halves + 1));
    }
  }

  static LW_DEVICE void overwrite(Slot* slot, Slot pair) {
    Memory::store(lead(slot), lead_of(pair));
    fill(slot, pair);
  }

  LW_DEVICE bool is_hinted(Place place) const {
    return cuckoo::is_hinted(Memory::load(extent_.flags_word(place.home)), place);
  }

  LW_DEVICE void set_hint(Place place) const {
    // The load also brings the word to L2. Atomics that miss there took a quarter of a large table's inserts.
    if (kIsWhole && is_hinted(place)) return;
    Memory::set_bits(extent_.flags_word(place.home), place.hint << flags_shift(place.home));
  }

 private:
  // The first 8 bytes of a slot, or all 4. They hold the key, and are all zeroes in an empty slot.
  using Lead = BitsOf<char[sizeof(Slot) == 4 ? 4 : 8]>;

  struct Search {
    Slot* match;
    u32 empties;
    bool rules_out_hints;
  };

  static LW_DEVICE Lead* lead(Slot* slot) { return reinterpret_cast<Lead*>(slot); }

  static LW_DEVICE Lead lead_of(Slot pair) {
    return kClaimsWhole ? static_cast<Lead>(u64{pair.value()} << 32 | pair.key()) : pair.key();
  }

  // Only an index cares about values, and its slots are 8 bytes.
  template <class IsMine>
  static LW_DEVICE bool matches(Lead seen, Half key, IsMine is_mine) {
    return static_cast<Half>(seen) == key && is_mine(u64{seen} >> 32);
  }

  template <class IsMine>
  LW_DEVICE Search search(u32 bucket, Half key, IsMine is_mine) const {
    constexpr u32 kPerChunk = Chunk<Slot>::kSize;
    Slot* slots = extent_.slots(bucket);
    u32 bits = 0;
    bool rules_out_hints = false;
    LW_UNROLL
    for (u32 turn = 0; turn < kBucketChunks; ++turn) {
#if LW_CUDA
      // Neighbouring threads start at different chunks, and so in different banks of shared memory.
      const u32 chunk = kSame<Memory, SharedMemory> ? (turn ^ threadIdx.x) % kBucketChunks : turn;
#else
      const u32 chunk = turn;
#endif
      const Chunk<Slot> seen = Memory::load_chunk(reinterpret_cast<const Chunk<Slot>*>(slots) + chunk);
      u32 own = 0;
      LW_UNROLL
      for (u32 i = 0; i < kPerChunk; ++i)
        own |= (seen.at[i].is_empty() ? 1 << 16 : seen.at[i].key() == key) << i;
      bits |= own << chunk * kPerChunk;
      // A region's copy doesn't keep the marks.
      rules_out_hints |= kIsWhole && seen.at[0].rules_out_hints();
    }
    for (u32 left = bits & 0xffff; left != 0; left &= left - 1) {
      Slot* slot = slots + lowest_bit(left);
      if (kSame<IsMine, AnyValue> || matches(Memory::load(lead(slot)), key, is_mine))
        return {slot, bits >> 16, false};
    }
    return {nullptr, bits >> 16, rules_out_hints};
  }

  template <class IsMine>
  LW_DEVICE Slot* find_spilled(Place place, Half key, IsMine is_mine) const {
    if (!kIsWhole) return nullptr;
    const u32 reach = extent_.table.reach(place.second);
    if (reach == 0 || !is_hinted(place)) return nullptr;
    Slot* match = nullptr;
    LW_NO_UNROLL
    for (u32 step = 0; step < reach && !match; ++step)
      match = search(extent_.table.spill_bucket(key, step), key, is_mine).match;
    return match;
  }

  template <class IsMine>
  LW_DEVICE Claim claim(u32 bucket, u32 empties, Slot entry, IsMine is_mine) const {
    Claim claimed{};
    // As a loop on an atomic, this would split the warp.
    LW_UNROLL
    for (u32 turn = 0; turn < Table::kSlots; ++turn) {
      if (empties == 0 || claimed.slot != nullptr) break;
      Slot* slot = extent_.slots(bucket) + lowest_bit(empties);
      empties &= empties - 1;
      const Lead seen = Memory::compare_and_swap(lead(slot), 0, lead_of(entry));
      if (seen == 0 || matches(seen, entry.key(), is_mine)) claimed = {slot, seen == 0};
    }
    if (empties == 0) extent_.note_full(bucket);
    return claimed;
  }

  Extent extent_;
};

template <class Table>
LW_DEVICE Claimer<Table, WholeTable<Table>> claimer_of(const Table& table) {
  return Claimer<Table, WholeTable<Table>>({table});
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
