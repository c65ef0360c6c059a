// Inserts, get-or-inserts and adds, in the exclusive phase. No step waits for the host.
//
// One element of each key, its *winner*, looks the key up. Each absent key takes the next number, its
// *ticket*, from a counter, so their total is known before anything changes. The lowest tickets get vacant
// places, and the next get those of evicted keys. If a batch has more keys than the table has places, the
// rest are evicted at once: their rows are built in the output.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/cuckoo/batch/direct.hpp>
#include <lanework/cuckoo/batch/erase.hpp>
#include <lanework/cuckoo/batch/key_set.hpp>
#include <lanework/rows/detail/evict.hpp>

namespace lanework::inline LW_BACKEND::rows {

struct ChooseWinners;
struct FindWinners;
struct AssignPlaces;
struct WriteRows;
struct AddOtherRows;
struct ReadRowsBack;

// It starts as zeroes.
struct Tickets {
  u64 taken;
  u64 room;    // the tickets below this get places that were vacant
  u64 placed;  // and up to this, those of evicted keys
  u64 is_refused;
};

struct Write : lw_rows_write {
  // A winner's outcome is its place, or this and its ticket.
  static constexpr u32 kIsNew = 1u << 31;

  Table table;
  IndexSource source;
  Tickets* tickets;
  cuckoo::KeySet winners;
  u32* entry_of_element;  // among the winners
  u32* outcomes;          // for each element, and `kNoPlace` unless it wins
  u64 *new_keys, *new_entries;

  // The element with the highest position wins, as if they came one by one.
  LW_DEVICE u32 element_at(u32 position) const {
    return kind == LW_ROWS_GET_OR_INSERT ? static_cast<u32>(count) - 1 - position : position;
  }
  LW_DEVICE u32 winner_of(u64 i) const { return element_at(winners.entries[entry_of_element[i]] - 1); }

  template <class Unit>
  LW_DEVICE const Unit* given(u64 i) const {
    return at_address<const Unit>(reinterpret_cast<u64>(rows) + (has_one_row ? 0 : i * table.row_bytes));
  }

  template <class Unit>
  LW_DEVICE Unit* evicted_row(u32 ticket) const {
    return at_address<Unit>(reinterpret_cast<u64>(evicted_rows) + (ticket - tickets->room) * table.row_bytes);
  }

  template <class Unit>
  LW_DEVICE Unit* row_of(u32 outcome) const {
    if (outcome < kIsNew) return table.row<Unit>(outcome);
    const u32 ticket = outcome - kIsNew;
    return ticket < tickets->placed ? table.row<Unit>(place_in(new_entries[ticket]))
                                    : evicted_row<Unit>(ticket);
  }
};

inline void find_winners(Queue queue, Write work) {
  const u32 last = static_cast<u32>(work.count) - 1;
  // The highest positions start first, so that few entries have to be raised.
  queue.for_each<ChooseWinners>(work.count, [=] LW_LAMBDA(u64 turn) {
    const u32 position = last - static_cast<u32>(turn), i = work.element_at(position);
    const u64 key = work.table.key_at(work.keys, i);
    const auto entry = work.winners.find_or_add(work.source.table().hasher(key), position, [&](u32 other) {
      return work.table.key_at(work.keys, work.element_at(other)) == key;
    });
    if (entry.held != 0 && entry.held <= position)
      atomic::fetch_max<Order::relaxed>(work.winners.entries + entry.at, position + 1);
    work.entry_of_element[i] = entry.at;
  });
  // The latest start first here, so that they are the ones kept of a batch that is too large.
  queue.for_each<FindWinners>(work.count, [=] LW_LAMBDA(u64 turn) {
    const u32 i = last - static_cast<u32>(turn);
    const lw_rows_state& state = work.table.own();
    if (turn == 0) work.tickets->room = state.vacant_count + state.room.capacity - state.used;
    const u64 key = work.table.key_at(work.keys, i);
    const bool wins = work.winner_of(i) == i;
    u32 outcome = wins ? work.table.find(work.source.table(), key, true) : kNoPlace;
    if (wins && outcome == kNoPlace) {
      const u64 ticket = take_ticket<Order::relaxed>(&work.tickets->taken);
      const u64 place = ticket < state.vacant_count ? work.table.vacant()[state.vacant_count - 1 - ticket]
                                                    : state.used + (ticket - state.vacant_count);
      work.new_keys[ticket] = key;
      work.new_entries[ticket] = entry_of(static_cast<u32>(place), work.table.now());
      outcome = Write::kIsNew + static_cast<u32>(ticket);
    }
    work.outcomes[i] = outcome;
  });
}

inline void assign_places(Queue queue, Write work, EvictionScratch* eviction) {
  run_in_grid<AssignPlaces>(queue, work.table.evicts ? 4 * work.count : 0, [=] LW_LAMBDA(Grid grid) {
    const u64 taken = work.tickets->taken, room = work.tickets->room, vacant = lesser(taken, room);
    u64 placed = vacant;
    if (taken > room && work.table.evicts) {
      const Index index = work.source.table();
      const u32 now = work.table.now();
      placed += Evictor(work.table, index, eviction)
                    .run(grid, static_cast<u32>(taken - room), [&](u32 rank, u64 key, u32 place) {
                      work.table.put_key(work.evicted_keys, rank, key);
                      work.new_entries[room + rank] = entry_of(place, now);
                    });
      grid.each(taken - placed, [&](u64 i) {
        work.table.put_key(work.evicted_keys, placed - room + i, work.new_keys[placed + i]);
      });
    }
    grid.once([&] {
      lw_rows_state& state = work.table.own();
      if (work.evicted_count) *work.evicted_count = work.table.evicts ? taken - vacant : 0;
      if (taken > room && !work.table.evicts) {
        work.tickets->is_refused = 1, ++state.refused_writes, state.refused_keys = taken;
        return;
      }
      const u64 reused = lesser(vacant, state.vacant_count);
      work.tickets->placed = placed, state.vacant_count -= reused, state.used += vacant - reused,
      ++state.clock;
    });
  });
}

// Each winner hands back the row that it replaces, and writes its own. That completes all but an add.
template <class Unit>
void write_winners(Queue queue, Write work) {
  for_each_part<WriteRows>(
      queue, work.count, work.table.row_bytes / sizeof(Unit), [=] LW_LAMBDA(u64 i, Part part) {
        const u32 outcome = work.outcomes[i], ticket = outcome - Write::kIsNew;
        const bool is_new = outcome >= Write::kIsNew;
        if (outcome == kNoPlace || work.tickets->is_refused || (!is_new && work.kind != LW_ROWS_INSERT))
          return;
        const bool replaces = is_new && ticket >= work.tickets->room && ticket < work.tickets->placed;
        Unit* row = work.row_of<Unit>(outcome);
        part.each([&](u32 unit) {
          const Unit given = work.given<Unit>(i)[unit];
          if (replaces) work.evicted_row<Unit>(ticket)[unit] = row[unit];
          row[unit] = given;
        });
      });
}

template <class V>
void add_others(Queue queue, Write work) {
  const detail::Rule<V> rule(work.rule);
  for_each_part<AddOtherRows>(
      queue, work.count, work.table.row_bytes / sizeof(V), [=] LW_LAMBDA(u64 i, Part part) {
        const u32 own = work.outcomes[i];
        if (work.tickets->is_refused || (own != kNoPlace && own >= Write::kIsNew)) return;
        V* row = work.row_of<V>(own != kNoPlace ? own : work.outcomes[work.winner_of(i)]);
        part.each(
            [&](u32 unit) { rule.template reduce_into<GlobalMemory>(row + unit, work.given<V>(i)[unit]); });
      });
}

// A refused write gives zeroes for the keys that it couldn't add.
template <class Unit>
void read_back(Queue queue, Write work) {
  for_each_part<ReadRowsBack>(
      queue, work.count, work.table.row_bytes / sizeof(Unit), [=] LW_LAMBDA(u64 i, Part part) {
        const auto outcome_of = [&](u64 element) { return work.outcomes[work.winner_of(element)]; };
        const u32 outcome = outcome_of(i);
        const Unit* row =
            outcome >= Write::kIsNew && work.tickets->is_refused ? nullptr : work.row_of<Unit>(outcome);
        part.each(
            [&](u32 unit) { static_cast<Unit*>(work.held)[i * part.end + unit] = row ? row[unit] : Unit{}; });
        if (part.first == 0 && i % 8 == 0)
          work.found[i / 8] =
              bitmap_byte(i / 8, work.count, [&](u64 other) { return outcome_of(other) < Write::kIsNew; });
      });
}

inline void write(Queue queue, lw_rows_table table, const void* index, const lw_rows_write* batch) {
  const lw_cuckoo_target& target = target_at(index);
  const u64 count = batch->count;
  if (count == 0) return batch->evicted_count ? queue.zero(batch->evicted_count, 1) : void();

  // The tickets and the set lie together, so that one launch zeroes them.
  u64* zeroes = queue.zeroed<u64>(sizeof(Tickets) / 8 + count);
  const Write work{*batch,
                   {table},
                   IndexSource(target),
                   reinterpret_cast<Tickets*>(zeroes),
                   {reinterpret_cast<u32*>(zeroes + sizeof(Tickets) / 8), static_cast<u32>(2 * count)},
                   queue.scratch<u32>(count),
                   queue.scratch<u32>(count),
                   queue.scratch<u64>(count),
                   queue.scratch<u64>(count)};
  EvictionScratch* eviction = table.evicts ? queue.scratch<EvictionScratch>(1) : nullptr;
  const cuckoo::DirectWriter<Index, cuckoo::OwnKeys> writer(
      queue, work.source, detail::Rule<u64>(lw_rule{LW_RULE_KEEP, {}}), true, count);

  find_winners(queue, work);
  assign_places(queue, work, eviction);
  const cuckoo::Batch<Index, cuckoo::OwnKeys> added{
      work.new_keys, work.new_entries, count, {}, &work.tickets->placed};
  for (u64 first = 0; first < count; first += cuckoo::kSliceElements)
    writer.write(added.slice(first, cuckoo::kSliceElements),
                 first + cuckoo::kSliceElements >= count ? target.status : lw_status{});

  const bool is_wide = is_aligned(work.table, work.rows, work.held, work.evicted_rows);
  (is_wide ? write_winners<WideUnit> : write_winners<u32>)(queue, work);
  if (work.kind == LW_ROWS_ADD) (work.value_bytes == 4 ? add_others<u32> : add_others<u64>)(queue, work);
  if (work.kind == LW_ROWS_GET_OR_INSERT) (is_wide ? read_back<WideUnit> : read_back<u32>)(queue, work);
  if (table.evicts)
    cuckoo::tidy_if_due(queue, work.source, cuckoo::table_at<Index>(target.table).raw.bucket_count, {});
}

}  // namespace lanework::inline LW_BACKEND::rows
