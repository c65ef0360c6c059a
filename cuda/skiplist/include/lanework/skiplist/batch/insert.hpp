// A batch, in the exclusive phase. It is sorted, and each new node finds its left neighbour among the old
// ones. New nodes with one such neighbour are then a chain, so every link has one writer, and nothing is
// retried.
#pragma once

#include <lanework/skiplist/batch/sort.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// A batch's new nodes, level by level. Of its new keys in order, every fourth reaches level 1, every
// sixteenth level 2, and so on. They count from a random phase, so a key is as likely to be tall in a batch
// of one.
struct Towers {
  u64 phase;
  u64 starts[kLevels + 1];

  Towers(u64 count, u64 random) : phase(random), starts{} {
    for (u32 level = 0; level < kLevels; ++level)
      starts[level + 1] =
          starts[level] + ((count + (u64{1} << 2 * level) - 1 - first_rank(level)) >> 2 * level);
  }

  LW_ANYWHERE u64 first_rank(u32 level) const { return phase & ((u64{1} << 2 * level) - 1); }
  LW_DEVICE u64 rank_of(u32 level, u64 slot) const {
    return first_rank(level) + ((slot - starts[level]) << 2 * level);
  }
  LW_DEVICE u64 slot_of(u32 level, u64 rank) const { return starts[level] + (rank >> 2 * level); }

  LW_DEVICE u32 level_of(u64 slot) const {
    u32 level = 0;
    while (slot >= starts[level + 1]) ++level;
    return level;
  }
};

template <class Keys>
struct Writes : lw_skiplist_batch {
  LW_DEVICE bool deletes(u64 i) const { return payloads.count == 0 || (is_delete && is_delete[i]); }
  LW_DEVICE Bytes payload(u64 i) const { return deletes(i) ? Bytes{} : ByteStringsRef(payloads)[i]; }

  LW_DEVICE u64 value(u64 i) const {
    if (Keys::kAreVersioned) return (first_sequence + i) << 1 | !deletes(i);
    return value_bytes == 4 ? static_cast<const u32*>(values)[i] : static_cast<const u64*>(values)[i];
  }

  LW_DEVICE Probe key(u64 i) const { return Probes<Keys>{keys}.at(i, Keys::kAreVersioned ? value(i) : 0); }
};

// Waits.
template <class Keys>
u64 first_too_long(Queue queue, Writes<Keys> writes) {
  return first_where(queue, writes.keys.strings.count, [=] LW_LAMBDA(u64 i) {
    return ByteStringsRef(writes.keys.strings)[i].size > LW_SKIPLIST_MOST_KEY_BYTES ||
           writes.payload(i).size > LW_SKIPLIST_MOST_PAYLOAD_BYTES;
  });
}

// Where a batch's keys go. The arrays follow `sorted`.
template <class L>
struct Placement {
  using Keys = typename L::Keys;

  L list;
  Writes<Keys> writes;
  Pairs<u64, u32> sorted;
  // A new key's left neighbour on level 0, or an old key's record. It is all ones for a duplicate that lost.
  u32* places;
  // The new keys before each, and their words in the arena.
  const u64 *ranks, *words;
  u64 first_word;

  LW_DEVICE Probe key(u64 i) const {
    // Such a prefix is its own inverse, which saves a load from a random place.
    if (Keys::kTiesOfPrefixAreEqual) return {Keys::prefix({sorted.keys[i], {}, 0}), {}, 0};
    return writes.key(sorted.values[i]);
  }
  LW_DEVICE bool is_new(u64 i) const { return ranks[i + 1] != ranks[i]; }
  LW_DEVICE u32 record(u64 i) const { return static_cast<u32>(first_word + words[i]); }
};

template <class L>
Placement<L> find_places(Queue queue, L list, Writes<typename L::Keys> writes) {
  using Keys = typename L::Keys;
  const u64 count = writes.keys.strings.count;
  Placement<L> plan{
      list,    writes, sort_keys(queue, Probes<Keys>{writes.keys}), queue.scratch<u32>(count), nullptr,
      nullptr, 0};
  u64* ranks = queue.scratch<u64>(count + 1);
  const auto place = [=] LW_LAMBDA(u64 i) -> bool {
    const Probe key = plan.key(i);
    plan.places[i] = kMax<u32>;
    if (i > 0 && plan.sorted.keys[i - 1] == plan.sorted.keys[i] && Keys::compare(plan.key(i - 1), key) == 0)
      return false;
    const Gap gap = plan.list.gap_before(key);
    const bool is_new = !plan.list.has(gap, key);
    plan.places[i] = is_new ? gap.left : gap.right_node.down;
    return is_new;
  };
  queue.for_each(count + 1, [=] LW_LAMBDA(u64 i) { ranks[i] = i < count && place(i); }, 1 << 11);
  exclusive_sum(queue, ranks, count);
  plan.words = plan.ranks = ranks;
  if (!Keys::kAreStrings) return plan;
  plan.words = offsets_of(queue, count, [=] LW_LAMBDA(u64 i) -> u64 {
    const u32 position = plan.sorted.values[i];
    return plan.is_new(i) ? Record::words_for(ByteStringsRef(plan.writes.keys.strings)[position].size,
                                              plan.writes.payload(position).size)
                          : 0;
  });
  return plan;
}

// Also sets the old keys' values, and lists the new keys.
template <class L>
void write_records(Queue queue, Placement<L> plan, u32* new_keys) {
  constexpr u32 kLanes = LW_CUDA && L::Keys::kAreVersioned ? 8 : 1;
  queue.for_each(plan.sorted.count * kLanes, [=] LW_LAMBDA(u64 thread) {
    const u64 i = thread / kLanes;
    const u32 position = plan.sorted.values[i], lane = thread % kLanes;
    if (plan.places[i] == kMax<u32>) return;
    Record* record = plan.list.record(plan.is_new(i) ? plan.record(i) : plan.places[i]);
    if (lane == 0) record->value = plan.writes.value(position);
    if (!plan.is_new(i)) return;
    if (lane == 0) new_keys[plan.ranks[i]] = static_cast<u32>(i);
    if (!L::Keys::kAreStrings) return;
    const Bytes key = ByteStringsRef(plan.writes.keys.strings)[position],
                payload = plan.writes.payload(position);
    if (lane == 0)
      record->key_bytes = static_cast<u32>(key.size), record->payload_bytes = static_cast<u32>(payload.size);
    copy_words(reinterpret_cast<u8*>(record + 1), key, lane, kLanes);
    copy_words(reinterpret_cast<u8*>(record + 1) + divide_up(key.size, 8) * 8, payload, lane, kLanes);
  });
}

template <class L>
void link_towers(Queue queue, Placement<L> plan, Towers towers, const u32* new_keys, const Handle* fresh,
                 Handle* lefts) {
  const u64 nodes = towers.starts[kLevels];
  const auto find_left = [=] LW_LAMBDA(u64 slot) {
    const u32 level = towers.level_of(slot), i = new_keys[towers.rank_of(level, slot)];
    lefts[slot] = level == 0 ? plan.places[i] : plan.list.gap_before(plan.key(i), level).left;
  };
  queue.for_each(nodes, find_left, 1 << 11);
  queue.for_each(nodes, [=] LW_LAMBDA(u64 slot) {
    const u32 level = towers.level_of(slot);
    const u64 rank = towers.rank_of(level, slot), i = new_keys[rank];
    const Handle right = slot + 1 < nodes && lefts[slot + 1] == lefts[slot]
                             ? fresh[slot + 1]
                             : plan.list.node(lefts[slot])->right;
    const u64 word = L::Keys::kAreStrings ? plan.sorted.keys[i] : plan.key(i).word;
    plan.list.write_node(fresh[slot],
                         {word, right, level == 0 ? plan.record(i) : fresh[towers.slot_of(level - 1, rank)]},
                         plan.record(i));
  });
  queue.for_each(nodes, [=] LW_LAMBDA(u64 slot) {
    if (slot == 0 || lefts[slot - 1] != lefts[slot]) plan.list.node(lefts[slot])->right = fresh[slot];
    if (slot + 1 < nodes) return;
    lw_skiplist_header* header = plan.list.header();
    header->top = greater(header->top, towers.level_of(slot));
    header->len += towers.starts[1];
    header->nodes += nodes;
    header->used = plan.first_word + plan.words[plan.sorted.count];
  });
}

template <class L>
void insert_batch(Queue queue, const void* ref, lw_skiplist_batch* batch) {
  const L list = *static_cast<const L*>(ref);
  const Writes<typename L::Keys> writes{*batch};
  const u64 count = writes.keys.strings.count;
  batch->too_long = L::Keys::kAreStrings ? first_too_long(queue, writes) : count;
  if (batch->too_long < count) return;

  Placement<L> plan = find_places(queue, list, writes);
  const u64 added = queue.read(plan.ranks + count),
            words = L::Keys::kAreStrings ? queue.read(plan.words + count) : added;
  plan.first_word = lesser(queue.read(&list.header()->used), list.raw.capacity);
  const Towers towers(added, list.raw.seed);
  // All scratch memory is taken before the first change, and before the nodes, which a bump allocator can't
  // take back.
  u32* new_keys = queue.scratch<u32>(added);
  Handle* lefts = queue.scratch<Handle>(towers.starts[kLevels]);
  const Handle* fresh = batch->make_room(batch->owner, plan.first_word + words, towers.starts[kLevels]);
  if (!fresh) throw Failure{"no room"};
  write_records(queue, plan, new_keys);
  link_towers(queue, plan, towers, new_keys, fresh, lefts);
}

}  // namespace lanework::inline LW_BACKEND::skiplist
