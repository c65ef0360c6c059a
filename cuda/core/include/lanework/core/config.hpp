// Chooses the back end. nvcc and NVRTC compile device code for the GPU; any other compiler, for the CPU.
#pragma once

#include <lanework/core/abi.h>

// `lanework-build` sets this, so that two crates can export the same name.
#ifndef LW_SYMBOL_PREFIX
#define LW_SYMBOL_PREFIX
#endif
#define LW_JOIN(a, b) LW_JOIN_EXPANDED(a, b)
#define LW_JOIN_EXPANDED(a, b) a##b

#ifdef __CUDACC__
#define LW_CUDA 1
#define LW_DEVICE __device__ __forceinline__
#define LW_OUT_OF_LINE __device__ __noinline__
#define LW_ANYWHERE __host__ __device__ __forceinline__
#define LW_LAMBDA __device__
#define LW_UNROLL _Pragma("unroll")
#define LW_NO_UNROLL _Pragma("unroll 1")
#define LW_BACKEND on_cuda
#define LW_EXPORT(name) LW_JOIN(LW_SYMBOL_PREFIX, name##_cuda)
#else
#define LW_CUDA 0
#define LW_DEVICE inline
#define LW_OUT_OF_LINE __attribute__((noinline)) inline
#define LW_ANYWHERE inline
#define LW_LAMBDA
#define LW_UNROLL _Pragma("GCC unroll 16")
#define LW_NO_UNROLL
#define LW_BACKEND on_cpu
#define LW_EXPORT(name) LW_JOIN(LW_SYMBOL_PREFIX, name##_cpu)
#endif

// One program links both builds of every template, so each build has its own inline namespace.
namespace lanework::inline LW_BACKEND {

using u8 = lw_u8;
using u32 = lw_u32;
using u64 = lw_u64;

// Names a block of an allocator.
using Handle = u32;
inline constexpr Handle kNoHandle = ~0u;

template <class T>
inline constexpr T kMax = static_cast<T>(~T{0});

// NVRTC has no standard library, so the few traits that device code needs are here.
template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class A, class B>
concept Same = kSame<A, B>;

template <class T>
struct Identity {
  using type = T;
};
// Keeps an argument out of template deduction.
template <class T>
using Exactly = typename Identity<T>::type;

template <bool Condition, class IfTrue, class IfFalse>
struct Choice : Identity<IfTrue> {};
template <class IfTrue, class IfFalse>
struct Choice<false, IfTrue, IfFalse> : Identity<IfFalse> {};
template <bool Condition, class IfTrue, class IfFalse>
using Choose = typename Choice<Condition, IfTrue, IfFalse>::type;

// Refs hold addresses as integers, so that Rust can treat them as plain data.
template <class T>
LW_ANYWHERE T* at_address(u64 address) {
  return reinterpret_cast<T*>(address);
}

}  // namespace lanework::inline LW_BACKEND
