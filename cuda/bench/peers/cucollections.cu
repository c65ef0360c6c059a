// Times cuCollections' static_map on the work of the cuckoo rows and of the everyday map rows.
#ifdef __CUDACC__

#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/tabulate.h>
#include <thrust/transform.h>

#include <array>
#include <cuco/static_map.cuh>

#include "peer.hpp"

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

// Its default, linear probing by groups of 4 in buckets of 1 slot, which suits small batches at a low load.
using DefaultMap = cuco::static_map<u64, u64>;

struct KeyOf {
  __device__ u64 operator()(u64 pair) const { return fmix(pair + 1); }
};

struct NewPair {
  u64 first;

  __device__ cuco::pair<u64, u64> operator()(u64 i) const { return {KeyOf{}(first + i), first + i}; }
};

struct HeldValue {
  u64 start;
  u32 log2_len;

  __device__ u64 operator()(u64 i) const { return shuffled(start + i, log2_len); }
};

// The seconds that a batch of hits takes, and one of new keys, in a map at load 0.5. Each run has fresh keys.
template <class Table>
std::array<double, 2> time_everyday(u32 log2_len, u64 batch, int runs) {
  const u64 len = u64{1} << log2_len;
  Table map(2 * len, cuco::empty_key<u64>(0), cuco::empty_value<u64>(~u64{0}));
  thrust::device_vector<cuco::pair<u64, u64>> pairs;
  u64 added = 0, drawn = 0;
  const auto make_pairs = [&](u64 count) {
    pairs.resize(count);
    thrust::tabulate(pairs.begin(), pairs.end(), NewPair{added});
    added += count;
  };
  const auto insert = [&] { map.insert_async(pairs.begin(), pairs.end()); };
  make_pairs(len);
  insert();

  thrust::device_vector<u64> keys(batch), found(batch), expected(batch);
  const auto make_keys = [&] {
    thrust::tabulate(expected.begin(), expected.end(), HeldValue{drawn, log2_len});
    thrust::transform(expected.begin(), expected.end(), keys.begin(), KeyOf{});
    drawn += batch;
  };
  const double get =
      median_seconds(runs, make_keys, [&] { map.find_async(keys.begin(), keys.end(), found.begin()); });
  if (!thrust::equal(found.begin(), found.end(), expected.begin()))
    throw std::runtime_error("a lookup gave a wrong answer");
  const double put = median_seconds(runs, [&] { make_pairs(batch); }, insert);
  if (map.size() != added) throw std::runtime_error("some keys are missing");
  return {get, put};
}

// Each row gets the faster of two configurations.
void measure_everyday(u32 size, int runs, u64 batch, const std::string& suffix) {
  batch = std::min(batch, u64{1} << (size - 5));
  runs = std::max(runs, 15);
  const auto one = time_everyday<DefaultMap>(size + 2, batch, runs),
             other = time_everyday<Map<u64>>(size + 2, batch, runs);
  print_figure("everyday.map_get" + suffix, "cuCollections", 1e6 * std::min(one[0], other[0]));
  print_figure("everyday.map_insert" + suffix, "cuCollections", 1e6 * std::min(one[1], other[1]));
}

void measure_all(u32 size, int runs) {
  if (is_wanted("everyday.map")) {
    measure_everyday(size, runs, 1 << 16, "_64k");
    measure_everyday(size, runs, 1 << 20, "_1m");
  }
  if (!is_wanted("cuckoo.")) return;
  for (const int percent : {50, 90, 95}) measure<u32>(size + 2, runs, percent, "");
  measure<u64>(size + 2, runs, 80, "_u64");
}

#endif
