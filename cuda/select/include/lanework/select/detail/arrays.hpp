// A source over arrays of keys in device memory.
#pragma once

#include <lanework/core/key.hpp>
#include <lanework/select/detail/sample.hpp>

namespace lanework::inline LW_BACKEND::selection {

template <Word Bits, class R>
struct Arrays {
  using Rank = R;
  static constexpr bool kIsStored = true;
  static constexpr u32 kThreads = 256, kChunks = 4 * kThreads, kPerChunk = Chunk<Bits>::kSize;

  const Bits* keys;
  u64 lists, length;
  KeyOrder<Bits> order;
  Bits reversal;  // all ones to take the largest

  LW_DEVICE Rank rank(Bits key, u64 position) const {
    return rank_of<Rank>(order.encode(key) ^ reversal, position);
  }
  LW_DEVICE Bits key(Rank rank) const { return order.decode(static_cast<Bits>(key_of(rank)) ^ reversal); }
  LW_DEVICE Rank at(u64 list, u64 position) const { return rank(keys[list * length + position], position); }

  double candidate_cost() const { return finishing_cost(lists); }
  Arrays part(u64 first, u64 count) const { return {keys + first * length, count, length, order, reversal}; }

  struct Room {
    u64 first_place;
    u32 kept;
  };

  void keep(Queue queue, Candidates<Rank> candidates) const {
    const Arrays self = *this;
    const u64 slices = divide_up(length, kChunks * kPerChunk);
    for_each_block<Room, kThreads, 6>(queue, lists * slices,
                                      [=] LW_LAMBDA(Block<kThreads> block, Room & room, u64 i) {
                                        // One list is the usual case, and a division would delay its loads.
                                        const u64 list = self.lists == 1 ? 0 : i / slices;
                                        self.keep_slice(block, room, candidates, list, i - list * slices);
                                      });
  }

  // A slice is whole aligned chunks. The first also takes the keys before and after all the chunks.
  LW_DEVICE void keep_slice(Block<kThreads> block, Room& room, const Candidates<Rank>& candidates, u64 list,
                            u64 slice) const {
    const Bits* row = keys + list * length;
    const u64 head = lesser(-reinterpret_cast<u64>(row) % sizeof(Chunk<Bits>) / sizeof(Bits), length);
    const u64 chunks = (length - head) / kPerChunk, first = head + slice * kChunks * kPerChunk;
    const u32 count = static_cast<u32>(lesser<u64>(chunks - lesser(chunks, slice * kChunks), kChunks));
    Held<Chunk<Bits>, kChunks, kThreads> held;
    block.template each_held<kChunks>(count, [&](Item item) {
      held[item] =
          atomic::load_chunk<Load::streamed>(reinterpret_cast<const Chunk<Bits>*>(row + first) + item.index);
    });
    const Rank bound = candidates.bounds[list];
    block.each(slice == 0 ? static_cast<u32>(length - chunks * kPerChunk) + 1 : 1, [&](u32 i) {
      if (i == 0) return void(room.kept = 0);
      candidates.offer(list, at(list, i <= head ? i - 1 : chunks * kPerChunk + i - 1));
    });

    // A block takes its places together, because atomics on neighbouring counts would queue up in L2.
    u32 mine = 0;
    Held<u32, kChunks, kThreads> within;
    block.template each_held<kChunks>(count, [&](Item item) {
      within[item] = 0;
      LW_UNROLL
      for (u32 i = 0; i < kPerChunk; ++i)
        within[item] |=
            u32{rank(held[item].at[i], position_of_slot(first, item.index * kPerChunk + i)) <= bound} << i;
      if (within[item] != 0) mine += count_bits(within[item]);
    });
    u32 place = mine == 0 ? 0 : InBlock::fetch_add(&room.kept, mine);
    block.sync();
    if (room.kept == 0) return;
    block.each(1, [&](u32) {
      room.first_place = atomic::fetch_add<Order::relaxed>(candidates.counts + list, room.kept);
    });
    if (mine == 0 || room.first_place + room.kept > candidates.room(list)) return;
    Rank* out = candidates.of(list) + room.first_place;
    // Reading these few again saves the registers that would hold all the keys until now.
    block.template each_held<kChunks>(count, [&](Item item) {
      for (u32 left = within[item]; left != 0; left &= left - 1)
        out[place++] = at(list, first + item.index * kPerChunk + lowest_bit(left));
    });
  }

  // Narrow ranks have 32-bit positions, and 32-bit arithmetic is faster.
  static LW_DEVICE u64 position_of_slot(u64 first, u32 slot) {
    return sizeof(Rank) == 8 ? u64{static_cast<u32>(first) + slot} : first + slot;
  }
};

}  // namespace lanework::inline LW_BACKEND::selection
