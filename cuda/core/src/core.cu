// The sorts and scans of <lanework/core/algorithms.hpp>: CUB's on the GPU, and their counterparts on the CPU.
// At the end are the few calls into the CUDA runtime that Rust needs.
#include <lanework/core/algorithms.hpp>

#if LW_CUDA
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#else
#include <array>
#include <utility>
#endif

namespace lanework::inline LW_BACKEND {

#if LW_CUDA

namespace {

// CUB's convention: a first call sizes the scratch memory, and a second does the work.
template <class Call>
void* call_cub(Queue queue, Call call, u64 least_bytes = 0) {
  size_t bytes = 0;
  check(call(nullptr, bytes));
  void* scratch = queue.scratch<u8>(greater<u64>(bytes, least_bytes));
  check(call(scratch, bytes));
  return scratch;
}

}  // namespace

template <class K, class V>
void* sort_into(Queue queue, Pairs<K, V> input, K* keys, V* values, u32 bits) {
  if (input.count > kMax<u32>) throw Failure{"a sort takes fewer than 2^32 keys"};
  const u32 count = static_cast<u32>(input.count);
  const auto call = [&](void* scratch, size_t& bytes) {
    return values ? cub::DeviceRadixSort::SortPairs(scratch, bytes, input.keys, keys, input.values, values,
                                                    count, 0, bits, queue.stream())
                  : cub::DeviceRadixSort::SortKeys(scratch, bytes, input.keys, keys, count, 0, bits,
                                                   queue.stream());
  };
  return call_cub(queue, call, input.count * (sizeof(K) + (values ? sizeof(V) : 0)));
}

void exclusive_sum(Queue queue, u64* weights, u64 count) {
  call_cub(queue, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, weights, weights, count + 1, queue.stream());
  });
}

#else

namespace {

constexpr u64 kChunk = 1 << 16;

template <class Body>
void for_each_chunk(u64 count, Body body) {
  detail::share_out(count, kChunk, [&](u64 begin, u64 end) { body(begin / kChunk, begin, end); });
}

// One pass of a least-significant-digit radix sort. Does nothing and returns false if the digit never varies.
template <class K, class V>
bool sort_by_byte(Pairs<K, V> input, u32 shift, K* keys, V* values) {
  std::vector<std::array<u64, 256>> places(divide_up(input.count, kChunk));
  for_each_chunk(input.count, [&](u64 chunk, u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) ++places[chunk][input.keys[i] >> shift & 255];
  });
  u64 placed = 0;
  for (u32 digit = 0; digit < 256; ++digit) {
    const u64 before = placed;
    for (auto& chunk : places) placed += std::exchange(chunk[digit], placed);
    if (placed - before == input.count) return false;
  }
  for_each_chunk(input.count, [&](u64 chunk, u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) {
      const u64 place = places[chunk][input.keys[i] >> shift & 255]++;
      keys[place] = input.keys[i];
      if (values) values[place] = input.values[i];
    }
  });
  return true;
}

}  // namespace

template <class K, class V>
void* sort_into(Queue queue, Pairs<K, V> input, K* keys, V* values, u32 bits) {
  const u64 key_words = divide_up(input.count * sizeof(K), 8);
  u64* spare = queue.scratch<u64>(key_words + (values ? divide_up(input.count * sizeof(V), 8) : 0));
  K* key_columns[] = {reinterpret_cast<K*>(spare), keys};
  V* value_columns[] = {values ? reinterpret_cast<V*>(spare + key_words) : nullptr, values};
  for (u32 shift = 0, into = 0; shift < bits; shift += 8) {
    if (!sort_by_byte(input, shift, key_columns[into], value_columns[into])) continue;
    input = {key_columns[into], value_columns[into], input.count};
    into ^= 1;
  }
  if (input.keys != keys) {
    std::copy_n(input.keys, input.count, keys);
    if (values) std::copy_n(input.values, input.count, values);
  }
  return spare;
}

void exclusive_sum(Queue, u64* weights, u64 count) {
  std::vector<u64> bases(divide_up(count, kChunk));
  for_each_chunk(count, [&](u64 chunk, u64 begin, u64 end) {
    u64 sum = 0;
    for (u64 i = begin; i < end; ++i) sum += weights[i];
    bases[chunk] = sum;
  });
  u64 total = 0;
  for (u64& base : bases) total += std::exchange(base, total);
  for_each_chunk(count, [&](u64 chunk, u64 begin, u64 end) {
    for (u64 i = begin, sum = bases[chunk]; i < end; ++i) sum += std::exchange(weights[i], sum);
  });
  weights[count] = total;
}

#endif

template void* sort_into(Queue, Pairs<u32, u32>, u32*, u32*, u32);
template void* sort_into(Queue, Pairs<u32, u64>, u32*, u64*, u32);
template void* sort_into(Queue, Pairs<u64, u32>, u64*, u32*, u32);
template void* sort_into(Queue, Pairs<u64, u64>, u64*, u64*, u32);

}  // namespace lanework::inline LW_BACKEND

#if LW_CUDA

namespace {
__global__ void do_nothing() {}
}  // namespace

lw_u32 lw_toolkit_version() { return CUDART_VERSION; }

lw_u64 lw_capture_id(void* stream) {
  cudaStreamCaptureStatus status;
  unsigned long long id = 0;
  cudaStreamGetCaptureInfo(static_cast<cudaStream_t>(stream), &status, &id);
  return id;
}

lw_u32 lw_hold_for_graph(void* stream, void* held, void (*release)(void*)) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  cudaUserObject_t object;
  if (cudaStreamGetCaptureInfo(static_cast<cudaStream_t>(stream), &status, nullptr, &graph) != cudaSuccess ||
      status != cudaStreamCaptureStatusActive ||
      cudaUserObjectCreate(&object, held, release, 1, cudaUserObjectNoDestructorSync) != cudaSuccess) {
    release(held);
    return 0;
  }
  const cudaError_t retained = cudaGraphRetainUserObject(graph, object, 1, 0);
  cudaUserObjectRelease(object, 1);
  return retained == cudaSuccess;
}

lw_u32 lw_lacks_code_for_this_gpu() {
  cudaFuncAttributes attributes;
  const cudaError_t status = cudaFuncGetAttributes(&attributes, do_nothing);
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
         status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound ||
         status == cudaErrorJitCompilationDisabled;
}

#endif
