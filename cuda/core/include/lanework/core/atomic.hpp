// Atomics, fences and vector loads for both back ends. Every access to global memory that may race goes
// through this file. That gives the tests' seeded scheduler a place to switch threads, and lets
// ThreadSanitizer, which ignores fences, see the order that fences give.
//
// On the GPU, operations have device scope and take addresses in global memory. They are PTX, because NVRTC
// then needs no other headers.
#pragma once

#include <lanework/core/wide.hpp>

#if !LW_CUDA && defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LW_THREAD_SANITIZER
#endif
#endif
#ifdef __SANITIZE_THREAD__
#define LW_THREAD_SANITIZER
#endif

namespace lanework::inline LW_BACKEND {

// `fenced` is relaxed, for an access whose order comes from a fence beside it.
enum class Order { relaxed, fenced, acquire, release, acq_rel };

template <class T>
concept Word = Same<T, u32> || Same<T, u64>;

// What a node's key slot can be.
template <class T>
concept AnyWord = Word<T> || WideWord<T>;

// Four words that move together. Each word, or half of a wide one, is atomic; the four as a whole are not.
template <AnyWord T>
struct alignas(16) Quad {
  T at[4];
};

// Sixteen bytes that move together, as elements of 4, 8 or 16 bytes.
template <class T>
struct alignas(16) Chunk {
  static constexpr u32 kSize = 16 / sizeof(T);
  T at[kSize];
};

// How a `Quad` or a `Chunk` is read.
enum class Load {
  settled,   // nobody writes it meanwhile
  streamed,  // likewise, and it is unlikely to be read again soon
  hint,      // it may be written meanwhile, and stale words are acceptable
  fenced,    // it may be written meanwhile, and each element is a `fenced` atomic load
};

}  // namespace lanework::inline LW_BACKEND

#if LW_CUDA
#include <lanework/core/detail/atomic_cuda.hpp>
#else
#include <lanework/core/detail/atomic_cpu.hpp>
#endif

namespace lanework::inline LW_BACKEND::atomic {

template <Order O, Word T>
LW_DEVICE bool compare_exchange(T* address, Exactly<T> expected, Exactly<T> value) {
  return compare_and_swap<O>(address, expected, value) == expected;
}

// For a word that a batched write changes while others read it, as a hint or to validate it afterwards. The
// race is intended: these are plain accesses on the GPU, and atomic ones on the CPU, for ThreadSanitizer.
template <AnyWord T>
LW_DEVICE T load_live(const T* address) {
  if constexpr (LW_CUDA) {
    return *address;
  } else if constexpr (WideWord<T>) {
    return {load_hint(&address->low), load_hint(&address->high)};
  } else {
    return load_hint(address);
  }
}

template <AnyWord T>
LW_DEVICE void store_live(T* address, Exactly<T> value) {
  if constexpr (LW_CUDA) {
    *address = value;
  } else if constexpr (WideWord<T>) {
    store<Order::release>(&address->low, value.low), store<Order::release>(&address->high, value.high);
  } else {
    store<Order::release>(address, value);
  }
}

}  // namespace lanework::inline LW_BACKEND::atomic
