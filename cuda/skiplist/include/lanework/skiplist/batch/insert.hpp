// A batch, in the exclusive phase. It is sorted, and each new node finds its left neighbour among the old
// ones. New nodes with one such neighbour are then a chain, so every link has one writer, and nothing is
// retried.
//
// Only the device knows how many keys are new. So launches are sized for a batch of new keys, and one thread
// decides whether what is really new fits. If it doesn't, the kernels after it change nothing.
#pragma once

#include <lanework/core/status.hpp>
#include <lanework/skiplist/batch/pieces.hpp>
#include <lanework/skiplist/batch/placement.hpp>
#include <lanework/slab/bump.hpp>

namespace lanework::inline LW_BACKEND::skiplist {

// Kernels' names.
struct AllocateNodes;
struct FreeRefusedNodes;
struct WriteRecords;
struct FindLefts;
struct WriteNodes;
struct LinkChains;
struct AdmitBatch;

// A batch's new nodes, level by level. Of its new keys in order, every fourth reaches level 1, every
// sixteenth level 2, and so on. They count from a random phase, so a key is as likely to be tall in a batch
// of one.
struct Towers {
  u64 phase;
  u64 starts[kLevels + 1];

  // A phase of 0 gives the most nodes.
  static LW_ANYWHERE Towers of(u64 keys, u64 phase) {
    Towers towers{phase, {}};
    for (u32 level = 0; level < kLevels; ++level)
      towers.starts[level + 1] =
          towers.starts[level] + ((keys + (u64{1} << 2 * level) - 1 - towers.first_rank(level)) >> 2 * level);
    return towers;
  }

  LW_ANYWHERE u64 nodes() const { return starts[kLevels]; }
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

// Whether a batch goes ahead, and with what room.
struct Admission {
  Towers towers;
  u64 first_word;
  Handle first_node;
  u32 is_refused;
};

template <class L>
struct Insertion : Placement<L> {
  // A bump allocator gives all the nodes at once, in a row.
  static constexpr bool kTakesRun = kSame<decltype(L::allocator), BumpRef>;

  Admission* admission;
  // Each new key's position in `sorted`.
  u32* new_keys;
  // For each new node: its left neighbour among the old ones and, with other allocators, its block.
  Handle *lefts, *blocks;

  LW_DEVICE const Towers& towers() const { return admission->towers; }
  LW_DEVICE bool has_node(u64 slot) const { return !admission->is_refused && slot < towers().nodes(); }
  LW_DEVICE u32 record(u64 i) const { return static_cast<u32>(admission->first_word + this->words[i]); }
  LW_DEVICE Handle block(u64 slot) const {
    return kTakesRun ? admission->first_node + static_cast<u32>(slot) : blocks[slot];
  }
  LW_DEVICE u64 added_words() const { return this->words[this->sorted.count]; }

  LW_DEVICE u64 invalid_entry() const {
    const u64 from_end = L::Keys::kAreStrings ? *this->invalid_from_end : 0;
    return from_end == 0 ? 0 : this->sorted.count - from_end + 1;
  }

  LW_DEVICE void admit() const {
    const lw_skiplist_header* header = this->list.header();
    // The phase comes from the list's state, so that each replay of a graph has its own.
    const Towers fresh = Towers::of(this->ranks[this->sorted.count], Mixer(this->list.raw.seed)(header->len));
    const u64 first_word = lesser(header->used, header->capacity);
    bool fits = invalid_entry() == 0 && first_word + added_words() <= header->capacity &&
                fresh.nodes() <= this->writes.most_nodes;
    Handle first_node = 0;
    if constexpr (kTakesRun) {
      if (fits) fits = (first_node = this->list.allocator.allocate_run(fresh.nodes())) != kNoHandle;
    }
    *admission = {fresh, first_word, first_node, !fits};
  }

  // Brings the header up to date, or says there why the batch was refused.
  LW_DEVICE void conclude() const {
    lw_skiplist_header* header = this->list.header();
    if (this->writes.is_awaited) {
      header->refusal = admission->is_refused
                            ? lw_skiplist_refusal{invalid_entry(), added_words(), towers().nodes()}
                            : lw_skiplist_refusal{};
    } else if (admission->is_refused) {
      ++(invalid_entry() != 0 ? header->invalid_replays : header->full_replays);
    }
    if (has_node(0)) {
      header->top = greater(header->top, towers().level_of(towers().nodes() - 1));
      header->len += towers().starts[1];
      header->nodes += towers().nodes();
      header->used = admission->first_word + added_words();
    }
    publish(this->writes.status, {header->used, kLevels + header->nodes + header->discarded});
  }
};

// Takes a block for each new node or, if the allocator runs out, gives them all back and refuses the batch.
template <class L>
void allocate_singly(Queue queue, Insertion<L> batch, u64 most_nodes) {
  queue.for_each<AllocateNodes>(most_nodes, [=] LW_LAMBDA(u64 slot) {
    u32* is_refused = &batch.admission->is_refused;
    if (slot >= batch.towers().nodes()) return;
    batch.blocks[slot] = atomic::load_hint(is_refused) ? kNoHandle : batch.list.allocator.allocate();
    if (batch.blocks[slot] == kNoHandle && !atomic::load_hint(is_refused))
      atomic::store<Order::relaxed>(is_refused, 1);
  });
  queue.for_each<FreeRefusedNodes>(most_nodes, [=] LW_LAMBDA(u64 slot) {
    if (batch.admission->is_refused && slot < batch.towers().nodes() && batch.blocks[slot] != kNoHandle)
      batch.list.allocator.free(batch.blocks[slot]);
  });
}

// Also sets the old keys' values, and lists the new keys.
template <class L>
void fill_records(Queue queue, Insertion<L> batch) {
  constexpr u32 kLanes = LW_CUDA && L::Keys::kAreVersioned ? 8 : 1;
  queue.for_each<WriteRecords>(batch.sorted.count * kLanes, [=] LW_LAMBDA(u64 thread) {
    const u64 i = thread / kLanes;
    const u32 position = batch.sorted.values[i], lane = thread % kLanes;
    if (batch.places[i] == kSuperseded || batch.admission->is_refused) return;
    const bool is_new = batch.is_new(i);
    Record* record = batch.list.record(is_new ? batch.record(i) : batch.places[i]);
    if (lane == 0) record->value = batch.writes.value(position);
    if (!is_new) return;
    if (lane == 0) batch.new_keys[batch.ranks[i]] = static_cast<u32>(i);
    if (!L::Keys::kAreStrings) return;
    const Bytes key = ByteStringsRef(batch.writes.keys.strings)[position],
                payload = batch.writes.payload(position);
    if (lane == 0)
      record->key_bytes = static_cast<u32>(key.size), record->payload_bytes = static_cast<u32>(payload.size);
    copy_words(reinterpret_cast<u8*>(record + 1), key, lane, kLanes);
    copy_words(reinterpret_cast<u8*>(record + 1) + divide_up(key.size, 8) * 8, payload, lane, kLanes);
  });
}

template <class L>
void link_towers(Queue queue, Insertion<L> batch, u64 most_nodes) {
  const auto find_left = [=] LW_LAMBDA(u64 slot) {
    if (!batch.has_node(slot)) return;
    const u32 level = batch.towers().level_of(slot), i = batch.new_keys[batch.towers().rank_of(level, slot)];
    batch.lefts[slot] = level == 0 ? batch.places[i] : batch.list.gap_before(batch.key(i), level).left;
  };
  queue.for_each<FindLefts>(most_nodes, find_left, 1 << 11);

  queue.for_each<WriteNodes>(most_nodes, [=] LW_LAMBDA(u64 slot) {
    if (!batch.has_node(slot)) return;
    const Towers& towers = batch.towers();
    const u32 level = towers.level_of(slot);
    const u64 rank = towers.rank_of(level, slot), i = batch.new_keys[rank];
    const Handle left = batch.lefts[slot];
    const bool is_chained = slot + 1 < towers.nodes() && batch.lefts[slot + 1] == left;
    const u32 record = batch.record(i);
    const Node node{L::Keys::kAreStrings ? batch.sorted.keys[i] : batch.key(i).word,
                    is_chained ? batch.block(slot + 1) : batch.list.node(left)->right,
                    level == 0 ? record : batch.block(towers.slot_of(level - 1, rank))};
    batch.list.write_node(batch.block(slot), node, record);
  });

  queue.for_each<LinkChains>(most_nodes, [=] LW_LAMBDA(u64 slot) {
    if (slot == 0) batch.conclude();
    if (batch.has_node(slot) && (slot == 0 || batch.lefts[slot - 1] != batch.lefts[slot]))
      batch.list.node(batch.lefts[slot])->right = batch.block(slot);
  });
}

template <class L>
void insert_piece(Queue queue, L list, Writes<typename L::Keys> writes) {
  const u64 count = writes.count(), most_nodes = Towers::of(count, 0).nodes();
  // All scratch memory is taken before the first change.
  const Insertion<L> batch{place_keys(queue, list, writes), queue.scratch<Admission>(1),
                           queue.scratch<u32>(count), queue.scratch<Handle>(most_nodes),
                           Insertion<L>::kTakesRun ? nullptr : queue.scratch<Handle>(most_nodes)};
  queue.for_each<AdmitBatch>(1, [=] LW_LAMBDA(u64) { batch.admit(); });
  if constexpr (!Insertion<L>::kTakesRun) allocate_singly(queue, batch, most_nodes);
  fill_records(queue, batch);
  link_towers(queue, batch, most_nodes);
}

template <class L>
void insert_batch(Queue queue, const void* ref, const lw_skiplist_batch* batch) {
  for_each_piece(queue, *batch, [&](Queue own, const lw_skiplist_batch& piece) {
    insert_piece(own, *static_cast<const L*>(ref), {piece});
  });
}

}  // namespace lanework::inline LW_BACKEND::skiplist
