// The sort of <lanework/core/algorithms.hpp>, for wide keys. It only compares them. Not for NVRTC.
#pragma once

#include <algorithm>
#include <lanework/core/algorithms.hpp>

#if LW_CUDA
#include <cub/device/device_merge_sort.cuh>
#endif

namespace lanework::inline LW_BACKEND {

#if LW_CUDA
namespace detail {
struct Precedes {
  template <class K>
  LW_DEVICE bool operator()(const K& a, const K& b) const {
    return a < b;
  }
};
}  // namespace detail
#endif

template <WideWord K>
void* merge_sort_into(Queue queue, Pairs<K, u32> input, K* keys, u32* values) {
  const u64 count = input.count;
#if LW_CUDA
  // One sort serves both cases, which halves the time to compile.
  if (!values) values = queue.zeroed<u32>(count);
  check(cudaMemcpyAsync(keys, input.keys, count * sizeof(K), cudaMemcpyDeviceToDevice, queue.stream()));
  if (input.values)
    check(
        cudaMemcpyAsync(values, input.values, count * sizeof(u32), cudaMemcpyDeviceToDevice, queue.stream()));
  size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    check(cub::DeviceMergeSort::StableSortPairs(scratch, bytes, keys, values, static_cast<u32>(count),
                                                detail::Precedes{}, queue.stream()));
  };
  sort(nullptr);
  void* scratch = queue.scratch<u8>(greater<u64>(bytes, count * (sizeof(K) + sizeof(u32))));
  return sort(scratch), scratch;
#else
  struct Pair {
    K key;
    u32 value;
    bool operator<(const Pair& other) const { return key < other.key; }
  };
  constexpr u64 kRun = 1 << 12;
  Pair *pairs = queue.scratch<Pair>(count), *spare = queue.scratch<Pair>(count);
  detail::share_out(count, kRun, [&](u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) pairs[i] = {input.keys[i], values ? input.values[i] : 0};
    std::stable_sort(pairs + begin, pairs + end);
  });
  for (u64 width = kRun; width < count; width *= 2, std::swap(pairs, spare)) {
    detail::share_out(count, 2 * width, [&](u64 begin, u64 end) {
      Pair* middle = pairs + lesser(begin + width, end);
      std::merge(pairs + begin, middle, middle, pairs + end, spare + begin);
    });
  }
  queue.for_each(count, [&](u64 i) {
    keys[i] = pairs[i].key;
    if (values) values[i] = pairs[i].value;
  });
  return spare;
#endif
}

}  // namespace lanework::inline LW_BACKEND
