// Writes a batch straight into the table, in the exclusive phase. A round has three steps:
//
// 1. Each element finds its key or claims a free slot, without locks. Those whose buckets are full are
// listed.
// 2. For a reduction, the elements that found their keys are combined into them, on chip where they repeat.
// 3. The listed elements insert as a kernel's calls do, moving other keys aside.
//
// Those that fail, or that meet their key in step 3 and have yet to be combined, go round again.
#pragma once

#include <lanework/cuckoo/batch/claim.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct RoundCounts {
  u64 refusals;
  u32 crowded, again;
};

// The elements of a round: those listed or, with no list, all. Positions count from `first`.
struct Elements {
  u64 first;
  const u32* list;
  u32 count;

  LW_DEVICE u32 position(u64 n) const { return list ? list[n] : static_cast<u32>(n); }
};

// Sets `targets[n]`, unless it is null, to the value that element `n` must still be combined into, or to
// null.
template <class Table, class Equality>
void claim_slots(Queue queue, Table table, Batch<Table, Equality> batch, Elements elements,
                 Rule<typename Table::Value> rule, u8* is_new, typename Table::Value** targets, u32* crowded,
                 RoundCounts* counts) {
  queue.for_each(elements.count, [=] LW_LAMBDA(u64 n) {
    const u32 position = elements.position(n);
    const u64 i = elements.first + position;
    const auto key = batch.keys[i];
    const auto value = batch.value(i);
    const auto claimer = claimer_of(table);
    const auto claim = claimer.find_or_claim(table.place(key), Table::Slot::of(table.stored(key), value),
                                             batch.equality.of(i));
    if (targets) targets[n] = claim.slot && !claim.is_new ? claimer.value_of(claim.slot) : nullptr;
    if (claim.slot == nullptr) {
      crowded[take_ticket<Order::relaxed>(&counts->crowded)] = position;
    } else if (Table::kHasValues && (claim.is_new ? !claimer.kClaimsWhole : rule.replaces())) {
      InDevice::store(claim.slot->halves + Table::kHasValues, value);
    }
    if (!claim.is_new) return;
    if (is_new) is_new[i] = 1;
    count_together<Order::relaxed, 1>(&table.stripe()->added);
  });
}

// Each target belongs to the first that asks for its entry. Keys that repeat often are likely to be first.
template <class V>
struct PartialResults {
  static constexpr u32 kEntries = 2048;
  u64 targets[kEntries];
  V values[kEntries];
};

template <class V>
void combine_into(Queue queue, V* const* targets, const V* values, Elements elements, Rule<V> rule) {
  using Partial = PartialResults<V>;
  constexpr u32 kThreads = 512, kMostBlocks = 1024;
  const u32 share = greater(divide_up(elements.count, kMostBlocks), LW_CUDA ? 2 * kThreads : 16 * kThreads);
  for_each_block<Partial, kThreads>(
      queue, divide_up(elements.count, share),
      [=] LW_LAMBDA(Block<kThreads> block, Partial & partial, u64 number) {
        block.each(Partial::kEntries, [&](u32 entry) {
          partial.targets[entry] = 0;
          partial.values[entry] = rule.identity();
        });
        block.each(static_cast<u32>(lesser<u64>(elements.count - number * share, share)), [&](u32 offset) {
          const u64 n = number * share + offset, target = reinterpret_cast<u64>(targets[n]);
          if (target == 0) return;
          const V value = values[elements.first + elements.position(n)];
          const u32 entry = scaled(static_cast<u32>(target >> 3) * 0x9e3779b1, Partial::kEntries);
          u64 owner = InBlock::load(partial.targets + entry);
          if (owner == 0) owner = InBlock::swap_if(partial.targets + entry, 0, target);
          if (owner == 0 || owner == target) {
            rule.template reduce_into<InBlock>(partial.values + entry, value);
          } else {
            rule.template reduce_into<InDevice>(targets[n], value);
          }
        });
        block.each(Partial::kEntries, [&](u32 entry) {
          if (partial.targets[entry] == 0) return;
          rule.template reduce_into<InDevice>(at_address<V>(partial.targets[entry]), partial.values[entry]);
        });
      });
}

template <class Table, class Equality>
void place_crowded(Queue queue, Table table, Batch<Table, Equality> batch, Elements round, bool reduces,
                   u8* is_new, const u32* crowded, u32* again, RoundCounts* counts) {
  // Only the device knows how many were listed, so the threads take turns.
  const u64 threads = lesser<u64>(round.count, LW_CUDA ? 1 << 20 : 1 << 13);
  for_each_solo<6>(queue, threads, [=] LW_LAMBDA(Solo solo, u64 first) {
    const u32 count = counts->crowded;
    for (u64 n = first; n < count; n += threads) {
      // Neighbours in the list often want the same buckets. This prime scatters them.
      const u32 position = crowded[n * 2654435761 % count];
      const u64 i = round.first + position;
      Written<typename Table::Half> written{true, false, 0};
      if (!has_refused_many(solo, table))
        written = write<Change::add>(solo, table, batch.keys[i], batch.value(i), batch.equality.of(i));
      if (written.full || (written.existed && reduces))
        again[take_ticket<Order::relaxed>(&counts->again)] = position;
      if (is_new && !written.full && !written.existed) is_new[i] = 1;
    }
  });
}

// It takes all its scratch memory when it is made, so that it can't stop halfway for lack of that.
template <class Table, class Equality>
class DirectWriter {
  using V = typename Table::Value;
  static constexpr u64 kSlice = 1 << 24;

 public:
  DirectWriter(Queue queue, lw_cuckoo_editor& editor, u64 most)
      : queue_(queue),
        editor_(editor),
        rule_(rule_of<Table>(editor)),
        counts_(queue.scratch<RoundCounts>(1)),
        crowded_(queue.scratch<u32>(2 * lesser(most, kSlice))),
        again_(crowded_ + lesser(most, kSlice)),
        targets_(rule_.reduces() ? queue.scratch<V*>(lesser(most, kSlice)) : nullptr) {}

  void write(const Batch<Table, Equality>& batch) {
    editor_.has_begun = true;
    for (u64 first = 0; first < batch.count; first += kSlice) {
      write_slice(batch, {first, nullptr, static_cast<u32>(lesser(batch.count - first, kSlice))});
    }
  }

  // Once no more room can be made, no key moves. A key that found none then never will, so none is half
  // counted.
  bool is_closed() const { return is_closed_; }

 private:
  void write_slice(const Batch<Table, Equality>& batch, Elements elements) {
    // A walk that failed beside other tiles' moves may well succeed in a quieter round.
    constexpr u32 kPatience = 2;
    for (u32 failed_rounds = 0; elements.count > 0;) {
      const RoundCounts counts = run_round(batch, elements);
      if (is_closed_ && counts.crowded > 0) editor_.is_partial = true;
      elements = {elements.first, again_, counts.again};
      if (counts.refusals == 0 || (counts.refusals < kManyRefusals && ++failed_rounds <= kPatience)) continue;
      is_closed_ = !editor_.make_room(editor_.owner);
      failed_rounds = 0;
    }
  }

  RoundCounts run_round(const Batch<Table, Equality>& batch, Elements elements) const {
    Table table = table_at<Table>(editor_.table);
    table.raw.refusals = reinterpret_cast<u64>(&counts_->refusals);
    queue_.zero(counts_, 1);
    claim_slots(queue_, table, batch, elements, rule_, editor_.is_new, targets_, crowded_, counts_);
    if (targets_) combine_into(queue_, targets_, batch.values, elements, rule_);
    if (!is_closed_)
      place_crowded(queue_, table, batch, elements, rule_.reduces(), editor_.is_new, crowded_, again_,
                    counts_);
    return queue_.read(counts_);
  }

  Queue queue_;
  lw_cuckoo_editor& editor_;
  Rule<V> rule_;
  RoundCounts* counts_;
  u32 *crowded_, *again_;
  V** targets_;
  bool is_closed_ = false;
};

template <class Table, class Equality>
void erase_directly(Queue queue, Table table, Batch<Table, Equality> batch, const u8* chosen = nullptr) {
  queue.for_each(batch.count, [=] LW_LAMBDA(u64 i) {
    if (chosen && !chosen[i]) return;
    const auto claimer = claimer_of(table);
    auto* slot = claimer.find(table.place(batch.keys[i]), table.stored(batch.keys[i]), batch.equality.of(i));
    if (slot && claimer.erase(slot)) count_together<Order::relaxed, 1>(&table.stripe()->removed);
  });
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
