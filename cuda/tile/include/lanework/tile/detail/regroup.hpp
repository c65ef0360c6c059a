// Makes a large batch of lookups cache-friendly by partitioning it.
//
// In the batch's own order, each key costs a random access to DRAM. So the keys are scattered into 256
// partitions, each for a part of the structure that fits in L2, and their answers are gathered back into
// order afterwards. That is three more passes (count, scatter, gather), all of them coalesced. Not for NVRTC.
#pragma once

#include <lanework/core/hardware.hpp>
#include <lanework/tile/block.hpp>
#include <lanework/tile/coalesce.hpp>
#include <utility>

namespace lanework::inline LW_BACKEND::detail {

inline constexpr u32 kPartitionsLog2 = 8, kPartitions = 1 << kPartitionsLog2;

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

// Each block partitions one chunk of the batch in shared memory. This records how, so that `restore_order`
// can invert it.
template <class K>
struct Permutation {
  static constexpr u32 kChunk = sizeof(K) > 8 ? 2048 : 4096, kThreads = kChunk / 8;
  using Position = unsigned short;
  struct alignas(16) EightPositions {
    Position at[8];
  };

  u32* counts;          // for each partition
  u32* ends;            // each partition's write cursor
  u32* shifts;          // for each chunk and partition: index in the output less index in the grouped chunk
  Position* positions;  // of each key in its grouped chunk
  u8* partitions;       // of each key, and after `partition_keys`, of each place in a grouped chunk

  static LW_DEVICE u32 keys_in(u64 chunk, u64 count) {
    return static_cast<u32>(lesser<u64>(count - chunk * kChunk, kChunk));
  }
};

struct CountPartitions;
struct FindPartitionStarts;
struct PartitionKeys;
struct RestoreOrder;

template <class K, class WayOf>
void count_partitions(Queue queue, Permutation<K> permutation, const K* keys, u64 count, WayOf partition_of) {
  constexpr u32 kChunk = Permutation<K>::kChunk, kThreads = 256;
  using Storage = u32[kPartitions];
  queue.zero(permutation.counts, kPartitions);
  for_each_block<Storage, kThreads, 4, CountPartitions>(
      queue, divide_up(count, kChunk), [=] LW_LAMBDA(Block<kThreads> block, Storage & counts, u64 chunk) {
        const u32 size = Permutation<K>::keys_in(chunk, count);
        ItemRegisters<K, kChunk, kThreads> held;
        block.template each_item<kChunk>(size,
                                         [&](Item item) { held[item] = keys[chunk * kChunk + item.index]; });
        block.each(kPartitions, [&](u32 partition) { counts[partition] = 0; });
        block.template each_item<kChunk>(size, [&](Item item) {
          const u32 partition = partition_of(held[item]);
          permutation.partitions[chunk * kChunk + item.index] = static_cast<u8>(partition);
          SharedMemory::fetch_add(counts + partition, 1);
        });
        block.sync();
        block.each(kPartitions, [&](u32 partition) {
          atomic::add<Order::relaxed>(permutation.counts + partition, counts[partition]);
        });
      });
  queue.for_each<FindPartitionStarts>(kPartitions, [=] LW_LAMBDA(u64 partition) {
    u32 start = 0;
    LW_UNROLL
    for (u32 other = 0; other < kPartitions; ++other)
      start += other < partition ? permutation.counts[other] : 0;
    permutation.ends[partition] = start;
  });
}

template <class T, u32 Size>
struct GroupedChunk {
  T elements[Size];
  u8 tags[Size];  // each key's partition, or whether it was found
  u32 starts[kPartitions], shifts[kPartitions];
  u32 total;
};

template <class K>
void partition_keys(Queue queue, Permutation<K> permutation, const K* keys, u64 count, K* grouped) {
  constexpr u32 kChunk = Permutation<K>::kChunk, kThreads = Permutation<K>::kThreads;
  using Storage = GroupedChunk<K, kChunk>;
  for_each_block<Storage, kThreads, 3, PartitionKeys>(
      queue, divide_up(count, kChunk), [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 chunk) {
        const u32 size = Permutation<K>::keys_in(chunk, count);
        const u64 first = chunk * kChunk;
        ItemRegisters<K, kChunk, kThreads> held;
        ItemRegisters<u32, kChunk, kThreads> partition_and_rank;
        block.template each_item<kChunk>(size, [&](Item item) {
          held[item] = keys[first + item.index];
          partition_and_rank[item] = permutation.partitions[first + item.index];
        });
        block.each(kPartitions, [&](u32 partition) {
          shared.starts[partition] = 0;
          if (partition == 0) shared.total = 0;
        });
        block.template each_item<kChunk>(size, [&](Item item) {
          partition_and_rank[item] |= SharedMemory::fetch_add(shared.starts + partition_and_rank[item], 1)
                                      << kPartitionsLog2;
        });
        block.sync();
        block.each(kPartitions, [&](u32 partition) {
          const u32 members = shared.starts[partition];
          const u32 start = shared.starts[partition] = SharedMemory::fetch_add(&shared.total, members);
          permutation.shifts[chunk * kPartitions + partition] = shared.shifts[partition] =
              GlobalMemory::fetch_add(permutation.ends + partition, members) - start;
        });
        block.template each_item<kChunk>(size, [&](Item item) {
          const u32 partition = partition_and_rank[item] % kPartitions,
                    place = shared.starts[partition] + partition_and_rank[item] / kPartitions;
          shared.elements[place] = held[item];
          shared.tags[place] = static_cast<u8>(partition);
          permutation.positions[first + item.index] = static_cast<typename Permutation<K>::Position>(place);
        });
        block.sync();
        block.template each_item<kChunk>(size, [&](Item item) {
          const u8 partition = permutation.partitions[first + item.index] = shared.tags[item.index];
          grouped[shared.shifts[partition] + item.index] = shared.elements[item.index];
        });
      });
}

template <class K, class V>
void restore_order(Queue queue, Permutation<K> permutation, Lookups<K, V> grouped, Lookups<K, V> out) {
  constexpr u32 kChunk = Permutation<K>::kChunk, kThreads = Permutation<K>::kThreads;
  using Storage = GroupedChunk<V, kChunk>;
  for_each_block<Storage, kThreads, 3, RestoreOrder>(
      queue, divide_up(out.count, kChunk), [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 chunk) {
        const u32 size = Permutation<K>::keys_in(chunk, out.count);
        const u64 first = chunk * kChunk;
        ItemRegisters<u32, kChunk, kThreads> partition_and_position;
        block.template each_item<kChunk>(size, [&](Item item) {
          partition_and_position[item] = permutation.partitions[first + item.index] |
                                         u32{permutation.positions[first + item.index]} << kPartitionsLog2;
        });
        block.each(kPartitions, [&](u32 partition) {
          shared.shifts[partition] = permutation.shifts[chunk * kPartitions + partition];
        });
        ItemRegisters<V, kChunk, kThreads> values{};
        ItemRegisters<u32, kChunk, kThreads> bytes;
        const auto source = [&](Item item) {
          return shared.shifts[partition_and_position[item] % kPartitions] + item.index;
        };
        block.template each_item<kChunk>(size, [&](Item item) {
          if (out.values) values[item] = grouped.values[source(item)];
          bytes[item] = grouped.validity[source(item) / 8];
        });
        block.template each_item<kChunk>(size, [&](Item item) {
          shared.elements[item.index] = values[item];
          shared.tags[item.index] = bytes[item] >> source(item) % 8 & 1;
        });
        block.sync();
        block.template each_item<kChunk>(out.values ? size : 0, [&](Item item) {
          out.values[first + item.index] = shared.elements[partition_and_position[item] / kPartitions];
        });
        block.template each_item<kChunk / 8>(divide_up(size, 8), [&](Item byte) {
          const u32 begin = 8 * byte.index;
          u32 bits = 0;
          if (begin + 8 <= size) {
            const auto places = *reinterpret_cast<const typename Permutation<K>::EightPositions*>(
                permutation.positions + first + begin);
            LW_UNROLL
            for (u32 bit = 0; bit < 8; ++bit) bits |= u32{shared.tags[places.at[bit]]} << bit;
          } else {
            for (u32 i = begin; i < size; ++i)
              bits |= u32{shared.tags[permutation.positions[first + i]]} << i % 8;
          }
          out.validity[first / 8 + byte.index] = static_cast<u8>(bits);
        });
      });
}

// Whether a structure is large enough for the three passes to pay, given a few keys for each of its lines.
inline bool is_beyond_cache(u64 bytes) {
  return bytes >= (LW_CUDA ? hardware().scaled_by_l2(256 << 20) : 16 << 20);
}

// Has `answer(Lookups)` queue the lookups, in partitioned order. `partition_of(key)` runs on the device.
// Returns false, with nothing queued, if there is no memory for that.
template <class K, class V, class WayOf, class Answer>
bool answer_regrouped(Queue queue, Lookups<K, V> all, WayOf partition_of, Answer answer) {
  constexpr u64 kMostKeys = 1 << 27;
  const u64 chunks = divide_up(lesser(all.count, kMostKeys), Permutation<K>::kChunk),
            capacity = chunks * Permutation<K>::kChunk;
  const u64 value_bytes = all.values ? sizeof(V) : 0;
  u8* memory = queue.scratch_if_any<u8>(capacity * (sizeof(K) + value_bytes + 3) + capacity / 8 +
                                        (chunks + 2) * kPartitions * 4);
  if (memory == nullptr) return false;
  const auto take = [&]<class T>(T*& column, u64 count) {
    column = reinterpret_cast<T*>(std::exchange(memory, memory + count * sizeof(T)));
  };
  K* keys;
  Lookups<K, V> grouped{};
  Permutation<K> permutation;
  take(keys, capacity);
  if (all.values) take(grouped.values, capacity);
  take(grouped.validity, capacity / 8);
  take(permutation.counts, kPartitions);
  take(permutation.ends, kPartitions);
  take(permutation.shifts, chunks * kPartitions);
  take(permutation.positions, capacity);
  take(permutation.partitions, capacity);
  grouped.keys = keys;

  for (u64 first = 0; first < all.count; first += capacity) {
    const Lookups<K, V> slice = all.slice(first, capacity);
    grouped.count = slice.count;
    count_partitions(queue, permutation, slice.keys, slice.count, partition_of);
    partition_keys(queue, permutation, slice.keys, slice.count, keys);
    answer(grouped);
    restore_order(queue, permutation, grouped, slice);
  }
  return true;
}

}  // namespace lanework::inline LW_BACKEND::detail
