// The sorts and scans of <lanework/core/algorithms.hpp>: CUB's on the GPU, and their counterparts on the CPU.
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
void call_cub(Queue queue, Call call) {
  size_t bytes = 0;
  check(call(nullptr, bytes));
  check(call(queue.scratch<u8>(bytes), bytes));
}

}  // namespace

template <class K, class V>
Pairs<K, V> sort(Queue queue, Pairs<K, V> input) {
  if (input.count > kMax<u32>) throw Failure{"a sort takes fewer than 2^32 keys"};
  const u32 count = static_cast<u32>(input.count);
  K* keys = queue.scratch<K>(count);
  V* values = input.values ? queue.scratch<V>(count) : nullptr;
  constexpr int bits = 8 * sizeof(K);
  call_cub(queue, [&](void* scratch, size_t& bytes) {
    return values ? cub::DeviceRadixSort::SortPairs(scratch, bytes, input.keys, keys, input.values, values,
                                                    count, 0, bits, queue.stream())
                  : cub::DeviceRadixSort::SortKeys(scratch, bytes, input.keys, keys, count, 0, bits,
                                                   queue.stream());
  });
  return {keys, values, count};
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
Pairs<K, V> sort(Queue queue, Pairs<K, V> input) {
  K* keys[2] = {queue.scratch<K>(input.count), queue.scratch<K>(input.count)};
  V* values[2] = {};
  for (V*& column : values) column = input.values ? queue.scratch<V>(input.count) : nullptr;
  for (u32 shift = 0, into = 0; shift < 8 * sizeof(K); shift += 8) {
    if (!sort_by_byte(input, shift, keys[into], values[into])) continue;
    input = {keys[into], values[into], input.count};
    into ^= 1;
  }
  return input;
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

template Pairs<u32, u32> sort(Queue, Pairs<u32, u32>);
template Pairs<u32, u64> sort(Queue, Pairs<u32, u64>);
template Pairs<u64, u32> sort(Queue, Pairs<u64, u32>);
template Pairs<u64, u64> sort(Queue, Pairs<u64, u64>);

namespace detail {

struct CheckOffsets;

void check_offsets(Queue queue, const u64* offsets, u64 count, u64 bytes, lw_offset_findings* out) {
  lw_offset_findings* findings = queue.zeroed<lw_offset_findings>(1);
  queue.for_each<CheckOffsets>(count, [=] LW_LAMBDA(u64 i) {
    const u64 start = offsets[i - (i > 0)], end = offsets[i];
    if (end > bytes || end < start) {
      atomic::fetch_max<Order::relaxed>(&findings->bad_from_end, count - i);
    } else if (end - start > atomic::load_hint(&findings->longest)) {
      atomic::fetch_max<Order::relaxed>(&findings->longest, end - start);
    }
  });
  *out = queue.read(findings);
}

constexpr lw_core_functions kCoreFunctions = {.check_offsets = Entry<check_offsets>::call};

}  // namespace detail
}  // namespace lanework::inline LW_BACKEND

const lw_core_functions* LW_EXPORT(lw_core)() { return &lanework::detail::kCoreFunctions; }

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
