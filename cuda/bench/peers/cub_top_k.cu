// Times cub::DeviceTopK on the select rows' work. Its results are unsorted, its ties fall anywhere, its
// indices have 32 bits, and its memory is allocated before the clock starts.
#ifdef __CUDACC__

#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

#include "peer.hpp"

template <class Key, class Element>
void measure(const std::string& row, u64 len, u64 k, int runs, Element element) {
  k = std::min(k, len);
  thrust::device_vector<Key> keys(len), chosen(k);
  thrust::device_vector<u32> indices(k);
  thrust::tabulate(keys.begin(), keys.end(), element);
  const auto unsorted = cuda::execution::require(cuda::execution::determinism::not_guaranteed,
                                                 cuda::execution::output_ordering::unsorted);
  std::size_t bytes = 0;
  const auto select = [&](void* scratch) {
    const auto status = cub::DeviceTopK::MinPairs(scratch, bytes, keys.data().get(), chosen.data().get(),
                                                  cuda::counting_iterator<u32>(0), indices.data().get(),
                                                  static_cast<u32>(len), static_cast<u32>(k), unsorted);
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  };
  select(nullptr);
  thrust::device_vector<char> scratch(bytes);
  const double seconds = median_seconds(runs, [] {}, [&] { select(scratch.data().get()); });

  thrust::sort(keys.begin(), keys.end());
  thrust::sort(chosen.begin(), chosen.end());
  if (!thrust::equal(chosen.begin(), chosen.end(), keys.begin()))
    throw std::runtime_error("the wrong keys were chosen");
  print_figure("select." + row, "CUB DeviceTopK", seconds * 1e3);
}

void measure_all(u32 size, int runs) {
  if (!is_wanted("select.")) return;
  const u64 large = u64{8} << size, small = large / 256;
  const auto uniform = [] __device__(u64 i) -> float { return (fmix(u32(i + 1)) >> 8) * 0x1p-24f; };
  measure<float>("large", large, 1000, runs, uniform);
  measure<u32>("ties", large, 1000, runs, [] __device__(u64 i) -> u32 { return fmix(u32(i + 1)) >> 28; });
  measure<u32>("descending", large, 1000, runs, [] __device__(u64 i) -> u32 { return ~u32(i); });
  measure<float>("many", large, small, runs, uniform);
  measure<float>("small", small, 1000, runs, uniform);
}

#endif
