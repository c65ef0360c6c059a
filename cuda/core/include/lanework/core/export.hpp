// Exports a structure's tables of functions, one for each width of key and value. Not for NVRTC.
#pragma once

#include <lanework/core/wide.hpp>

namespace lanework::inline LW_BACKEND::detail {

template <u32 Bits>
struct OfWidth;
template <>
struct OfWidth<0> : Identity<void> {};
template <>
struct OfWidth<32> : Identity<u32> {};
template <>
struct OfWidth<64> : Identity<u64> {};
template <>
struct OfWidth<128> : Identity<U128> {};

template <u32 KeyBits, u32 ValueBits>
struct Widths {
  template <class Functions>
  static const void* table_if(u32 key_bytes, u32 value_bytes) {
    using K = typename OfWidth<KeyBits>::type;
    using V = typename OfWidth<ValueBits>::type;
    return 8 * key_bytes == KeyBits && 8 * value_bytes == ValueBits ? &Functions::template kTable<K, V>
                                                                    : nullptr;
  }
};

// `Functions` comes as a parameter of a function type, as a macro can pass its commas only in parentheses.
template <class Signature, class... Compiled>
struct Tables;
template <class Functions, class... Compiled>
struct Tables<void(Functions), Compiled...> {
  static const void* find(u32 key_bytes, u32 value_bytes) {
    const void* table = nullptr;
    ((table = table ? table : Compiled::template table_if<Functions>(key_bytes, value_bytes)), ...);
    return table;
  }
};

}  // namespace lanework::inline LW_BACKEND::detail

// The bits of key and value that a structure can be compiled for. A set's values have 0, and only
// a tree's keys can have 128.
#define LW_WIDTHS(key_bits, value_bits) lanework::detail::Widths<key_bits, value_bits>
#define LW_ALL_WIDTHS LW_WIDTHS(32, 32), LW_WIDTHS(32, 64), LW_WIDTHS(64, 32), LW_WIDTHS(64, 64)

// `functions` is a type in parentheses, with a member `kTable<K, V>`.
#define LW_EXPORT_TABLES(name, functions, ...)                                                  \
  extern "C" const void* LW_EXPORT(name)(lw_u32 key_bytes, lw_u32 value_bytes) {                \
    return lanework::detail::Tables<void functions, __VA_ARGS__>::find(key_bytes, value_bytes); \
  }
