// Finding, claiming and erasing slots with one thread and no locks, for the exclusive phase. It works on the
// whole table in device memory, or on one region in a block's.
//
// Claims may run together, but not beside moves or erases. Buckets then only fill, and threads that bring the
// same key try the same slots in the same order, so one claims and the others find. A stale look shows a full
// slot as empty, which the swap corrects.
#pragma once

#include <lanework/cuckoo/batch/common.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <class Table>
struct WholeTable {
  using Memory = InDevice;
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

 public:
  // Whether a claim stores the value too. Otherwise the claimer must.
  static constexpr bool kClaimsWhole = sizeof(Slot) <= 8;

  struct Claim {
    Slot* slot;  // null if the key is absent and found no room
    bool is_new;
  };

  LW_DEVICE explicit Claimer(Extent extent) : extent_(extent) {}

  static LW_DEVICE typename Table::Value* value_of(Slot* slot) {
    return reinterpret_cast<typename Table::Value*>(slot->halves + Table::kHasValues);
  }

  // The key's second bucket must be in the extent if its hint is set.
  template <class IsMine>
  LW_DEVICE Claim find_or_claim(Place place, Slot entry, IsMine is_mine, bool may_overflow = true) const {
    const Look home = look(place.home, entry.key(), is_mine);
    if (home.match) return {home.match, false};
    if (is_hinted(place)) {
      if (Slot* match = look(place.second, entry.key(), is_mine).match) return {match, false};
    }
    const Claim at_home = claim(place.home, home.empties, entry, is_mine);
    return at_home.slot || !may_overflow || !extent_.has(place.second)
               ? at_home
               : find_or_claim_in(place.second, place, entry, is_mine);
  }

  // In one of the key's buckets.
  template <class IsMine>
  LW_DEVICE Claim find_or_claim_in(u32 bucket, Place place, Slot entry, IsMine is_mine) const {
    const Look seen = look(bucket, entry.key(), is_mine);
    if (seen.match) return {seen.match, false};
    const Claim claimed = claim(bucket, seen.empties, entry, is_mine);
    if (claimed.is_new && bucket != place.home) set_hint(place);
    return claimed;
  }

  // As far as the extent goes.
  template <class IsMine>
  LW_DEVICE Slot* find(Place place, Half key, IsMine is_mine) const {
    Slot* at_home = look(place.home, key, is_mine).match;
    return at_home || !is_hinted(place) || !extent_.has(place.second)
               ? at_home
               : look(place.second, key, is_mine).match;
  }

  // Returns false if another thread was first.
  LW_DEVICE bool erase(Slot* slot) const {
    const Lead seen = Memory::load(lead(slot));
    return seen != 0 && Memory::swap_if(lead(slot), seen, 0) == seen;
  }

  LW_DEVICE void vacate(Slot* slot) const { Memory::store(lead(slot), 0); }

  LW_DEVICE bool is_hinted(Place place) const {
    return cuckoo::is_hinted(Memory::load(extent_.flags_word(place.home)), place);
  }

  LW_DEVICE void set_hint(Place place) const {
    Memory::set_bits(extent_.flags_word(place.home), place.hint << flags_shift(place.home));
  }

 private:
  // The first 8 bytes of a slot, or all 4. They hold the key, and are all zeroes in an empty slot.
  using Lead = BitsOf<char[sizeof(Slot) == 4 ? 4 : 8]>;

  struct Look {
    Slot* match;
    u32 empties;
  };

  static LW_DEVICE Lead* lead(Slot* slot) { return reinterpret_cast<Lead*>(slot); }

  // Only a table of rows cares about values, and its slots are 8 bytes.
  template <class IsMine>
  static LW_DEVICE bool matches(Lead seen, Half key, IsMine is_mine) {
    return static_cast<Half>(seen) == key && is_mine(u64{seen} >> 32);
  }

  template <class IsMine>
  LW_DEVICE Look look(u32 bucket, Half key, IsMine is_mine) const {
    constexpr u32 kPerChunk = Chunk<Slot>::kSize;
    Slot* slots = extent_.slots(bucket);
    u32 bits = 0;
    LW_UNROLL
    for (u32 turn = 0; turn < kBucketChunks; ++turn) {
#if LW_CUDA
      // Neighbouring threads start at different chunks, and so in different banks of a block's memory.
      const u32 chunk = kSame<Memory, InBlock> ? (turn ^ threadIdx.x) % kBucketChunks : turn;
#else
      const u32 chunk = turn;
#endif
      const Chunk<Slot> seen = Memory::load_chunk(reinterpret_cast<const Chunk<Slot>*>(slots) + chunk);
      u32 own = 0;
      LW_UNROLL
      for (u32 i = 0; i < kPerChunk; ++i)
        own |= (seen.at[i].is_empty() ? 1 << 16 : seen.at[i].key() == key) << i;
      bits |= own << chunk * kPerChunk;
    }
    for (u32 left = bits & 0xffff; left != 0; left &= left - 1) {
      Slot* slot = slots + lowest_bit(left);
      if (kSame<IsMine, AnyValue> || matches(Memory::load(lead(slot)), key, is_mine))
        return {slot, bits >> 16};
    }
    return {nullptr, bits >> 16};
  }

  template <class IsMine>
  LW_DEVICE Claim claim(u32 bucket, u32 empties, Slot entry, IsMine is_mine) const {
    const Lead wanted =
        kClaimsWhole ? static_cast<Lead>(u64{entry.value()} << 32 | entry.key()) : entry.key();
    Claim claimed{};
    // As a loop on an atomic, this would split the warp.
    LW_UNROLL
    for (u32 turn = 0; turn < Table::kSlots; ++turn) {
      if (empties == 0 || claimed.slot != nullptr) break;
      Slot* slot = extent_.slots(bucket) + lowest_bit(empties);
      empties &= empties - 1;
      const Lead seen = Memory::swap_if(lead(slot), 0, wanted);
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
