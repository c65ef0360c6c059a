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

template <class Table, class IsMine>
LW_DEVICE Displacement displace_resident(const Table& table, Place place, typename Table::Slot entry,
                                         IsMine is_mine) {
  // A thread never waits for another's move. It reads that slot again a few times, and then gives up.
  constexpr u32 kSlots = Table::kSlots, kMostTurns = 2 * kSlots + 8;
  const auto claimer = claimer_of(table);
  // Different keys with one home start at different slots.
  const auto slot_at = [&](u32 bucket, u32 i) { return table.slots(bucket) + (i + place.second) % kSlots; };
  Displacement outcome = Displacement::failed;
  LW_NO_UNROLL
  for (u32 turn = 0, i = 0; turn < kMostTurns && i < 2 * kSlots && outcome == Displacement::failed; ++turn) {
    const u32 bucket = i < kSlots ? place.home : place.second;
    auto* slot = slot_at(bucket, i);
    const auto resident = claimer.load_fresh(slot);
    if (resident.key() == entry.key() && is_mine(resident.value())) {
      outcome = Displacement::found;
      continue;
    }
    const Place its = table.place_of(resident);
    const u32 other = its.other_than(bucket);
    // In an index, several residents can have one fingerprint.
    const auto is_resident = [&](u64 row) { return kSame<IsMine, AnyValue> || row == resident.value(); };
    const auto copy = claimer.find_or_claim_in(other, its, resident, is_resident);
    if (copy.is_new) {
      claimer.fill(copy.slot, resident);
      claimer.overwrite(slot, entry);
      if (bucket != place.home) claimer.set_hint(place);
      outcome = Displacement::added;
    } else if (copy.slot == nullptr || other == bucket) {
      ++i;
    }
  }
  return outcome;
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
