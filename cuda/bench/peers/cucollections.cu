// Times cuCollections' static_map on the cuckoo rows' work, and prints JSON Lines: `cucollections SIZE RUNS`,
// with both as `lanework-bench run` takes them. `cargo xtask peers` installs the library and builds this.
#ifdef __CUDACC__

#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/tabulate.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cuco/static_map.cuh>
#include <string>
#include <vector>

using u32 = std::uint32_t;
using u64 = std::uint64_t;

__device__ u32 fmix(u32 x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

__device__ u64 fmix(u64 x) {
  x = (x ^ x >> 33) * 0xff51afd7ed558ccd;
  x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53;
  return x ^ x >> 33;
}

// The benchmark's order of queries.
__device__ u64 shuffled(u64 i, u32 log2_len) {
  for (const u64 odd : {0x9e3779b1u, 0x85ebca6bu}) {
    i = i * odd % (u64{1} << log2_len);
    i ^= i >> log2_len / 2;
  }
  return i;
}

// The median of the runs after a warm-up.
template <class Prepare, class Work>
void report(const std::string& row, u64 len, int runs, Prepare prepare, Work work) {
  std::vector<double> seconds;
  for (int run = 0; run <= runs; ++run) {
    prepare();
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    cudaDeviceSynchronize();
    if (run > 0)
      seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(seconds.begin(), seconds.end());
  std::printf("{\"name\": \"cuckoo.%s\", \"peer\": \"cuCollections\", \"value\": %f}\n", row.c_str(),
              len / seconds[runs / 2] / 1e9);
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

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("give a size and a number of runs");
  const u32 log2_len = std::stoul(arguments[1]) + 2;
  const int runs = std::stoi(arguments[2]);
  for (const int percent : {50, 90, 95}) measure<u32>(log2_len, runs, percent, "");
  measure<u64>(log2_len, runs, 80, "_u64");
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

#endif
