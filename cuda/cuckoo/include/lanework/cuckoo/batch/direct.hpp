// Writes a batch straight into the table, in the exclusive phase, with no help from the host.
//
// In the first launch, each element finds its key or claims a free slot. That settles nearly all. A last,
// cooperative launch takes the rest through rounds of three steps, and stops as soon as none is left:
//
// 1. Displace: move one resident aside, without locks.
// 2. Walk: insert as a kernel's calls do, along a path of moves.
// 3. Claim again. A walk that failed beside others may have left room, or a duplicate may have added the key.
//
// What is left after the last round spills or, if it may not, is counted as unplaced.
//
// A reduction's values are combined after each step of claims, when no key is moving.
#pragma once

#include <lanework/cuckoo/batch/counts.hpp>
#include <lanework/cuckoo/batch/displace.hpp>
#include <lanework/cuckoo/batch/input.hpp>
#include <lanework/tile/detail/combine.hpp>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct ClaimSlots;
struct PlaceCrowdedKeys;

// A step with up to so many elements takes as long as its slowest. A CPU has no use for that.
inline constexpr u64 kShortList = LW_CUDA ? 1 << 13 : 0;

// One slice's work on the device. Each step returns whether it has settled element `i`.
template <class Table, class Equality>
struct DirectWrite {
  using V = typename Table::Value;

  TableSource<Table> source;
  Batch<Table, Equality> batch;
  Rule<V> rule;
  bool may_spill;
  const u32* skipped;  // may be null
  u32* is_new;         // likewise
  V** targets;         // for a reduction: the value that each element must still be combined into, or null
  u32* lists;          // two, which the steps fill in turn

  LW_DEVICE u32* list(u32 step) const { return lists + step % 2 * batch.count; }

  LW_DEVICE void pass_on(const Table& table, u32 step, u64 i) const {
    list(step)[take_ticket<Order::relaxed>(table.state()->listed + step)] = static_cast<u32>(i);
  }

  LW_DEVICE bool claim(const Table& table, u64 i, bool spills) const {
    const auto claimer = claimer_of(table);
    const auto entry = batch.entry(i);
    const Place place = table.place(batch.keys[i]);
    auto claim = claimer.find_or_claim(place, entry, batch.equality.of(i));
    if (spills && !claim.slot) claim = claimer.spill(place, entry, batch.equality.of(i));
    if (targets) targets[i] = claim.slot && !claim.is_new ? Table::value_of(claim.slot) : nullptr;
    if (claim.is_new) {
      claimer.fill(claim.slot, entry);
      count_as_added(table, i);
    } else if (claim.slot && rule.replaces()) {
      claimer.store_value(claim.slot, entry);
    }
    return claim.slot != nullptr;
  }

  // A listed key was absent, so one that is found here came from a duplicate. Only a reduction goes on.
  LW_DEVICE bool displace(const Table& table, u64 i, u32 stuck) const {
    const Displacement outcome =
        displace_resident(table, table.place(batch.keys[i]), batch.entry(i), batch.equality.of(i), stuck);
    if (outcome == Displacement::added) count_as_added(table, i);
    return outcome == Displacement::added || (outcome == Displacement::found && !rule.reduces());
  }

  LW_DEVICE bool walk(const Table& table, u64 i) const {
    if (has_refused_many(Solo{}, table)) return false;
    const auto written =
        write<Change::add>(Solo{}, table, batch.keys[i], batch.value(i), batch.equality.of(i));
    if (is_new && !written.full && !written.existed) set_bit(is_new, i);
    return !written.full && !(written.existed && rule.reduces());
  }

  LW_DEVICE void count_as_added(const Table& table, u64 i) const {
    if (is_new) set_bit(is_new, i);
    count_together<Order::relaxed, 1>(&table.stripe()->added);
  }
};

// Clears what the steps after the first will count. `listed[0]` is cleared after its use.
LW_DEVICE void clear_later_counts(lw_cuckoo_state& state) {
  for (u64& refusals : state.refusals) refusals = 0;
  for (u32 step = 1; step < sizeof state.listed / sizeof(u64); ++step) state.listed[step] = 0;
}

template <class Table, class Equality>
void claim_slots(Queue queue, DirectWrite<Table, Equality> work) {
  for_each_element<ClaimSlots>(queue, work.batch, [=] LW_LAMBDA(u64 i) {
    const Table table = work.source.table();
    if (i == 0) clear_later_counts(*table.state());
    if (work.source.is_refused(table) || (work.skipped && is_set(work.skipped, i))) {
      if (work.targets) work.targets[i] = nullptr;
    } else if (!work.claim(table, i, false)) {
      work.pass_on(table, 0, i);
    }
  });
}

template <class Table, class Equality>
void place_the_rest(Queue queue, DirectWrite<Table, Equality> work, lw_status status) {
  run_in_grid<PlaceCrowdedKeys, 3>(queue, work.batch.count / 4, [=] LW_LAMBDA(Grid grid) {
    Table table = work.source.table();
    lw_cuckoo_state& state = *table.state();
    const bool may_move = table.raw.eviction_bound > 0 && may_move_keys(table, work.may_spill);
    const u32 last_step = may_move ? 3 * LW_CUCKOO_PLACING_ROUNDS : 0;
    u64 left = state.listed[0];
    LW_NO_UNROLL
    for (u32 step = 0; step <= last_step && left > 0; left = state.listed[++step]) {
      const u32* list = work.list(step);
      const auto run_step = [&](auto settle) {
        grid.each(left, [&](u64 n) {
          // Neighbours in the list often want the same buckets. This prime scatters them.
          const u32 i = list[n * 2654435761 % left];
          if (!settle(i)) work.pass_on(table, step + 1, i);
        });
        grid.sync();
      };
      if (step == last_step || step % 3 == 2) {
        run_step([&](u32 i) { return work.claim(table, i, step == last_step && work.may_spill); });
        if (!work.targets) continue;
        grid.each(left, [&](u64 n) {
          if (auto* target = work.targets[list[n]])
            work.rule.template reduce_into<GlobalMemory>(target, work.batch.value(list[n]));
        });
        grid.sync();
      } else if (step % 3 == 0 && left <= kShortList) {
        grid.each_tile(left, [&](Tile tile, u64 n) {
          const auto key = work.batch.keys[list[n]];
          const u32 stuck = count_stuck_residents(tile, table, table.place(key), table.stored(key));
          tile.elect([&] {
            if (!work.displace(table, list[n], stuck)) work.pass_on(table, step + 1, list[n]);
          });
        });
        grid.sync();
      } else if (step % 3 == 0) {
        run_step([&](u32 i) { return work.displace(table, i, 0); });
      } else {
        table.raw.refusals = reinterpret_cast<u64>(state.refusals + step / 3);
        run_step([&](u32 i) { return work.walk(table, i); });
      }
    }
    grid.each_tile(1, [&](Tile tile, u64) { publish_counts(tile, table, status); });
    grid.once([&] {
      // If no step ran, other threads may have yet to read these, so they are written only if they change.
      if (state.listed[0] != 0) state.listed[0] = 0;
      if (left != 0) state.unplaced += left;
    });
  });
}

template <class V>
struct Listed {
  V* const* targets;

  LW_DEVICE V* operator()(u64 i) const { return targets[i]; }
};

// It takes all its scratch memory when it is made, so that it can't stop halfway for lack of that.
template <class Table, class Equality>
class DirectWriter {
  using V = typename Table::Value;

 public:
  DirectWriter(Queue queue, TableSource<Table> source, Rule<V> rule, bool may_spill, u64 count)
      : queue_(queue),
        source_(source),
        rule_(rule),
        may_spill_(may_spill),
        lists_(queue.scratch<u32>(2 * lesser(count, kSliceElements))),
        targets_(rule.reduces() ? queue.scratch<V*>(lesser(count, kSliceElements)) : nullptr) {}

  // For up to `kSliceElements`.
  void write(const Batch<Table, Equality>& slice, lw_status status, const u32* skipped = nullptr,
             u32* is_new = nullptr) const {
    const DirectWrite<Table, Equality> work{source_, slice,  rule_,    may_spill_,
                                            skipped, is_new, targets_, lists_};
    claim_slots(queue_, work);
    if (targets_) detail::combine_into(queue_, slice, Listed<V>{targets_}, rule_);
    place_the_rest(queue_, work, status);
  }

 private:
  Queue queue_;
  TableSource<Table> source_;
  Rule<V> rule_;
  bool may_spill_;
  u32* lists_;
  V** targets_;
};

}  // namespace lanework::inline LW_BACKEND::cuckoo
