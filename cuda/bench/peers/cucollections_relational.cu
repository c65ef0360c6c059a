// Times cuCollections on the work of the group-by and join rows. Its tables are sized for the rows, and are
// allocated beforehand, as are its outputs. Clearing them is timed.
#ifdef __CUDACC__

#include <thrust/device_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/tabulate.h>

#include <cuco/static_map.cuh>
#include <cuco/static_multiset.cuh>
#include <cuco/utility/reduction_functors.cuh>

#include "peer.hpp"

template <class T>
const T* address_of(const thrust::device_vector<T>& column) {
  return thrust::raw_pointer_cast(column.data());
}

void measure_group_sum(u64 len, int runs) {
  thrust::device_vector<cuco::pair<u64, u64>> pairs(len);
  thrust::tabulate(pairs.begin(), pairs.end(), [] __device__(u64 i) -> cuco::pair<u64, u64> {
    return {static_cast<u64>(exp(18 * 0x1p-64 * fmix(i + 1))) * 0x9e3779b97f4a7c15, i};
  });
  cuco::static_map<u64, u64, cuco::extent<std::size_t>, cuda::thread_scope_device, cuda::std::equal_to<u64>,
                   cuco::linear_probing<1, cuco::default_hash_function<u64>>>
      map(len + len / 2, cuco::empty_key<u64>(0), cuco::empty_value<u64>(0));
  thrust::device_vector<u64> keys(len), sums(len);
  const double seconds = median_seconds(
      runs, [] {},
      [&] {
        map.clear_async();
        map.insert_or_apply_async(pairs.begin(), pairs.end(), u64{0}, cuco::reduce::plus{});
        map.retrieve_all(keys.begin(), sums.begin());
      });
  if (thrust::reduce(sums.begin(), sums.end()) != len * (len - 1) / 2)
    throw std::runtime_error("the sums are wrong");
  print_figure("relational.group_sum", "cuCollections", 1e3 * seconds);
}

// An entry has a key's 32-bit hash above its row.
struct EntryOf {
  const u64* keys;

  __device__ u64 operator()(u64 row) const { return fmix(keys[row]) << 32 | row; }
};

struct HashOfEntry {
  u32 seed = 0;

  __host__ __device__ HashOfEntry(u32 given = 0) : seed(given) {}
  __device__ u32 operator()(u64 entry) const { return fmix(static_cast<u32>(entry >> 32) + seed); }
};

struct SameKey {
  const u64 *left, *right;

  __device__ bool operator()(u64 probing, u64 built) const {
    return probing >> 32 == built >> 32 && left[static_cast<u32>(probing)] == right[static_cast<u32>(built)];
  }
};

void measure_join(u32 log2_len, int runs) {
  const u64 len = u64{1} << log2_len;
  thrust::device_vector<u64> left(len), right(len), left_rows(len), right_rows(len);
  thrust::tabulate(left.begin(), left.end(), [=] __device__(u64 row) -> u64 {
    return fmix(shuffled(shuffled(row, log2_len), log2_len) + 1);
  });
  thrust::tabulate(right.begin(), right.end(),
                   [=] __device__(u64 row) -> u64 { return fmix(shuffled(row, log2_len) / 4 + 1); });
  using Probing = cuco::double_hashing<2, HashOfEntry>;
  cuco::static_multiset<u64, cuco::extent<std::size_t>, cuda::thread_scope_device, cuda::std::equal_to<u64>,
                        Probing, cuco::cuda_allocator<u64>, cuco::storage<2>>
      set(2 * len, cuco::empty_key<u64>(~u64{0}));
  const auto entries = [](const thrust::device_vector<u64>& keys) {
    return thrust::make_transform_iterator(thrust::counting_iterator<u64>(0), EntryOf{address_of(keys)});
  };
  const SameKey same{address_of(left), address_of(right)};
  const double seconds = median_seconds(
      runs, [] {},
      [&] {
        set.clear_async();
        set.insert_async(entries(right), entries(right) + len);
        if (set.count(entries(left), entries(left) + len, same, set.hash_function()) != len)
          throw std::runtime_error("the count is wrong");
        set.retrieve(entries(left), entries(left) + len, same, set.hash_function(), left_rows.begin(),
                     right_rows.begin());
      });
  print_figure("relational.join", "cuCollections", 1e3 * seconds);
}

void measure_all(u32 size, int runs) {
  if (is_wanted("relational.group_sum")) measure_group_sum(u64{2} << size, runs);
  if (is_wanted("relational.join")) measure_join(size + 1, runs);
}

#endif
