// Times cuCollections' static_map on the cuckoo rows' work.
#ifdef __CUDACC__

#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/tabulate.h>

#include <cuco/static_map.cuh>

#include "peer.hpp"

// The benchmark's order of queries.
__device__ u64 shuffled(u64 i, u32 log2_len) {
  for (const u64 odd : {0x9e3779b1u, 0x85ebca6bu}) {
    i = i * odd % (u64{1} << log2_len);
    i ^= i >> log2_len / 2;
  }
  return i;
}

template <class Prepare, class Work>
void report(const std::string& row, u64 len, int runs, Prepare prepare, Work work) {
  print_figure("cuckoo." + row, "cuCollections", len / median_seconds(runs, prepare, work) / 1e9);
}

// Its fastest configuration on an H100: double hashing, groups of 2 threads, and buckets of 4 slots.
template <class W>
using Map = cuco::static_map<W, W, cuco::extent<std::size_t>, cuda::thread_scope_device,
                             cuda::std::equal_to<W>, cuco::double_hashing<2, cuco::default_hash_function<W>>,
                             cuco::cuda_allocator<cuco::pair<W, W>>, cuco::storage<4>>;

template <class W>
void measure(u32 log2_len, int runs, int percent, const std::string& width) {
  const u64 len = u64{1} << log2_len;
  const std::string suffix = "_" + std::to_string(percent) + width;
  thrust::device_vector<cuco::pair<W, W>> pairs(len);
  thrust::device_vector<W> hits(len), misses(len), found(len), expected(len);
  thrust::tabulate(pairs.begin(), pairs.end(),
                   [] __device__(u64 i) -> cuco::pair<W, W> { return {fmix(W(i + 1)), W(i)}; });
  thrust::tabulate(hits.begin(), hits.end(),
                   [=] __device__(u64 i) -> W { return fmix(W(shuffled(i, log2_len) + 1)); });
  thrust::tabulate(misses.begin(), misses.end(), [=] __device__(u64 i) -> W { return fmix(W(len + i + 1)); });
  const auto check = [&] {
    if (!thrust::equal(found.begin(), found.end(), expected.begin()))
      throw std::runtime_error("a lookup gave a wrong answer");
  };

  // It reserves two keys. Key 0 is never drawn, and a miss is never inserted.
  const auto slots = static_cast<std::size_t>(len * 100.0 / percent);
  {
    Map<W> map(slots, cuco::empty_key<W>(0), cuco::empty_value<W>(~W{0}));
    report(
        "insert" + suffix, len, runs, [&] { map.clear(); },
        [&] { map.insert_async(pairs.begin(), pairs.end()); });
    report(
        "hit" + suffix, len, runs, [] {}, [&] { map.find_async(hits.begin(), hits.end(), found.begin()); });
    thrust::tabulate(expected.begin(), expected.end(),
                     [=] __device__(u64 i) -> W { return shuffled(i, log2_len); });
    check();
    report(
        "miss" + suffix, len, runs, [] {},
        [&] { map.find_async(misses.begin(), misses.end(), found.begin()); });
    thrust::fill(expected.begin(), expected.end(), ~W{0});
    check();
  }
  Map<W> map(slots, cuco::empty_key<W>(0), cuco::empty_value<W>(~W{0}), cuco::erased_key<W>(misses[0]));
  const auto refill = [&] {
    map.clear();
    map.insert_async(pairs.begin(), pairs.end());
  };
  report("erase" + suffix, len, runs, refill, [&] { map.erase_async(hits.begin(), hits.end()); });
  if (map.size() != 0) throw std::runtime_error("some keys are left");
}

void measure_all(u32 size, int runs) {
  for (const int percent : {50, 90, 95}) measure<u32>(size + 2, runs, percent, "");
  measure<u64>(size + 2, runs, 80, "_u64");
}

#endif
