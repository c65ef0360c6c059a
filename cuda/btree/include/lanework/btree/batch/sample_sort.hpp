// A stable sort for batches of up to about a million keys, where each of a radix sort's many passes is too
// short to fill a GPU. It is sample sort (Frazer and McKellar, 1970), in two levels.
//
// Sampled keys, the *splitters*, cut the batch into bins, and a block cuts its bin likewise into spans. Equal
// keys are told apart by their positions, so those are about equally large whatever the keys are. Within a
// span, keys are seldom far from uniform, so its range is divided evenly into groups. A key then finds its
// place by comparing itself with the others of its group. Any sizes give the right order.
#pragma once

#include <algorithm>
#include <lanework/tile/detail/prefix_sums.hpp>

namespace lanework::inline LW_BACKEND::btree::sample_sort {

// The kernels' names.
struct RankSamples;
struct CountBins;
struct FillBins;
struct SortBins;

// A position leaves room in its word for the number of a bin or a group.
inline constexpr u32 kPositionBits = 22, kMostKeys = 1 << kPositionBits;
inline constexpr u32 kMostBins = 1024, kSamplesPerBin = 4;
inline constexpr u32 kMostSpans = 64, kGroups = 1024, kGroupsPerSpan = kGroups / kMostSpans;
// The keys that one block deals to the bins.
inline constexpr u32 kChunk = 4096, kChunkThreads = 512;

// A key above its position, so that one comparison has no branch.
template <Word K>
using Entry = Choose<sizeof(K) == 4, u64, __uint128_t>;

template <Word K>
LW_DEVICE Entry<K> entry_of(K key, u32 position) {
  return Entry<K>{key} << 8 * sizeof(K) | position;
}

// One position from each of `samples` equal stretches. Irregular, as batches are often interleaved runs.
LW_DEVICE u32 sampled_position(u32 sample, u32 samples, u32 count) {
  const u32 stride = count / samples, bits = (sample + 1) * 0x9e3779b1;
  const u32 first = sample * stride + lesser(sample, count % samples);
  return first + static_cast<u32>(u64{(bits ^ bits >> 15) * 0x85ebca6b} * stride >> 32);
}

template <class E>
LW_DEVICE u32 count_below(const E* entries, u32 count, E entry) {
  u32 below = 0;
#if LW_CUDA
#pragma unroll 4
#endif
  for (u32 i = 0; i < count; ++i) below += entries[i] < entry;
  return below;
}

// Splitters lie as a binary heap from index 1 on, so that the first steps of a search share no bank. This is
// the index of the one that starts a bin. `bins` is a power of two.
LW_DEVICE u32 heap_index(u32 bin, u32 bins) { return (bin + bins) >> (lowest_bit(bin) + 1); }

// One step of a search. After the last, it gives the number of bins plus the entry's bin.
template <class E>
LW_DEVICE u32 child_toward(const E* splitters, u32 index, E entry) {
  return 2 * index + (splitters[index] < entry);
}

// `block.each` of `f(i, load(i))`, with several loads in flight.
template <u32 Threads, class Load, class F>
LW_DEVICE void each_loaded(Block<Threads> block, u32 count, Load load, F f) {
  block.template each_loaded<2>(0u, count, load, f);
  block.sync();
}

template <Word K>
struct Bins {
  u32 key_count, count;
  Entry<K>* splitters;
  Entry<K>* entries;
  u32 *sizes, *starts;
  // For each key, its bin above its number within that. Later, likewise for each entry and its group.
  u32* places;
};

template <Word K>
struct SampleStorage {
  // The samples that one block ranks.
  static constexpr u32 kOwn = 32;
  K keys[kMostBins * kSamplesPerBin];
  u32 ranks[kOwn];
};

// Every block reads all the samples, and ranks a few. It also zeroes the sizes.
template <Word K, class KeyAt>
void choose_splitters(Queue queue, Bins<K> bins, KeyAt key_at) {
  using Storage = SampleStorage<K>;
  constexpr u32 kThreads = 1024, kOwn = Storage::kOwn;
  const u32 samples = bins.count * kSamplesPerBin, share = samples / (kThreads / kOwn);
  for_each_block<Storage, kThreads, 1, RankSamples>(
      queue, samples / kOwn, [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 number) {
        const u32 first = static_cast<u32>(number) * kOwn;
        const auto position = [&](u32 sample) { return sampled_position(sample, samples, bins.key_count); };
        each_loaded(
            block, samples, [&](u32 sample) { return key_at(position(sample)); },
            [&](u32 sample, K key) {
              shared.keys[sample] = key;
              if (sample < kOwn) shared.ranks[sample] = 0;
            });
        block.each(kThreads, [&](u32 i) {
          const u32 own = first + i % kOwn, begin = i / kOwn * share;
          const u32 middle = lesser(greater(own, begin), begin + share);
          const K key = shared.keys[own];
          u32 below = 0;
          for (u32 other = begin; other < middle; ++other) below += shared.keys[other] <= key;
          for (u32 other = middle; other < begin + share; ++other) below += shared.keys[other] < key;
          SharedMemory::fetch_add(shared.ranks + i % kOwn, below);
        });
        block.each(kOwn, [&](u32 i) {
          if (shared.ranks[i] % kSamplesPerBin != 0) return;
          const u32 bin = shared.ranks[i] / kSamplesPerBin;
          bins.sizes[bin] = 0;
          bins.splitters[bin == 0 ? 0 : heap_index(bin, bins.count)] =
              entry_of(shared.keys[first + i], position(first + i));
        });
      });
}

template <Word K>
struct CountingStorage {
  Entry<K> splitters[kMostBins];
  u32 sizes[kMostBins];
};

template <Word K, class KeyAt>
void count_bins(Queue queue, Bins<K> bins, KeyAt key_at) {
  using Storage = CountingStorage<K>;
  for_each_block<Storage, kChunkThreads, 2, CountBins>(
      queue, divide_up(bins.key_count, kChunk),
      [=] LW_LAMBDA(Block<kChunkThreads> block, Storage & shared, u64 chunk) {
        const u32 first = static_cast<u32>(chunk) * kChunk, size = bins.key_count - first;
        const auto each_key = [&](auto f) { block.template each_item<kChunk>(size, f); };
        ItemRegisters<K, kChunk, kChunkThreads> keys;
        ItemRegisters<u32, kChunk, kChunkThreads> places;
        each_key([&](Item item) { keys[item] = key_at(first + item.index), places[item] = 1; });
        // The next step's scattered stores take half as long if their lines are in the cache.
        each_key([&](Item item) { bins.entries[first + item.index] = 0; });
        each_loaded(
            block, bins.count, [&](u32 i) { return bins.splitters[i]; },
            [&](u32 i, Entry<K> splitter) { shared.splitters[i] = splitter, shared.sizes[i] = 0; });
        // A thread's searches overlap.
        LW_NO_UNROLL
        for (u32 level = 1; level < bins.count; level *= 2) {
          each_key([&](Item item) {
            places[item] =
                child_toward(shared.splitters, places[item], entry_of(keys[item], first + item.index));
          });
        }
        each_key([&](Item item) {
          const u32 bin = places[item] - bins.count;
          places[item] = bin << kPositionBits | SharedMemory::fetch_add(shared.sizes + bin, 1);
        });
        block.sync();
        const auto take_places = [&](u32 bin) {
          const u32 own = shared.sizes[bin];
          return own == 0 ? 0 : atomic::fetch_add<Order::relaxed>(bins.sizes + bin, own);
        };
        each_loaded(block, bins.count, take_places,
                    [&](u32 bin, u32 earlier) { shared.sizes[bin] = earlier; });
        each_key([&](Item item) {
          bins.places[first + item.index] = places[item] + shared.sizes[places[item] >> kPositionBits];
        });
      });
}

struct FillingStorage {
  u32 starts[kMostBins];
  detail::PrefixSums<kMostBins> sums;
};

template <Word K, class KeyAt>
void fill_bins(Queue queue, Bins<K> bins, KeyAt key_at) {
  using Storage = FillingStorage;
  for_each_block<Storage, kChunkThreads, 2, FillBins>(
      queue, divide_up(bins.key_count, kChunk),
      [=] LW_LAMBDA(Block<kChunkThreads> block, Storage & shared, u64 chunk) {
        const u32 first = static_cast<u32>(chunk) * kChunk, size = bins.key_count - first;
        ItemRegisters<K, kChunk, kChunkThreads> keys;
        ItemRegisters<u32, kChunk, kChunkThreads> places;
        block.template each_item<kChunk>(size, [&](Item item) {
          keys[item] = key_at(first + item.index), places[item] = bins.places[first + item.index];
        });
        each_loaded(
            block, kMostBins, [&](u32 bin) { return bin < bins.count ? bins.sizes[bin] : 0; },
            [&](u32 bin, u32 own) { shared.starts[bin] = own; });
        shared.sums.each(block, shared.starts,
                         [&](u32 bin, u32 before, u32) { shared.starts[bin] = before; });
        block.template each_item<kChunk>(size, [&](Item item) {
          bins.entries[shared.starts[places[item] >> kPositionBits] + places[item] % kMostKeys] =
              entry_of(keys[item], first + item.index);
        });
        if (chunk == 0) block.each(bins.count, [&](u32 bin) { bins.starts[bin] = shared.starts[bin]; });
      });
}

// In shared memory: how one bin is cut into spans, and those into groups.
template <Word K>
class Spans {
 public:
  // Returns how many spans there are. `samples` has room for `kMostSpans`.
  template <u32 Threads>
  LW_DEVICE u32 choose(Block<Threads> block, const Entry<K>* entries, u32 size, Entry<K>* samples) {
    const u32 count = lesser(1u << highest_bit(size / 4 + 1), kMostSpans);
    block.each(count - 1, [&](u32 i) { samples[i] = entries[sampled_position(i, count - 1, size)]; });
    block.each(count - 1, [&](u32 i) {
      const u32 span = count_below(samples, count - 1, samples[i]) + 1;
      splitters_[heap_index(span, count)] = lows_[span] = samples[i];
    });
    block.each(count, [&](u32 span) {
      // The first and the last have an open end, so their groups divide the range of all entries.
      if (span == 0) lows_[0] = 0;
      const Entry<K> width = span == 0 || span + 1 == count ? ~Entry<K>{0} : lows_[span + 1] - lows_[span];
      shifts_[span] = bits_needed(width / kGroupsPerSpan);
    });
    return count;
  }

  LW_DEVICE u32 group_of(Entry<K> entry, u32 count) const {
    u32 index = 1;
    LW_NO_UNROLL
    while (index < count) index = child_toward(splitters_, index, entry);
    const u32 span = index - count;
    return span * kGroupsPerSpan + static_cast<u32>((entry - lows_[span]) >> shifts_[span]);
  }

 private:
  Entry<K> splitters_[kMostSpans], lows_[kMostSpans];
  u32 shifts_[kMostSpans];
};

template <Word K>
struct BinStorage {
  static constexpr u32 kMostEntries = (40 << 10) / sizeof(Entry<K>);
  Entry<K> grouped[kMostEntries];
  Spans<K> spans;
  // The groups' sizes at first.
  u32 starts[kGroups + 1];
  detail::PrefixSums<kGroups> sums;
};

// A bin that is too large for shared memory is grouped in its part of `spare`.
template <Word K, class Emit>
void sort_bins(Queue queue, Bins<K> bins, Entry<K>* spare, Emit emit) {
  using Storage = BinStorage<K>;
  constexpr u32 kThreads = 512;
  for_each_block<Storage, kThreads, 3, SortBins>(
      queue, bins.count, [=] LW_LAMBDA(Block<kThreads> block, Storage & shared, u64 bin) {
        const u32 first = bins.starts[bin], size = bins.sizes[bin];
        const Entry<K>* entries = bins.entries + first;
        u32* places = bins.places + first;
        block.each(kGroups + 1, [&](u32 group) { shared.starts[group] = group < kGroups ? 0 : size; });
        const u32 spans = shared.spans.choose(block, entries, size, shared.grouped);
        each_loaded(
            block, size, [&](u32 i) { return entries[i]; },
            [&](u32 i, Entry<K> entry) {
              const u32 group = shared.spans.group_of(entry, spans);
              places[i] = group << kPositionBits | SharedMemory::fetch_add(shared.starts + group, 1);
            });
        shared.sums.each(block, shared.starts,
                         [&](u32 group, u32 before, u32) { shared.starts[group] = before; });

        struct Placed {
          Entry<K> entry;
          u32 place;
        };
        // An entry takes its group along, above its position.
        const auto finish = [&](Entry<K>* grouped) {
          each_loaded(
              block, size, [&](u32 i) { return Placed{entries[i], places[i]}; },
              [&](u32, Placed own) {
                const u32 group = own.place >> kPositionBits;
                grouped[shared.starts[group] + own.place % kMostKeys] = own.entry | group << kPositionBits;
              });
          block.each(size, [&](u32 i) {
            const Entry<K> entry = grouped[i];
            const u32 group = static_cast<u32>(entry) >> kPositionBits, start = shared.starts[group];
            emit(first + start + count_below(grouped + start, shared.starts[group + 1] - start, entry),
                 static_cast<K>(entry >> 8 * sizeof(K)), static_cast<u32>(entry) % kMostKeys);
          });
        };
        size <= Storage::kMostEntries ? finish(shared.grouped) : finish(spare + first);
      });
}

// Whether a GPU does this sooner than a radix sort, whose passes are in proportion to a key's width.
template <Word K>
bool suits(u64 count) {
  return 128 <= count && count <= sizeof(K) * 300'000;
}

inline u32 bins_for(u32 count) { return std::clamp(power_of_two_from(count / 512), 32u, kMostBins); }

// Calls `emit(place, key, position)` for each `key_at(position)`, of which there are from 128 to `kMostKeys`.
// Returns scratch memory for the caller to reuse, with room for two keys at each position.
template <Word K, class KeyAt, class Emit>
void* run(Queue queue, u32 count, KeyAt key_at, Emit emit) {
  const u32 bin_count = bins_for(count);
  Entry<K>* spare = queue.scratch<Entry<K>>(2 * count + bin_count);
  u32* words = queue.scratch<u32>(count + 2 * bin_count);
  const Bins<K> bins{count, bin_count,         spare + 2 * count,    spare + count,
                     words, words + bin_count, words + 2 * bin_count};
  choose_splitters(queue, bins, key_at);
  count_bins(queue, bins, key_at);
  fill_bins(queue, bins, key_at);
  sort_bins(queue, bins, spare, emit);
  return spare;
}

}  // namespace lanework::inline LW_BACKEND::btree::sample_sort
