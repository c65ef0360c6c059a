// Relaxed atomics on shared memory and on global memory, behind one interface, so that an algorithm can take
// the memory space as a template argument. Not for NVRTC.
#pragma once

#include <lanework/core/atomic.hpp>

namespace lanework::inline LW_BACKEND {

// Shared memory. On the CPU a block is one thread, so these are plain accesses.
struct SharedMemory {
#if LW_CUDA
  template <Word T>
  static LW_DEVICE T load(const T* address) {
    return *static_cast<const volatile T*>(address);
  }
  // An exchange, because racecheck can't tell a volatile store from a plain one.
  template <Word T>
  static LW_DEVICE void store(T* address, Exactly<T> value) {
    atomicExch(address, value);
  }
  template <class T>
  static LW_DEVICE Chunk<T> load_chunk(const Chunk<T>* address) {
    Chunk<u64> seen;
    asm volatile("ld.volatile.shared.v2.b64 {%0,%1}, [%2];"
                 : "=l"(seen.at[0]), "=l"(seen.at[1])
                 : "r"(static_cast<u32>(__cvta_generic_to_shared(address)))
                 : "memory");
    return bit_cast<Chunk<T>>(seen);
  }
  template <Word T>
  static LW_DEVICE T compare_and_swap(T* address, Exactly<T> expected, Exactly<T> value) {
    return atomicCAS(address, expected, value);
  }
  template <Word T>
  static LW_DEVICE T fetch_add(T* address, Exactly<T> value) {
    return atomicAdd(address, value);
  }
  static LW_DEVICE void set_bits(u32* address, u32 bits) { atomicOr(address, bits); }
  static LW_DEVICE void clear_bits(u32* address, u32 bits) { atomicAnd(address, ~bits); }
#else
  // Copies, because callers see the same bytes as words of several sizes.
  template <class T>
  static T load(const T* address) {
    T value;
    __builtin_memcpy(&value, address, sizeof value);
    return value;
  }
  template <Word T>
  static void store(T* address, Exactly<T> value) {
    __builtin_memcpy(address, &value, sizeof value);
  }
  template <class T>
  static Chunk<T> load_chunk(const Chunk<T>* address) {
    return load(address);
  }
  template <Word T>
  static T compare_and_swap(T* address, Exactly<T> expected, Exactly<T> value) {
    const T seen = load(address);
    if (seen == expected) store(address, value);
    return seen;
  }
  template <Word T>
  static T fetch_add(T* address, Exactly<T> value) {
    const T seen = load(address);
    store(address, seen + value);
    return seen;
  }
  static void set_bits(u32* address, u32 bits) { store(address, load(address) | bits); }
  static void clear_bits(u32* address, u32 bits) { store(address, load(address) & ~bits); }
#endif
};

// Global memory. Loads go through L1, and so may be stale.
struct GlobalMemory {
  template <Word T>
  static LW_DEVICE T load(const T* address) {
    return atomic::load_hint(address);
  }
  template <Word T>
  static LW_DEVICE void store(T* address, Exactly<T> value) {
    atomic::store<Order::relaxed>(address, value);
  }
  template <class T>
  static LW_DEVICE Chunk<T> load_chunk(const Chunk<T>* address) {
    return atomic::load_chunk<Load::hint>(address);
  }
  template <Word T>
  static LW_DEVICE T compare_and_swap(T* address, Exactly<T> expected, Exactly<T> value) {
    return atomic::compare_and_swap<Order::relaxed>(address, expected, value);
  }
  template <Word T>
  static LW_DEVICE T fetch_add(T* address, Exactly<T> value) {
    return atomic::fetch_add<Order::relaxed>(address, value);
  }
  static LW_DEVICE void set_bits(u32* address, u32 bits) { atomic::fetch_or<Order::relaxed>(address, bits); }
};

}  // namespace lanework::inline LW_BACKEND
