// The GPU's half of <lanework/core/atomic.hpp>.
#pragma once

namespace lanework::inline LW_BACKEND::atomic {

// An instruction's text must be a literal, so macros choose its order and width.
#define LW_PTX_BY_WIDTH(emit, ...) \
  if constexpr (sizeof(T) == 4) {  \
    emit("32", "r", __VA_ARGS__);  \
  } else {                         \
    emit("64", "l", __VA_ARGS__);  \
  }
#define LW_PTX_BY_ORDER(emit, op)             \
  if constexpr (O == Order::acquire) {        \
    LW_PTX_BY_WIDTH(emit, "acquire", op)      \
  } else if constexpr (O == Order::release) { \
    LW_PTX_BY_WIDTH(emit, "release", op)      \
  } else if constexpr (O == Order::acq_rel) { \
    LW_PTX_BY_WIDTH(emit, "acq_rel", op)      \
  } else {                                    \
    LW_PTX_BY_WIDTH(emit, "relaxed", op)      \
  }
#define LW_PTX_ADDRESS "l"(__cvta_generic_to_global(address))
#define LW_PTX_LOAD(bits, reg, how) \
  asm volatile("ld." how ".b" bits " %0, [%1];" : "=" reg(seen) : LW_PTX_ADDRESS : "memory")
#define LW_PTX_STORE(bits, reg, how) \
  asm volatile(how bits " [%0], %1;" ::LW_PTX_ADDRESS, reg(value) : "memory")
#define LW_PTX_MODIFY(bits, reg, order, op)                          \
  asm volatile("atom." order ".gpu.global." op bits " %0, [%1], %2;" \
               : "=" reg(seen)                                       \
               : LW_PTX_ADDRESS, reg(value)                          \
               : "memory")
#define LW_PTX_SWAP(bits, reg, order, op)                                \
  asm volatile("atom." order ".gpu.global." op bits " %0, [%1], %2, %3;" \
               : "=" reg(seen)                                           \
               : LW_PTX_ADDRESS, reg(expected), reg(value)               \
               : "memory")
#define LW_PTX_LOAD_QUAD(how)                                                               \
  if constexpr (sizeof(T) == 4) {                                                           \
    asm volatile("ld." how ".v4.b32 {%0,%1,%2,%3}, [%4];"                                   \
                 : "=r"(seen.at[0]), "=r"(seen.at[1]), "=r"(seen.at[2]), "=r"(seen.at[3])   \
                 : LW_PTX_ADDRESS                                                           \
                 : "memory");                                                               \
  } else {                                                                                  \
    asm volatile("ld." how ".v2.b64 {%0,%1}, [%4]; ld." how ".v2.b64 {%2,%3}, [%4+16];"     \
                 : "=&l"(seen.at[0]), "=&l"(seen.at[1]), "=l"(seen.at[2]), "=l"(seen.at[3]) \
                 : LW_PTX_ADDRESS                                                           \
                 : "memory");                                                               \
  }

template <Order O, Word T>
LW_DEVICE T load(const T* address) {
  static_assert(O != Order::release && O != Order::acq_rel);
  T seen;
  if constexpr (O == Order::acquire) {
    LW_PTX_BY_WIDTH(LW_PTX_LOAD, "acquire.gpu.global")
  } else {
    LW_PTX_BY_WIDTH(LW_PTX_LOAD, "relaxed.gpu.global")
  }
  return seen;
}

// May come from this multiprocessor's L1 cache, and so be stale until the next acquire.
template <Word T>
LW_DEVICE T load_hint(const T* address) {
  T seen;
  LW_PTX_BY_WIDTH(LW_PTX_LOAD, "global.ca")
  return seen;
}

template <Order O, Word T>
LW_DEVICE void store(T* address, Exactly<T> value) {
  static_assert(O != Order::acquire && O != Order::acq_rel);
  if constexpr (O == Order::release) {
    LW_PTX_BY_WIDTH(LW_PTX_STORE, "st.release.gpu.global.b")
  } else {
    LW_PTX_BY_WIDTH(LW_PTX_STORE, "st.relaxed.gpu.global.b")
  }
}

// An addition whose caller doesn't wait for the old value.
template <Order O, Word T>
LW_DEVICE void add(T* address, Exactly<T> value) {
  static_assert(O != Order::acquire && O != Order::acq_rel);
  if constexpr (O == Order::release) {
    LW_PTX_BY_WIDTH(LW_PTX_STORE, "red.release.gpu.global.add.u")
  } else {
    LW_PTX_BY_WIDTH(LW_PTX_STORE, "red.relaxed.gpu.global.add.u")
  }
}

#define LW_DEFINE_MODIFY(name, op)                 \
  template <Order O, Word T>                       \
  LW_DEVICE T name(T* address, Exactly<T> value) { \
    T seen;                                        \
    LW_PTX_BY_ORDER(LW_PTX_MODIFY, op)             \
    return seen;                                   \
  }
LW_DEFINE_MODIFY(fetch_add, "add.u")
LW_DEFINE_MODIFY(fetch_and, "and.b")
LW_DEFINE_MODIFY(fetch_or, "or.b")
LW_DEFINE_MODIFY(fetch_max, "max.u")
LW_DEFINE_MODIFY(exchange, "exch.b")

// Returns what was there.
template <Order O, Word T>
LW_DEVICE T compare_and_swap(T* address, Exactly<T> expected, Exactly<T> value) {
  T seen;
  LW_PTX_BY_ORDER(LW_PTX_SWAP, "cas.b")
  return seen;
}

// As `Load::streamed`.
template <Word T>
LW_DEVICE T load_streamed(const T* address) {
  return __ldcs(address);
}

template <Load L, Word T>
LW_DEVICE Quad<T> load_quad(const Quad<T>* address) {
  Quad<T> seen;
  if constexpr (L == Load::fenced) {
    LW_PTX_LOAD_QUAD("relaxed.gpu.global")
  } else if constexpr (L == Load::streamed) {
    LW_PTX_LOAD_QUAD("global.cs")
  } else {
    LW_PTX_LOAD_QUAD("global.ca")
  }
  return seen;
}

// A 16-byte element is one atomic access from sm_70 and PTX 8.3 on.
template <Load L, class T>
LW_DEVICE Chunk<T> load_chunk(const Chunk<T>* address) {
  if constexpr (L == Load::settled || L == Load::streamed || sizeof(T) == 4) {
    return bit_cast<Chunk<T>>(load_quad<L>(reinterpret_cast<const Quad<u32>*>(address)));
  } else {
    Chunk<u64> seen;
    if constexpr (L == Load::hint) {
      asm volatile("ld.global.ca.v2.b64 {%0,%1}, [%2];"
                   : "=l"(seen.at[0]), "=l"(seen.at[1])
                   : LW_PTX_ADDRESS
                   : "memory");
    } else if constexpr (sizeof(T) == 8) {
      asm volatile("ld.relaxed.gpu.global.v2.b64 {%0,%1}, [%2];"
                   : "=l"(seen.at[0]), "=l"(seen.at[1])
                   : LW_PTX_ADDRESS
                   : "memory");
    } else {
      asm volatile("{ .reg .b128 both; ld.relaxed.gpu.global.b128 both, [%2]; mov.b128 {%0,%1}, both; }"
                   : "=l"(seen.at[0]), "=l"(seen.at[1])
                   : LW_PTX_ADDRESS
                   : "memory");
    }
    return bit_cast<Chunk<T>>(seen);
  }
}

// Stores one element of a `Chunk`.
template <class T>
LW_DEVICE void store_fenced_element(T* address, const T& element) {
  if constexpr (sizeof(T) == 4) {
    store<Order::fenced>(reinterpret_cast<u32*>(address), bit_cast<u32>(element));
  } else if constexpr (sizeof(T) == 8) {
    store<Order::fenced>(reinterpret_cast<u64*>(address), bit_cast<u64>(element));
  } else {
    const auto halves = bit_cast<Chunk<u64>>(element);
    asm volatile("{ .reg .b128 both; mov.b128 both, {%1,%2}; st.relaxed.gpu.global.b128 [%0], both; }" ::
                     LW_PTX_ADDRESS,
                 "l"(halves.at[0]), "l"(halves.at[1])
                 : "memory");
  }
}

// For memory that no other thread can reach yet.
template <AnyWord T>
LW_DEVICE void store_private_quad(Quad<T>* address, const Quad<T>& quad) {
  *address = quad;
}

template <Word T>
LW_DEVICE void store_fenced_quad(Quad<T>* address, const Quad<T>& quad) {
  if constexpr (sizeof(T) == 4) {
    asm volatile("st.relaxed.gpu.global.v4.b32 [%0], {%1,%2,%3,%4};" ::LW_PTX_ADDRESS, "r"(quad.at[0]),
                 "r"(quad.at[1]), "r"(quad.at[2]), "r"(quad.at[3])
                 : "memory");
  } else {
    asm volatile(
        "st.relaxed.gpu.global.v2.b64 [%0], {%1,%2}; st.relaxed.gpu.global.v2.b64 [%0+16], {%3,%4};" ::
            LW_PTX_ADDRESS,
        "l"(quad.at[0]), "l"(quad.at[1]), "l"(quad.at[2]), "l"(quad.at[3])
        : "memory");
  }
}

template <Load L, WideWord T>
LW_DEVICE Quad<T> load_quad(const Quad<T>* address) {
  const auto* halves = reinterpret_cast<const Quad<u64>*>(address);
  const Quad<u64> a = load_quad<L>(halves), b = load_quad<L>(halves + 1);
  return {{{a.at[0], a.at[1]}, {a.at[2], a.at[3]}, {b.at[0], b.at[1]}, {b.at[2], b.at[3]}}};
}

template <WideWord T>
LW_DEVICE void store_fenced_quad(Quad<T>* address, const Quad<T>& quad) {
  LW_UNROLL
  for (u32 i = 0; i < 4; i += 2) {
    const T a = quad.at[i], b = quad.at[i + 1];
    store_fenced_quad(reinterpret_cast<Quad<u64>*>(address->at + i), {{a.low, a.high, b.low, b.high}});
  }
}

LW_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::LW_PTX_ADDRESS); }

// One-way fences came with sm_90 and PTX 8.6. The acquire one doesn't wait for this thread's stores.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
LW_DEVICE void fence_acquire() { asm volatile("fence.acquire.gpu;" ::: "memory"); }
LW_DEVICE void fence_release() { asm volatile("fence.release.gpu;" ::: "memory"); }
#else
LW_DEVICE void fence_acquire() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
LW_DEVICE void fence_release() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
#endif
LW_DEVICE void fence_seq_cst() { asm volatile("fence.sc.gpu;" ::: "memory"); }

#undef LW_DEFINE_MODIFY
#undef LW_PTX_ADDRESS
#undef LW_PTX_BY_ORDER
#undef LW_PTX_BY_WIDTH
#undef LW_PTX_LOAD
#undef LW_PTX_LOAD_QUAD
#undef LW_PTX_MODIFY
#undef LW_PTX_STORE
#undef LW_PTX_SWAP

}  // namespace lanework::inline LW_BACKEND::atomic
