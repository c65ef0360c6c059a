// A merge sort inside a cooperative kernel, for a count that only the device knows. Blocks sort runs in
// shared memory, and the runs then merge four at a time: each element finds its place by binary search of the
// other three. Up to about 2^20 elements it is quicker than a radix sort's launches. Not for NVRTC.
#pragma once

#include <algorithm>
#include <lanework/tile/grid.hpp>

namespace lanework::inline LW_BACKEND {

// A key, and a number that tells it from equal ones, such as its position.
template <AnyWord K>
struct Tagged {
  K key;
  u32 tag;

  LW_ANYWHERE bool operator<(Tagged other) const {
    return key < other.key || (key == other.key && tag < other.tag);
  }
};

template <AnyWord K>
struct TaggedColumns {
  K* keys;
  u32* tags;

  static TaggedColumns in_scratch(Queue queue, u64 count) {
    return {queue.scratch<K>(count), queue.scratch<u32>(count)};
  }

  LW_DEVICE Tagged<K> operator[](u32 i) const { return {keys[i], tags[i]}; }
  LW_DEVICE void put(u32 i, Tagged<K> element) const { keys[i] = element.key, tags[i] = element.tag; }
  LW_DEVICE bool is_before(u32 i, Tagged<K> element) const {
    const K key = keys[i];
    return key < element.key || (key == element.key && tags[i] < element.tag);
  }
};

namespace detail {

template <AnyWord K>
struct SortedRun {
  static constexpr u32 kLength = 1024;
  K keys[kLength];
  u32 tags[kLength];
};

template <AnyWord K>
LW_DEVICE void sort_run([[maybe_unused]] Block<kGridBlockThreads> block,
                        [[maybe_unused]] SortedRun<K>& shared, TaggedColumns<K> columns, u32 count) {
  constexpr u32 kLength = SortedRun<K>::kLength;
#if LW_CUDA
  const TaggedColumns<K> on_chip{shared.keys, shared.tags};
  ItemRegisters<Tagged<K>, kLength, kGridBlockThreads> held;
  ItemRegisters<u32, kLength, kGridBlockThreads> places;
  block.each(count, [&](u32 i) { on_chip.put(i, columns[i]); });
  LW_NO_UNROLL
  for (u32 width = 1; width < count; width *= 2) {
    const auto other_run = [&](Item item) { return (item.index & -width) ^ width; };
    block.each_item<kLength>(
        count, [&](Item item) { held[item] = on_chip[item.index], places[item] = other_run(item); });
    LW_NO_UNROLL
    for (u32 step = width; step != 0; step /= 2) {
      block.each_item<kLength>(count, [&](Item item) {
        const u32 end = places[item] + step;
        if (end <= lesser(other_run(item) + width, count) && on_chip.is_before(end - 1, held[item]))
          places[item] = end;
      });
    }
    block.sync();
    block.each_item<kLength>(count, [&](Item item) {
      on_chip.put((item.index & ~width) + places[item] - other_run(item), held[item]);
    });
    block.sync();
  }
  block.each(count, [&](u32 i) { columns.put(i, on_chip[i]); });
#else
  Tagged<K> elements[kLength];
  for (u32 i = 0; i < count; ++i) elements[i] = columns[i];
  std::sort(elements, elements + count);
  for (u32 i = 0; i < count; ++i) columns.put(i, elements[i]);
#endif
}

}  // namespace detail

// Sorts the first `count` of `columns`, which all differ, with `spare` as more room of that size. Returns
// whichever of the two then has them. It ends with a barrier.
template <AnyWord K>
LW_OUT_OF_LINE TaggedColumns<K> sort_in_grid(Grid grid, TaggedColumns<K> columns, TaggedColumns<K> spare,
                                             u32 count) {
  using Run = detail::SortedRun<K>;
  constexpr u32 kFanIn = 4;
  // While there are blocks to spare, shorter runs save more than their merging costs.
  const u32 length = LW_CUDA && count <= 1 << 17 ? Run::kLength / kFanIn : Run::kLength;
  grid.each_block<Run>(divide_up<u64>(count, length),
                       [&](Block<kGridBlockThreads> block, Run& shared, u64 run) {
                         const u32 first = static_cast<u32>(run) * length;
                         detail::sort_run(block, shared, {columns.keys + first, columns.tags + first},
                                          lesser(count - first, length));
                       });
  grid.sync();
  for (u64 width = length; width < count; width *= kFanIn) {
    grid.each(count, [&](u64 i) {
      const Tagged<K> element = columns[static_cast<u32>(i)];
      const u64 first = i & ~(kFanIn * width - 1), own = i & ~(width - 1);
      u32 starts[kFanIn - 1], lengths[kFanIn - 1], below[kFanIn - 1] = {};
      LW_UNROLL
      for (u32 other = 0; other + 1 < kFanIn; ++other) {
        const u64 start = lesser<u64>(own ^ (other + 1) * width, count);
        starts[other] = static_cast<u32>(start),
        lengths[other] = static_cast<u32>(lesser<u64>(count - start, width));
      }
      LW_NO_UNROLL
      for (u32 step = static_cast<u32>(width); step != 0; step /= 2) {
        // The three loads don't depend on each other, so they overlap.
        K probed[kFanIn - 1];
        LW_UNROLL
        for (u32 other = 0; other + 1 < kFanIn; ++other)
          probed[other] = step <= lengths[other] - below[other]
                              ? columns.keys[starts[other] + below[other] + step - 1]
                              : 0;
        LW_UNROLL
        for (u32 other = 0; other + 1 < kFanIn; ++other) {
          if (step > lengths[other] - below[other] || probed[other] > element.key) continue;
          if (probed[other] < element.key ||
              columns.tags[starts[other] + below[other] + step - 1] < element.tag)
            below[other] += step;
        }
      }
      spare.put(static_cast<u32>(first + i - own) + below[0] + below[1] + below[2], element);
    });
    grid.sync();
    const TaggedColumns<K> merged = spare;
    spare = columns, columns = merged;
  }
  return columns;
}

}  // namespace lanework::inline LW_BACKEND
