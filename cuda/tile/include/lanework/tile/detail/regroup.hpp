// Answers a large batch of lookups in the order of a structure's memory.
//
// In the batch's own order, each key costs a random trip to memory. So the keys are dealt into 256 ways, each
// for a part of the structure that fits in the L2 cache, and their answers are put back in order afterwards.
// That is three passes, all of which read and write runs. Not for NVRTC.
#pragma once

#include <lanework/core/hardware.hpp>
#include <lanework/tile/block.hpp>
#include <lanework/tile/coalesce.hpp>
#include <utility>

namespace lanework::inline LW_BACKEND::detail {

inline constexpr u32 kWaysLog2 = 8, kWays = 1 << kWaysLog2;

// Columns of keys and their answers. `values` may be null.
template <class K, class V>
struct Lookups {
  const K* keys;
  V* values;
  u8* validity;
  u64 count;

  Lookups slice(u64 first, u64 most) const {
    return {keys + first, values ? values + first : nullptr, validity + first / 8,
            lesser(count - first, most)};
  }
};

// Each block groups a chunk of the batch on chip, and notes how, so that the same block can undo it.
template <class K>
struct Dealing {
  static constexpr u32 kChunk = sizeof(K) > 8 ? 2048 : 4096, kThreads = kChunk / 8;
  using Position = unsigned short;
  struct alignas(16) EightPositions {
    Position at[8];
  };

  u32* counts;          // for each way
  u32* ends;            // of what each way has been given so far
  u32* shifts;          // for each chunk and way, from a place in the grouped chunk to one among all the keys
  Position* positions;  // of each key in its grouped chunk
  u8* ways;             // of each key, and after `deal_keys`, of each place in a grouped chunk

  static LW_DEVICE u32 keys_in(u64 chunk, u64 count) {
    return static_cast<u32>(lesser<u64>(count - chunk * kChunk, kChunk));
  }
};

struct CountWays;
struct StartWays;
struct DealKeys;
struct RestoreOrder;

template <class K, class WayOf>
void count_ways(Queue queue, Dealing<K> dealing, const K* keys, u64 count, WayOf way_of) {
  constexpr u32 kChunk = Dealing<K>::kChunk, kThreads = 256;
  using Room = u32[kWays];
  queue.zero(dealing.counts, kWays);
  for_each_block<Room, kThreads, 4, CountWays>(
      queue, divide_up(count, kChunk), [=] LW_LAMBDA(Block<kThreads> block, Room & counts, u64 chunk) {
        const u32 size = Dealing<K>::keys_in(chunk, count);
        Held<K, kChunk, kThreads> held;
        block.template each_held<kChunk>(size,
                                         [&](Item item) { held[item] = keys[chunk * kChunk + item.index]; });
        block.each(kWays, [&](u32 way) { counts[way] = 0; });
        block.template each_held<kChunk>(size, [&](Item item) {
          const u32 way = way_of(held[item]);
          dealing.ways[chunk * kChunk + item.index] = static_cast<u8>(way);
          InBlock::fetch_add(counts + way, 1);
        });
        block.sync();
        block.each(kWays, [&](u32 way) { atomic::add<Order::relaxed>(dealing.counts + way, counts[way]); });
      });
  queue.for_each<StartWays>(kWays, [=] LW_LAMBDA(u64 way) {
    u32 start = 0;
    LW_UNROLL
    for (u32 other = 0; other < kWays; ++other) start += other < way ? dealing.counts[other] : 0;
    dealing.ends[way] = start;
  });
}

template <class T, u32 Size>
struct GroupedChunk {
  T elements[Size];
  u8 marks[Size];  // each key's way, or whether it was found
  u32 starts[kWays], shifts[kWays];
  u32 total;
};

template <class K>
void deal_keys(Queue queue, Dealing<K> dealing, const K* keys, u64 count, K* grouped) {
  constexpr u32 kChunk = Dealing<K>::kChunk, kThreads = Dealing<K>::kThreads;
  using Room = GroupedChunk<K, kChunk>;
  for_each_block<Room, kThreads, 3, DealKeys>(
      queue, divide_up(count, kChunk), [=] LW_LAMBDA(Block<kThreads> block, Room & room, u64 chunk) {
        const u32 size = Dealing<K>::keys_in(chunk, count);
        const u64 first = chunk * kChunk;
        Held<K, kChunk, kThreads> held;
        Held<u32, kChunk, kThreads> way_and_rank;
        block.template each_held<kChunk>(size, [&](Item item) {
          held[item] = keys[first + item.index];
          way_and_rank[item] = dealing.ways[first + item.index];
        });
        block.each(kWays, [&](u32 way) {
          room.starts[way] = 0;
          if (way == 0) room.total = 0;
        });
        block.template each_held<kChunk>(size, [&](Item item) {
          way_and_rank[item] |= InBlock::fetch_add(room.starts + way_and_rank[item], 1) << kWaysLog2;
        });
        block.sync();
        block.each(kWays, [&](u32 way) {
          const u32 members = room.starts[way];
          const u32 start = room.starts[way] = InBlock::fetch_add(&room.total, members);
          dealing.shifts[chunk * kWays + way] = room.shifts[way] =
              InDevice::fetch_add(dealing.ends + way, members) - start;
        });
        block.template each_held<kChunk>(size, [&](Item item) {
          const u32 way = way_and_rank[item] % kWays, place = room.starts[way] + way_and_rank[item] / kWays;
          room.elements[place] = held[item];
          room.marks[place] = static_cast<u8>(way);
          dealing.positions[first + item.index] = static_cast<typename Dealing<K>::Position>(place);
        });
        block.sync();
        block.template each_held<kChunk>(size, [&](Item item) {
          const u8 way = dealing.ways[first + item.index] = room.marks[item.index];
          grouped[room.shifts[way] + item.index] = room.elements[item.index];
        });
      });
}

template <class K, class V>
void restore_order(Queue queue, Dealing<K> dealing, Lookups<K, V> grouped, Lookups<K, V> out) {
  constexpr u32 kChunk = Dealing<K>::kChunk, kThreads = Dealing<K>::kThreads;
  using Room = GroupedChunk<V, kChunk>;
  for_each_block<Room, kThreads, 3, RestoreOrder>(
      queue, divide_up(out.count, kChunk), [=] LW_LAMBDA(Block<kThreads> block, Room & room, u64 chunk) {
        const u32 size = Dealing<K>::keys_in(chunk, out.count);
        const u64 first = chunk * kChunk;
        Held<u32, kChunk, kThreads> way_and_position;
        block.template each_held<kChunk>(size, [&](Item item) {
          way_and_position[item] =
              dealing.ways[first + item.index] | u32{dealing.positions[first + item.index]} << kWaysLog2;
        });
        block.each(kWays, [&](u32 way) { room.shifts[way] = dealing.shifts[chunk * kWays + way]; });
        Held<V, kChunk, kThreads> values{};
        Held<u32, kChunk, kThreads> bytes;
        const auto source = [&](Item item) {
          return room.shifts[way_and_position[item] % kWays] + item.index;
        };
        block.template each_held<kChunk>(size, [&](Item item) {
          if (out.values) values[item] = grouped.values[source(item)];
          bytes[item] = grouped.validity[source(item) / 8];
        });
        block.template each_held<kChunk>(size, [&](Item item) {
          room.elements[item.index] = values[item];
          room.marks[item.index] = bytes[item] >> source(item) % 8 & 1;
        });
        block.sync();
        block.template each_held<kChunk>(out.values ? size : 0, [&](Item item) {
          out.values[first + item.index] = room.elements[way_and_position[item] / kWays];
        });
        block.template each_held<kChunk / 8>(divide_up(size, 8), [&](Item byte) {
          const u32 begin = 8 * byte.index;
          u32 bits = 0;
          if (begin + 8 <= size) {
            const auto places = *reinterpret_cast<const typename Dealing<K>::EightPositions*>(
                dealing.positions + first + begin);
            LW_UNROLL
            for (u32 bit = 0; bit < 8; ++bit) bits |= u32{room.marks[places.at[bit]]} << bit;
          } else {
            for (u32 i = begin; i < size; ++i) bits |= u32{room.marks[dealing.positions[first + i]]} << i % 8;
          }
          out.validity[first / 8 + byte.index] = static_cast<u8>(bits);
        });
      });
}

// Whether a structure is large enough for the three passes to pay, given a few keys for each of its lines.
inline bool is_beyond_cache(u64 bytes) {
  return bytes >= (LW_CUDA ? hardware().scaled_by_l2(256 << 20) : 16 << 20);
}

// Has `answer(Lookups)` queue the lookups, way by way. `way_of(key)` runs on the device. Returns false, with
// nothing queued, if there is no memory for that.
template <class K, class V, class WayOf, class Answer>
bool answer_regrouped(Queue queue, Lookups<K, V> all, WayOf way_of, Answer answer) {
  constexpr u64 kMostKeys = 1 << 27;
  const u64 chunks = divide_up(lesser(all.count, kMostKeys), Dealing<K>::kChunk),
            room = chunks * Dealing<K>::kChunk;
  const u64 value_bytes = all.values ? sizeof(V) : 0;
  u8* memory =
      queue.scratch_if_any<u8>(room * (sizeof(K) + value_bytes + 3) + room / 8 + (chunks + 2) * kWays * 4);
  if (memory == nullptr) return false;
  const auto take = [&]<class T>(T*& column, u64 count) {
    column = reinterpret_cast<T*>(std::exchange(memory, memory + count * sizeof(T)));
  };
  K* keys;
  Lookups<K, V> grouped{};
  Dealing<K> dealing;
  take(keys, room);
  if (all.values) take(grouped.values, room);
  take(grouped.validity, room / 8);
  take(dealing.counts, kWays);
  take(dealing.ends, kWays);
  take(dealing.shifts, chunks * kWays);
  take(dealing.positions, room);
  take(dealing.ways, room);
  grouped.keys = keys;

  for (u64 first = 0; first < all.count; first += room) {
    const Lookups<K, V> slice = all.slice(first, room);
    grouped.count = slice.count;
    count_ways(queue, dealing, slice.keys, slice.count, way_of);
    deal_keys(queue, dealing, slice.keys, slice.count, keys);
    answer(grouped);
    restore_order(queue, dealing, grouped, slice);
  }
  return true;
}

}  // namespace lanework::inline LW_BACKEND::detail
