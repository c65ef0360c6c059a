// Radix-partitions a batch into one bin for each region of the table, in one or two passes with a fan-out of
// up to 512.
//
// Hashes are even, so bins have a fixed size a little above the mean, and no pass has to count first. What
// doesn't fit, such as most of a key that repeats often, is left over for the direct path.
#pragma once

#include <cmath>
#include <lanework/cuckoo/batch/input.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct ScatterIntoBins;

// Columns with room for the whole batch. Here and in bins, a slot holds the key itself, 0 included.
template <class Table>
struct Leftovers {
  typename Table::Key* keys;
  typename Table::Value* values;
  u64* count;

  LW_DEVICE void put(u64 at, typename Table::Slot element) const {
    keys[at] = static_cast<typename Table::Key>(element.key());
    if constexpr (Table::kHasValues) values[at] = static_cast<typename Table::Value>(element.value());
  }

  LW_DEVICE void add(typename Table::Slot element) const { put(take_ticket<Order::relaxed>(count), element); }
};

template <class Slot>
struct Bins {
  Slot* elements;  // of the `count` bins from `first` on
  u32* offered;    // to each bin, which can be more than it took
  u32 first, count, capacity;
  u32 shift;  // from a region to its bin

  LW_DEVICE u32 size(u32 bin) const { return lesser(offered[bin], capacity); }
  LW_DEVICE Slot* begin(u32 bin) const { return elements + u64{bin - first} * capacity; }
  LW_DEVICE Slot at(u32 bin, u32 i) const { return begin(bin)[i]; }
};

// A batch as the first pass reads it: one bin with everything.
template <class Table>
struct OneBin {
  Batch<Table, OwnKeys> batch;
  u32 first, count, capacity;

  LW_DEVICE u32 size(u32) const { return capacity; }
  LW_DEVICE typename Table::Slot at(u32, u32 i) const {
    return Table::Slot::of(batch.keys[i], batch.value(i));
  }
};

inline constexpr u32 kMostFanoutLog2 = 9;

// With 8-byte elements, an H100 partitions 75 G/s in groups of 4,096, and 56 G/s in groups of 2,048.
template <class Slot>
struct ScatterStorage {
  static constexpr u32 kMostFanout = 1 << kMostFanoutLog2,
                       kElements = lesser<u32>(32768 / sizeof(Slot), 4096);
  Slot grouped[kElements];
  unsigned short digits[kElements];
  u32 starts[kMostFanout];   // each digit's count, and then where its group starts
  u32 to_bin[kMostFanout];   // from a position in `grouped` to one in the bin
  u32 to_left[kMostFanout];  // likewise, for the elements that the bin has no room for
  u32 total;
};

// Each block groups a few thousand elements by bin in shared memory, so that its writes are coalesced.
template <class Table, class Source>
void scatter(Queue queue, Table table, Source source, Bins<typename Table::Slot> bins, u32 fanout_log2,
             Leftovers<Table> left) {
  using Slot = typename Table::Slot;
  using Storage = ScatterStorage<Slot>;
  constexpr u32 kThreads = 512, kElements = Storage::kElements;
  const u32 blocks_per_bin = divide_up(source.capacity, kElements), fanout = 1u << fanout_log2;
  for_each_block<Storage, kThreads, 2, ScatterIntoBins>(
      queue, u64{source.count} * blocks_per_bin,
      [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 number) {
        const u32 from = source.first + static_cast<u32>(number) / blocks_per_bin,
                  first = static_cast<u32>(number) % blocks_per_bin * kElements;
        const u32 size = source.size(from);
        if (first >= size) return;
        const u32 count = lesser(size - first, kElements), first_bin = from << fanout_log2;

        ItemRegisters<Slot, kElements, kThreads> elements;
        ItemRegisters<u32, kElements, kThreads> digit_and_rank;
        block.template each_item<kElements>(
            count, [&](Item item) { elements[item] = source.at(from, first + item.index); });
        block.each(fanout, [&](u32 digit) {
          shared.starts[digit] = 0;
          if (digit == 0) shared.total = 0;
        });
        block.template each_item<kElements>(count, [&](Item item) {
          // Key 0 goes with the last region, which passes it on.
          const u32 home = lesser(table.place_of(elements[item]).home, table.raw.bucket_count - 1);
          const u32 digit = (home / kRegionBuckets >> bins.shift) - first_bin;
          digit_and_rank[item] = digit << 16 | SharedMemory::fetch_add(shared.starts + digit, 1);
        });
        block.sync();
        block.each(fanout, [&](u32 digit) {
          const u32 members = shared.starts[digit];
          const u32 start = shared.starts[digit] = SharedMemory::fetch_add(&shared.total, members);
          if (members == 0) return;
          const u32 at = GlobalMemory::fetch_add(bins.offered + first_bin + digit, members);
          const u32 taken = lesser(members, bins.capacity - lesser(at, bins.capacity));
          shared.to_bin[digit] = at - start;
          if (taken < members)
            shared.to_left[digit] =
                static_cast<u32>(GlobalMemory::fetch_add(left.count, members - taken)) - (start + taken);
        });
        block.template each_item<kElements>(count, [&](Item item) {
          const u32 digit = digit_and_rank[item] >> 16,
                    position = shared.starts[digit] + (digit_and_rank[item] & 0xffff);
          shared.grouped[position] = elements[item];
          shared.digits[position] = static_cast<unsigned short>(digit);
        });
        block.sync();
        block.template each_item<kElements>(count, [&](Item item) {
          const u32 digit = shared.digits[item.index], at = shared.to_bin[digit] + item.index;
          if (at < bins.capacity) {
            bins.begin(first_bin + digit)[at] = shared.grouped[item.index];
          } else {
            left.put(shared.to_left[digit] + item.index, shared.grouped[item.index]);
          }
        });
      });
}

// Partitions one batch, slice by slice.
template <class Table>
class Partitioner {
  using Slot = typename Table::Slot;
  // This bounds the scratch memory. Each slice costs a pass over the table.
  static constexpr u64 kMostElements = LW_CUDA ? 1 << 27 : 1 << 24;

 public:
  // Takes its scratch memory, if partitioning pays and there is enough.
  Partitioner(Queue queue, u32 bucket_count, u64 count)
      : queue_(queue),
        regions_(bucket_count / kRegionBuckets),
        slice_(divide_up(count, divide_up(count, kMostElements))) {
    // Reading and writing every region costs as much as a direct write for every second bucket.
    if (regions_ < (LW_CUDA ? 128 : 8) || slice_ < bucket_count) return;
    while (regions_ > 1u << bits_) ++bits_;
    fine_ = bins_of(0);
    if (bits_ > kMostFanoutLog2) {
      coarse_ = bins_of(bits_ / 2);
      // The second pass takes a quarter of the coarse bins at a time, and reuses its memory. For a smaller
      // batch, the launches would cost more than the memory is worth.
      group_ = !LW_CUDA || slice_ > kMostElements / 2 ? divide_up(coarse_.count, 4) : coarse_.count;
      fine_.count = group_ << coarse_.shift;
    }
    const auto take = [&]<class T>(T*& memory, u64 size) {
      return (memory = queue.scratch_if_any<T>(size)) != nullptr;
    };
    is_ready_ = take(left_.keys, slice_) && take(left_.values, Table::kHasValues ? slice_ : 0) &&
                take(coarse_.elements, u64{coarse_.count} * coarse_.capacity) &&
                take(fine_.elements, u64{fine_.count} * fine_.capacity) && take(counters_, counter_words());
    if (!is_ready_) return;
    left_.count = reinterpret_cast<u64*>(counters_);
    coarse_.offered = counters_ + 2;
    fine_.offered = coarse_.offered + coarse_.count;
  }

  bool is_ready() const { return is_ready_; }
  u64 slice() const { return slice_; }
  const Leftovers<Table>& left() const { return left_; }

  // Starts `left` afresh, and calls `apply(Bins)` until it has been given every region's bin.
  template <class Apply>
  void run(const Table& table, const Batch<Table, OwnKeys>& slice, Apply apply) const {
    const OneBin<Table> all{slice, 0, 1, static_cast<u32>(slice.count)};
    queue_.zero(counters_, counter_words());
    if (coarse_.count == 0) {
      scatter(queue_, table, all, fine_, bits_, left_);
      return apply(fine_);
    }
    scatter(queue_, table, all, coarse_, bits_ - coarse_.shift, left_);
    for (u32 first = 0; first < coarse_.count; first += group_) {
      Bins<Slot> from = coarse_, to = fine_;
      from.elements += u64{first} * from.capacity;
      from.first = first;
      from.count = lesser(group_, coarse_.count - first);
      to.first = first << from.shift;
      to.count = lesser(to.count, regions_ - to.first);
      scatter(queue_, table, from, to, from.shift, left_);
      apply(to);
    }
  }

 private:
  Bins<Slot> bins_of(u32 shift) const {
    const double mean = static_cast<double>(slice_) * (1u << shift) / regions_;
    const u32 capacity = divide_up(static_cast<u32>(mean * 1.01 + 5 * std::sqrt(mean)) + 1, 32) * 32;
    return {nullptr, nullptr, 0, divide_up(regions_, 1u << shift), capacity, shift};
  }

  // They lie together, so that one launch zeroes them.
  u64 counter_words() const { return 2 + coarse_.count + regions_; }

  Queue queue_;
  u32 regions_;
  u64 slice_;
  u32 bits_ = 0, group_ = 0;
  Bins<Slot> coarse_{}, fine_{};
  Leftovers<Table> left_{};
  u32* counters_ = nullptr;
  bool is_ready_ = false;
};

}  // namespace lanework::inline LW_BACKEND::cuckoo
