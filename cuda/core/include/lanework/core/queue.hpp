// Host code that launches work on either back end. Steps run in the order in which they were queued.
//
// A launch takes its `Name` as a type that is only declared, outside any function. Profilers show it.
// Not for NVRTC.
#pragma once

#include <cstring>
#include <exception>
#include <lanework/core/bits.hpp>
#include <new>

#if LW_CUDA
#include <cuda_runtime.h>
#else
#include <lanework/core/detail/thread_pool.hpp>
#endif

namespace lanework::inline LW_BACKEND {

// Throw one to make the Rust call fail. `reason` is a static string.
struct Failure {
  const char* reason;
};

struct Unnamed;

#if LW_CUDA

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw Failure{cudaGetErrorString(status)};
}

namespace detail {

// ptxas objects if a kernel asks for more resident threads than the architecture has.
#if __CUDA_ARCH__ == 750
inline constexpr u32 kThreadsPerSm = 1024;
#else
inline constexpr u32 kThreadsPerSm = 1536;
#endif

template <class Name, u32 Threads, u32 BlocksPerSm, class Body>
__global__ void __launch_bounds__(Threads, lesser(BlocksPerSm, kThreadsPerSm / Threads))
    run(const __grid_constant__ Body body, u64 first) {
  body(first + u64{blockIdx.x} * Threads + threadIdx.x);
}

}  // namespace detail

#endif

class Queue {
 public:
  explicit Queue(const lw_queue& raw) : raw_(raw) {}

  // Uninitialised device memory that lasts as long as the call. Take all of it before the first change.
  template <class T>
  T* scratch(u64 count) const {
    return ask_for<T>(count, LW_FOR_SCRATCH);
  }

  // Likewise, for a result whose size only the device knew, which Rust then adopts.
  template <class T>
  T* result(u64 count) const {
    return ask_for<T>(count, LW_FOR_RESULT);
  }

  // Scratch, or null if there is not enough.
  template <class T>
  T* scratch_if_any(u64 count) const {
    return ask_for<T>(count, LW_FOR_OPTIONAL_SCRATCH);
  }

  template <class T>
  T* zeroed(u64 count) const {
    T* memory = scratch<T>(count);
    zero(memory, count);
    return memory;
  }

  // Waits for the queued steps, and returns a value from device memory. It fails while a CUDA graph is being
  // captured.
  template <class T>
  T read(const T* address) const {
    T value{};
    if (raw_.read == nullptr) {
      read_directly(&value, address, sizeof value);
    } else if (!raw_.read(raw_.owner, &value, address, sizeof value)) {
      throw Failure{"the device couldn't be read"};
    }
    return value;
  }

#if LW_CUDA
  cudaStream_t stream() const { return static_cast<cudaStream_t>(raw_.stream); }

  // Calls `body(i)` on whole blocks of threads, so some get an `i` of `count` or more.
  // Registers are limited so that `BlocksPerSm` blocks fit on a multiprocessor.
  template <u32 Threads, u32 BlocksPerSm, class Name = Unnamed, class Body>
  void launch(u64 count, const Body& body) const {
    constexpr u64 kMostBlocks = 1u << 30;
    const u64 blocks = divide_up(count, Threads);
    for (u64 done = 0; done < blocks; done += kMostBlocks) {
      const u32 grid = static_cast<u32>(lesser(blocks - done, kMostBlocks));
      detail::run<Name, Threads, BlocksPerSm><<<grid, Threads, 0, stream()>>>(body, done * Threads);
      check(cudaGetLastError());
    }
  }

  // Calls `body(i)` for each `i` below `count`, in parallel. On the CPU, a thread takes `grain` calls at a
  // time.
  template <class Name = Unnamed, class Body>
  void for_each(u64 count, Body body, [[maybe_unused]] u64 grain = 0) const {
    // An H100 starts about one block a nanosecond, which would limit short kernels with smaller blocks.
    launch<256, 1, Name>(count, [=] LW_LAMBDA(u64 i) {
      if (i < count) body(i);
    });
  }

  template <class T>
  void zero(T* memory, u64 count) const {
    check(cudaMemsetAsync(memory, 0, count * sizeof(T), stream()));
  }
#else
  template <class Name = Unnamed, class Body>
  void for_each(u64 count, Body body, u64 grain = 1 << 14) const {
    detail::for_each_index(count, grain, body);
  }

  template <class T>
  void zero(T* memory, u64 count) const {
    std::memset(memory, 0, count * sizeof(T));
  }
#endif

 private:
  // For a queue that a C++ program made, with no Rust behind it.
  void read_directly(void* to, const void* from, u64 bytes) const {
#if LW_CUDA
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()));
    check(cudaStreamSynchronize(stream()));
#else
    std::memcpy(to, from, bytes);
#endif
  }

  template <class T>
  T* ask_for(u64 count, u32 purpose) const {
    const u64 bytes = count > kMax<u64> / sizeof(T) ? kMax<u64> : greater<u64>(count, 1) * sizeof(T);
    void* memory = raw_.allocate(raw_.owner, bytes, purpose);
    if (memory == nullptr && purpose != LW_FOR_OPTIONAL_SCRATCH) throw Failure{"out of memory"};
    return static_cast<T*>(memory);
  }

  lw_queue raw_;
};

// Runs `work(queue)` behind the C boundary, which no exception may cross.
template <class Work>
lw_failure guarded(const lw_queue* queue, Work work) noexcept {
  try {
#if LW_CUDA
    // The runtime keeps a thread's last error, which may be from a call that its caller has dealt with.
    cudaGetLastError();
    work(Queue(*queue));
    check(cudaGetLastError());
#else
    work(Queue(*queue));
#endif
    return nullptr;
  } catch (const Failure& failure) {
    return failure.reason;
  } catch (const std::bad_alloc&) {
    return "out of host memory";
  } catch (...) {
    return "C++ threw an exception";
  }
}

// Turns `void function(Queue, Args...)` into the C function `lw_failure(const lw_queue*, Args...)`. A
// template's table of these must come from a function, as CUDA 12.4 fails on designators in a variable
// template.
template <auto Function>
struct Entry;
template <class... Args, void (*Function)(Queue, Args...)>
struct Entry<Function> {
  static lw_failure call(const lw_queue* queue, Args... args) {
    return guarded(queue, [&](Queue opened) { Function(opened, args...); });
  }
};

}  // namespace lanework::inline LW_BACKEND
