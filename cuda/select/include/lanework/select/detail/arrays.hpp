// The selection source for arrays of keys in device memory, and its filtering pass.
// <lanework/select/detail/rank.hpp> says what a source is.
#pragma once

#include <lanework/core/key.hpp>
#include <lanework/select/detail/radix.hpp>
#include <lanework/select/detail/sample.hpp>

namespace lanework::inline LW_BACKEND::selection {

// Kernels' names.
struct KeepCandidates;

// Elements past a row's own length are padding, which ranks after all the others.
template <class S, class R>
struct Arrays {
  using Stored = S;
  using Bits = Choose<sizeof(Stored) == 8, u64, u32>;
  using Rank = R;
  static constexpr bool kIsStored = true;
  static constexpr u32 kThreads = 256, kChunks = 4 * kThreads, kPerChunk = Chunk<Stored>::kSize;
  static constexpr u32 kShift = 8 * (sizeof(Bits) - sizeof(Stored));

  const Stored* keys;
  const u64* lengths;
  u64 lists, length, stride;
  // As much padding as this could be chosen.
  u64 k;
  KeyOrder<Bits> order;
  Bits rotation;
  Bits reversal;  // all ones to take the largest

  LW_DEVICE u64 length_of(u64 list) const { return lengths ? lesser(lengths[list], length) : length; }
  LW_DEVICE Bits ordered(Stored key) const {
    return (order.encode(Bits{key} << kShift) - rotation) ^ reversal;
  }
  LW_DEVICE Stored key(Rank rank) const {
    return static_cast<Stored>(order.decode((static_cast<Bits>(key_of(rank)) ^ reversal) + rotation) >>
                               kShift);
  }
  LW_DEVICE Rank at(u64 list, u64 position) const {
    const bool is_padding = lengths && position >= lengths[list];
    return rank_of<Rank>(is_padding ? kMax<Bits> : ordered(keys[list * stride + position]), position);
  }

  double candidate_cost() const { return finishing_cost(lists); }
  Arrays part(u64 first, u64 count) const {
    Arrays part = *this;
    part.keys += first * stride;
    part.lengths = lengths ? lengths + first : nullptr;
    part.lists = count;
    return part;
  }

  // Sixteen bytes of a row.
  static LW_DEVICE Chunk<Stored> load(const Stored* first) {
    return bit_cast<Chunk<Stored>>(
        atomic::load_chunk<Load::streamed>(reinterpret_cast<const Chunk<Bits>*>(first)));
  }

  // A block buffers its candidates in shared memory and reserves their places with one atomic, because
  // atomics on neighbouring counts would queue up in L2.
  struct Storage {
    static constexpr u32 kMost = 1024;
    Rank ranks[kMost];
    u64 first_place;
    u32 kept;
  };

  void keep(Queue queue, Candidates<Rank> candidates) const {
    const Arrays self = *this;
    // Longer slices repay a block's start and end, so long as there are enough for the device, and
    // their candidates fit. A small batch is quickest in one wave of blocks.
    const u64 rounds = divide_up(length, kChunks * kPerChunk), all_rounds = lists * rounds;
    const u64 blocks = hardware().scaled_by_multiprocessors(all_rounds <= 2048 ? 512 : 8192);
    const u64 fitting = Storage::kMost * rounds / candidates.capacity;
    const u64 per_slice = std::clamp<u64>(lesser(divide_up(all_rounds, blocks), fitting), 1, 4);
    const u64 slices = divide_up(rounds, per_slice);
    for_each_block<Storage, kThreads, 4, KeepCandidates>(
        queue, lists * slices, [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 i) {
          // One list is the usual case, and a division would delay its loads.
          const u64 list = self.lists == 1 ? 0 : i / slices;
          self.keep_slice(block, shared, candidates, list, (i - list * slices) * per_slice * kChunks,
                          static_cast<u32>(per_slice) * kChunks);
        });
  }

  // A slice is whole aligned chunks. The first also takes the keys before and after all the chunks, and any
  // padding.
  LW_DEVICE void keep_slice(Block<kThreads> block, Storage& shared, const Candidates<Rank>& candidates,
                            u64 list, u64 first_chunk, u32 most_chunks) const {
    const Rank bound = candidates.bounds[list];
    const Stored* row = keys + list * stride;
    const u64 own_length = length_of(list);
    const u64 head = lesser(-reinterpret_cast<u64>(row) % sizeof(Chunk<Stored>) / sizeof(Stored), own_length);
    const u64 chunks = (own_length - head) / kPerChunk, first = head + first_chunk * kPerChunk;
    const u64 others = greater(own_length, k) - chunks * kPerChunk;
    block.each(1, [&](u32) { shared.kept = 0; });
    visit<Rank>(
        block, 0, first_chunk == 0 ? others : 0,
        [&](u64 i) { return at(list, i < head ? i : chunks * kPerChunk + i); },
        [&](Rank rank) { overflow(candidates, list, rank); });

    // Past the bound's position, keys that equal its own are out. There may be many of those.
    const bool is_past = first > position_of(bound);
    if (is_past && key_of(bound) == 0) return;
    const Bits limit = static_cast<Bits>(key_of(bound)) - is_past;
    const auto consider = [&](Bits key, u32 slot) {
      const Rank rank = rank_of<Rank>(key, first + slot);
      if (rank > bound) return;
      const u32 place = SharedMemory::fetch_add(&shared.kept, 1);
      place < Storage::kMost ? void(shared.ranks[place] = rank) : overflow(candidates, list, rank);
    };
    const u32 count = static_cast<u32>(lesser<u64>(chunks - lesser(chunks, first_chunk), most_chunks));
    for_each_up_to(block, row + first, count, limit, consider);
    block.sync();

    const u32 kept = lesser(shared.kept, Storage::kMost);
    if (kept == 0) return;
    block.each(1, [&](u32) {
      shared.first_place = atomic::fetch_add<Order::relaxed>(candidates.counts + list, kept);
    });
    block.each(kept, [&](u32 i) { candidates.put(list, shared.first_place + i, shared.ranks[i]); });
  }

  static LW_OUT_OF_LINE void overflow(const Candidates<Rank>& candidates, u64 list, Rank rank) {
    candidates.offer(list, rank);
  }

  // Calls `f(ordered key, slot)` for the keys up to `limit`.
  template <class F>
  LW_DEVICE void for_each_up_to(Block<kThreads> block, const Stored* first, u32 count, Bits limit,
                                F f) const {
    LW_NO_UNROLL
    for (u32 done = 0; done < count; done += kChunks) {
      ItemRegisters<Chunk<Stored>, kChunks, kThreads> held;
      block.template each_item<kChunks>(
          count - done, [&](Item item) { held[item] = load(first + (done + item.index) * kPerChunk); });
      block.template each_item<kChunks>(count - done, [&](Item item) {
        Bits least = kMax<Bits>, own[kPerChunk];
        LW_UNROLL
        for (u32 i = 0; i < kPerChunk; ++i) least = lesser(least, own[i] = ordered(held[item].at[i]));
        if (least > limit) return;
        LW_UNROLL
        for (u32 i = 0; i < kPerChunk; ++i) {
          if (own[i] <= limit) f(own[i], (done + item.index) * kPerChunk + i);
        }
      });
    }
  }
};

}  // namespace lanework::inline LW_BACKEND::selection
