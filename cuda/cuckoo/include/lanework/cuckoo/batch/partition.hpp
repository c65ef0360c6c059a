// Deals a batch into one bin for each region of the table, in passes of up to 512 ways.
//
// Hashes are even, so bins have a fixed size a little above the mean, and no pass has to count first. What
// doesn't fit, such as most of a key that repeats often, is left over for the direct path.
#pragma once

#include <cmath>
#include <lanework/cuckoo/batch/common.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

// Columns with room for the whole batch. Here and in bins, a slot holds the key itself, 0 included.
template <class Table>
struct Leftovers {
  typename Table::Key* keys;
  typename Table::Value* values;
  u32* count;

  LW_DEVICE void put(u32 at, typename Table::Slot element) const {
    keys[at] = static_cast<typename Table::Key>(element.key());
    if constexpr (Table::kHasValues) values[at] = static_cast<typename Table::Value>(element.value());
  }

  LW_DEVICE void add(typename Table::Slot element) const { put(take_ticket<Order::relaxed>(count), element); }
};

template <class Slot>
struct Bins {
  Slot* elements;
  u32* offered;  // to each bin, which can be more than it took
  u32 count, capacity;
  u32 shift;  // from a region to its bin

  LW_DEVICE u32 size(u32 bin) const { return lesser(offered[bin], capacity); }
  LW_DEVICE Slot* begin(u32 bin) const { return elements + u64{bin} * capacity; }
  LW_DEVICE Slot at(u32 bin, u32 i) const { return begin(bin)[i]; }
};

// A batch as the first pass reads it: one bin with everything.
template <class Table>
struct OneBin {
  Batch<Table, OwnKeys> batch;
  u32 count, capacity;

  LW_DEVICE u32 size(u32) const { return capacity; }
  LW_DEVICE typename Table::Slot at(u32, u32 i) const {
    return Table::Slot::of(batch.keys[i], batch.value(i));
  }
};

inline constexpr u32 kMostWaysLog2 = 9;

// With 8-byte elements, an H100 partitions 75 G/s in groups of 4,096, and 56 G/s in groups of 2,048.
template <class Slot>
struct DealingRoom {
  static constexpr u32 kWays = 1 << kMostWaysLog2, kElements = lesser<u32>(32768 / sizeof(Slot), 4096);
  Slot grouped[kElements];
  unsigned short ways[kElements];
  u32 starts[kWays];   // each way's count, and then where its group starts
  u32 to_bin[kWays];   // from a position in `grouped` to one in the bin
  u32 to_left[kWays];  // likewise, for the elements that the bin has no room for
  u32 total;
};

// Each block groups a few thousand elements by way on chip, so that it writes runs.
template <class Table, class Source>
void deal(Queue queue, Table table, Source source, Bins<typename Table::Slot> bins, u32 ways_log2,
          Leftovers<Table> left) {
  using Slot = typename Table::Slot;
  using Room = DealingRoom<Slot>;
  constexpr u32 kThreads = 512, kElements = Room::kElements;
  const u32 blocks_per_bin = divide_up(source.capacity, kElements), ways = 1u << ways_log2;
  for_each_block<Room, kThreads, 2>(
      queue, u64{source.count} * blocks_per_bin,
      [=] LW_LAMBDA(Block<kThreads> block, Room & room, u64 number) {
        const u32 from = static_cast<u32>(number) / blocks_per_bin,
                  first = static_cast<u32>(number) % blocks_per_bin * kElements;
        const u32 size = source.size(from);
        if (first >= size) return;
        const u32 count = lesser(size - first, kElements), first_bin = from << ways_log2;

        Held<Slot, kElements, kThreads> elements;
        Held<u32, kElements, kThreads> way_and_rank;
        block.template each_held<kElements>(
            count, [&](Item item) { elements[item] = source.at(from, first + item.index); });
        block.each(ways, [&](u32 way) {
          room.starts[way] = 0;
          if (way == 0) room.total = 0;
        });
        block.template each_held<kElements>(count, [&](Item item) {
          // Key 0 goes with the last region, which passes it on.
          const u32 home = lesser(table.place_of(elements[item]).home, table.raw.bucket_count - 1);
          const u32 way = (home / kRegionBuckets >> bins.shift) - first_bin;
          way_and_rank[item] = way << 16 | InBlock::fetch_add(room.starts + way, 1);
        });
        block.sync();
        block.each(ways, [&](u32 way) {
          const u32 members = room.starts[way];
          const u32 start = room.starts[way] = InBlock::fetch_add(&room.total, members);
          if (members == 0) return;
          const u32 at = InDevice::fetch_add(bins.offered + first_bin + way, members);
          const u32 taken = lesser(members, bins.capacity - lesser(at, bins.capacity));
          room.to_bin[way] = at - start;
          if (taken < members)
            room.to_left[way] = InDevice::fetch_add(left.count, members - taken) - (start + taken);
        });
        block.template each_held<kElements>(count, [&](Item item) {
          const u32 way = way_and_rank[item] >> 16,
                    position = room.starts[way] + (way_and_rank[item] & 0xffff);
          room.grouped[position] = elements[item];
          room.ways[position] = static_cast<unsigned short>(way);
        });
        block.sync();
        block.template each_held<kElements>(count, [&](Item item) {
          const u32 way = room.ways[item.index], at = room.to_bin[way] + item.index;
          if (at < bins.capacity) {
            bins.begin(first_bin + way)[at] = room.grouped[item.index];
          } else {
            left.put(room.to_left[way] + item.index, room.grouped[item.index]);
          }
        });
      });
}

// The scratch memory for batches of up to `most` elements, and one size of table.
template <class Table>
class Partitioner {
  using Slot = typename Table::Slot;

 public:
  // Counts are 32-bit.
  static constexpr u64 kMostElements = 1 << 30;

  // Reading and writing every region costs as much as a direct write for every second bucket.
  static bool pays(u32 bucket_count, u64 elements) {
    constexpr u32 kLeastRegions = LW_CUDA ? 128 : 8;
    return bucket_count >= kLeastRegions * kRegionBuckets && lesser(elements, kMostElements) >= bucket_count;
  }

  Partitioner(Queue queue, u32 bucket_count, u64 most)
      : left{queue.scratch<typename Table::Key>(most),
             Table::kHasValues ? queue.scratch<typename Table::Value>(most) : nullptr, queue.scratch<u32>(1)},
        queue_(queue) {
    const u32 regions = bucket_count / kRegionBuckets;
    while (regions > 1u << bits_) ++bits_;
    passes_ = divide_up(bits_, kMostWaysLog2);
    for (u32 pass = 0; pass < passes_; ++pass) {
      const u32 shift = bits_ * (passes_ - 1 - pass) / passes_, count = divide_up(regions, 1u << shift);
      const double mean = static_cast<double>(most) * (1u << shift) / regions;
      const u32 capacity = divide_up(static_cast<u32>(mean * 1.01 + 5 * std::sqrt(mean)) + 1, 32) * 32;
      levels_[pass] = {queue.scratch<Slot>(u64{count} * capacity), queue.scratch<u32>(count), count, capacity,
                       shift};
    }
  }

  // Starts `left` afresh.
  Bins<Slot> run(const Table& table, const Batch<Table, OwnKeys>& batch) const {
    queue_.zero(left.count, 1);
    for (u32 pass = 0; pass < passes_; ++pass) {
      const Bins<Slot>& bins = levels_[pass];
      queue_.zero(bins.offered, bins.count);
      if (pass == 0) {
        deal(queue_, table, OneBin<Table>{batch, 1, static_cast<u32>(batch.count)}, bins, bits_ - bins.shift,
             left);
      } else {
        deal(queue_, table, levels_[pass - 1], bins, levels_[pass - 1].shift - bins.shift, left);
      }
    }
    return levels_[passes_ - 1];
  }

  // Waits.
  Batch<Table, OwnKeys> leftovers() const {
    return Batch<Table, OwnKeys>({left.keys, left.values, queue_.read(left.count), nullptr, nullptr, 0});
  }

  const Leftovers<Table> left;

 private:
  Queue queue_;
  u32 bits_ = 0, passes_;
  Bins<Slot> levels_[3];
};

}  // namespace lanework::inline LW_BACKEND::cuckoo
