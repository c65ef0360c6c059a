// Places a key whose two buckets are full with one move and no locks, for the exclusive phase.
//
// Only displacements may run meanwhile, and only for keys whose buckets were both full when they began. A
// resident is copied to its other bucket by a claim, and the one thread whose claim added it overwrites the
// old slot. Buckets still only fill, so a resident that can't move never will, and nothing moves twice.
//
// Threads that bring the same key try the same slots in the same order, and pass a slot only if its resident
// can't move. So none passes the slot that another takes, and the key is added once.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

enum class Displacement { added, found, failed };

template <class Table>
struct Candidate {
  u32 bucket;
  typename Table::Slot* slot;
};

// The `n`th slot that a key tries. Different keys with one home start at different slots.
template <class Table>
LW_DEVICE Candidate<Table> candidate(const Table& table, Place place, u32 n) {
  const u32 bucket = n < Table::kSlots ? place.home : place.second;
  return {bucket, table.slots(bucket) + (n + place.second) % Table::kSlots};
}

// How many of the slots that a key tries first it would pass. A tile looks at eight at once, which takes more
// loads than trying them in turn, and less time.
template <class Table>
LW_DEVICE u32 count_stuck_residents(Tile tile, const Table& table, Place place, typename Table::Half key) {
  const auto claimer = claimer_of(table);
  const u32 stuck = tile.sum([&](Lane lane) {
    const u32 later = lane.rank + kTileLanes;
    const Candidate<Table> own[] = {candidate(table, place, lane.rank), candidate(table, place, later)};
    const typename Table::Slot residents[] = {claimer.load_fresh(own[0].slot),
                                              claimer.load_fresh(own[1].slot)};
    const auto escape = [&](u32 i) { return table.place_of(residents[i]).other_than(own[i].bucket); };
    const auto is_stuck = [&](u32 i) -> u32 {
      return residents[i].key() != key && claimer.shuts_out(escape(i), residents[i].key());
    };
    atomic::prefetch(table.slots(escape(1)));
    return is_stuck(0) << lane.rank | is_stuck(1) << later;
  });
  return lowest_bit(~stuck);
}

// It passes the first `stuck` slots untried.
template <class Table, class IsMine>
LW_DEVICE Displacement displace_resident(const Table& table, Place place, typename Table::Slot entry,
                                         IsMine is_mine, u32 stuck) {
  // A thread never waits for another's move. It reads that slot again a few times, and then gives up.
  constexpr u32 kSlots = Table::kSlots, kMostTurns = 2 * kSlots + 8;
  const auto claimer = claimer_of(table);
  Displacement outcome = Displacement::failed;
  LW_NO_UNROLL
  for (u32 turn = 0, i = stuck; turn < kMostTurns && i < 2 * kSlots && outcome == Displacement::failed;
       ++turn) {
    const Candidate<Table> tried = candidate(table, place, i);
    const auto resident = claimer.load_fresh(tried.slot);
    if (resident.key() == entry.key() && is_mine(resident.value())) {
      outcome = Displacement::found;
      continue;
    }
    const Place its = table.place_of(resident);
    const u32 other = its.other_than(tried.bucket);
    // In an index, several residents can have one fingerprint.
    const auto is_resident = [&](u64 row) { return kSame<IsMine, AnyValue> || row == resident.value(); };
    const auto copy = claimer.find_or_claim_in(other, its, resident, is_resident);
    if (copy.is_new) {
      claimer.fill(copy.slot, resident);
      claimer.overwrite(tried.slot, entry);
      if (tried.bucket != place.home) claimer.set_hint(place);
      outcome = Displacement::added;
    } else if (copy.slot == nullptr || other == tried.bucket) {
      ++i;
    }
  }
  return outcome;
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
