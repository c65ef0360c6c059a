// The CPU's half of <lanework/core/atomic.hpp>.
#pragma once

#ifdef LW_SEEDED_SCHEDULER
// Defined by the test harness. `waiting` means that the caller can't go on until another thread has run.
void lw_schedule(bool waiting);
#endif

namespace lanework::inline LW_BACKEND::atomic {
namespace detail {

inline void step() {
#ifdef LW_SEEDED_SCHEDULER
  lw_schedule(false);
#endif
}

#ifdef LW_THREAD_SANITIZER
inline constexpr int kFenced = __ATOMIC_SEQ_CST;
#else
inline constexpr int kFenced = __ATOMIC_RELAXED;
#endif

template <Order O>
inline constexpr int kOrder = O == Order::relaxed   ? __ATOMIC_RELAXED
                              : O == Order::fenced  ? kFenced
                              : O == Order::acquire ? __ATOMIC_ACQUIRE
                              : O == Order::release ? __ATOMIC_RELEASE
                                                    : __ATOMIC_ACQ_REL;

template <u32 Bytes>
struct UnitOf : Identity<unsigned __int128> {};
template <>
struct UnitOf<4> : Identity<u32> {};
template <>
struct UnitOf<8> : Identity<u64> {};

}  // namespace detail

template <Order O, Word T>
T load(const T* address) {
  detail::step();
  return __atomic_load_n(address, detail::kOrder<O>);
}

template <Word T>
T load_hint(const T* address) {
  return load<Order::acquire>(address);
}

template <Order O, Word T>
void store(T* address, Exactly<T> value) {
  detail::step();
  __atomic_store_n(address, value, detail::kOrder<O>);
}

#define LW_DEFINE_MODIFY(name, builtin)                \
  template <Order O, Word T>                           \
  T name(T* address, Exactly<T> value) {               \
    detail::step();                                    \
    return builtin(address, value, detail::kOrder<O>); \
  }
LW_DEFINE_MODIFY(fetch_add, __atomic_fetch_add)
LW_DEFINE_MODIFY(fetch_and, __atomic_fetch_and)
LW_DEFINE_MODIFY(fetch_or, __atomic_fetch_or)
LW_DEFINE_MODIFY(exchange, __atomic_exchange_n)
#undef LW_DEFINE_MODIFY

template <Order O, Word T>
void add(T* address, Exactly<T> value) {
  fetch_add<O>(address, value);
}

template <Order O, Word T>
T compare_and_swap(T* address, Exactly<T> expected, Exactly<T> value) {
  detail::step();
  __atomic_compare_exchange_n(address, &expected, value, false, detail::kOrder<O>, __ATOMIC_RELAXED);
  return expected;
}

template <Order O, Word T>
T fetch_max(T* address, Exactly<T> value) {
  while (true) {
    const T seen = load<Order::relaxed>(address);
    if (compare_and_swap<O>(address, seen, seen < value ? value : seen) == seen) return seen;
  }
}

template <Word T>
inline T load_streamed(const T* address) {
  return *address;
}

template <Order O, WideWord T>
T load(const T* address) {
  return {load<O>(&address->low), load<O>(&address->high)};
}

template <Order O, WideWord T>
void store(T* address, T value) {
  store<O>(&address->low, value.low), store<O>(&address->high, value.high);
}

template <Load L, AnyWord T>
inline Quad<T> load_quad(const Quad<T>* address) {
  if constexpr (L == Load::settled || L == Load::streamed) {
    detail::step();
    return *address;
  } else {
    constexpr Order order = L == Load::hint ? Order::acquire : Order::fenced;
    return {{load<order>(address->at), load<order>(address->at + 1), load<order>(address->at + 2),
             load<order>(address->at + 3)}};
  }
}

template <Load L, class T>
inline Chunk<T> load_chunk(const Chunk<T>* address) {
  if constexpr (L == Load::settled || L == Load::streamed) {
    detail::step();
    return *address;
  } else {
    using Unit = typename detail::UnitOf<L == Load::hint ? lesser<u32>(sizeof(T), 8) : sizeof(T)>::type;
    constexpr int order = L == Load::hint ? __ATOMIC_ACQUIRE : detail::kFenced;
    Chunk<Unit> seen;
    for (u32 i = 0; i < seen.kSize; ++i) {
      detail::step();
      seen.at[i] = __atomic_load_n(reinterpret_cast<const Unit*>(address) + i, order);
    }
    return bit_cast<Chunk<T>>(seen);
  }
}

template <class T>
inline void store_fenced_element(T* address, const T& element) {
  using Unit = typename detail::UnitOf<sizeof(T)>::type;
  detail::step();
  __atomic_store_n(reinterpret_cast<Unit*>(address), bit_cast<Unit>(element), detail::kFenced);
}

template <AnyWord T>
inline void store_private_quad(Quad<T>* address, const Quad<T>& quad) {
  detail::step();
  *address = quad;
}

template <AnyWord T>
inline void store_fenced_quad(Quad<T>* address, const Quad<T>& quad) {
  LW_UNROLL
  for (int i = 0; i < 4; ++i) store<Order::fenced>(address->at + i, quad.at[i]);
}

inline void prefetch(const void* address) { __builtin_prefetch(address); }

inline void fence_acquire() { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
inline void fence_release() { __atomic_thread_fence(__ATOMIC_RELEASE); }
inline void fence_seq_cst() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

}  // namespace lanework::inline LW_BACKEND::atomic
