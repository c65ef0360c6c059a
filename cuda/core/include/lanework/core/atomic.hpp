// Every access to memory that threads share goes through this file. That gives the seeded scheduler a place
// to switch threads, and lets ThreadSanitizer, which ignores fences, see the order that fences give.
//
// On the GPU, operations have device scope and take addresses in global memory. They are PTX, because NVRTC
// then needs no other headers.
#pragma once

#include <lanework/core/bits.hpp>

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

// Four words that move together. Each word is atomic; the four as a whole are not.
template <Word T>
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
  return swap_if<O>(address, expected, value) == expected;
}

}  // namespace lanework::inline LW_BACKEND::atomic
